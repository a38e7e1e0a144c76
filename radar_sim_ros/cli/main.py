"""The commands and their options. Heavy imports are inside each, so that `--help` is quick."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from radar_sim_ros import __version__
from radar_sim_ros.cli.calibrate import calibrate
from radar_sim_ros.cli.compare import compare
from radar_sim_ros.cli.dataset import dataset
from radar_sim_ros.cli.export import export
from radar_sim_ros.cli.interrupt import reported_interrupt
from radar_sim_ros.cli.options import (
    Axes,
    Board,
    FirstFrames,
    Folder,
    Format,
    FormatOption,
    Frames,
    Json,
    Lanes,
    OneSubframe,
    Overwrite,
    OverwritePicture,
    Pair,
    Picture,
    PlotKind,
    Processing,
    ScenarioFile,
    SwapIq,
    Variable,
    Workers,
    require_exists,
    sensor_source,
    source,
)
from radar_sim_ros.cli.rcs import rcs
from radar_sim_ros.cli.targets import claimed_picture, unused_path
from radar_sim_ros.cli.track import track
from radar_sim_ros.errors import UserError

DEMO_SCENARIO = Path(__file__).parents[1] / "config" / "demo.yaml"
DEMO_FOLDER = "radar_demo"
CAPTURE_HELP = "A .mat, .npy or DCA1000 .bin file, or a folder of them."

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    # Plain text never wraps a message in a box, so a file's name stays in one piece.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"radar-sim {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """A ray-traced MIMO FMCW radar simulator."""


@app.command()
def demo(
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="DIR", help=f"By default, a new {DEMO_FOLDER}* folder."
        ),
    ] = None,
    output_format: FormatOption = Format.mcap,
    frames: Frames = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Simulate and animate the bundled street scenario."""
    with reported_interrupt():
        from radar_sim_ros.cli.offline import run_scenario

        folder = output or unused_path(DEMO_FOLDER)
        run_scenario(
            DEMO_SCENARIO, folder, output_format.value, frames, overwrite, workers, pictures=True
        )


@app.command()
def run(
    scenario: ScenarioFile,
    output: Folder,
    output_format: FormatOption = Format.mcap,
    frames: Frames = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a scenario offline."""
    with reported_interrupt():
        from radar_sim_ros.cli.offline import run_scenario

        run_scenario(scenario, output, output_format.value, frames, overwrite, workers)


app.command()(dataset)


@app.command()
def replay(
    bag: Annotated[Path, source("BAG", "A rosbag2's folder or file, or an OSI trace.")],
    scene: Annotated[
        Path,
        typer.Option(
            "--scene",
            metavar="SCENARIO",
            callback=require_exists,
            help="A scenario with the radars and objects.",
        ),
    ],
    output: Folder,
    output_format: FormatOption = Format.mcap,
    workers: Workers = None,
    topic: Annotated[
        str | None, typer.Option(metavar="NAME", help="The channel of an OSI trace in MCAP.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Add radar to a recording of TF and object poses, or to an OSI trace."""
    with reported_interrupt():
        from radar_sim_ros.cli.replay import replay_bag

        replay_bag(bag, scene, output, output_format.value, overwrite, workers, topic)


@app.command()
def process(
    capture: Annotated[Path, source("CAPTURE", CAPTURE_HELP)],
    sensor: Annotated[
        str,
        typer.Option(
            "--sensor", metavar="SENSOR", help="The preset, YAML or TI profile of the radar."
        ),
    ],
    board: Board = None,
    subframe: OneSubframe = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="DIR", help="Write maps, detections and a picture."),
    ] = None,
    axes: Axes = None,
    variable: Variable = None,
    lanes: Lanes = None,
    swap_iq: SwapIq = None,
    processing: Processing = None,
    frames: FirstFrames = None,
    top: Annotated[
        int, typer.Option(min=1, metavar="N", help="Detections to print per frame.")
    ] = 20,
    overwrite: Overwrite = False,
) -> None:
    """Find the targets in a measured capture."""
    with reported_interrupt():
        from radar_sim_ros.capture.source import ReadOptions
        from radar_sim_ros.cli.process import process_subframes, read_processing
        from radar_sim_ros.sensor import load_subframes

        options = ReadOptions(axes, variable, lanes, swap_iq, frames)
        settings = read_processing(processing, sensor)
        sensors = [each.sensor for each in load_subframes(sensor_source(sensor, board, subframe))]
        process_subframes(capture, sensors, options, settings, top, output, overwrite)


app.command()(compare)
app.command()(calibrate)


@app.command()
def plot(
    recording: Annotated[
        Path,
        source("RECORDING", "A bag, a folder of npz frames, or one npz frame."),
    ],
    output: Picture = None,
    radar: Annotated[
        str | None, typer.Option(metavar="NAME", help="The radar to draw; by default the first.")
    ] = None,
    frame: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="The frame index; by default the first.")
    ] = None,
    kind: Annotated[
        list[PlotKind] | None,
        typer.Option(case_sensitive=False, help="A plot to draw (repeatable); by default all."),
    ] = None,
    gate: Annotated[
        Pair, typer.Option("--range", metavar="MIN MAX", help="Only these ranges, in metres.")
    ] = None,
    span: Annotated[
        Pair,
        typer.Option("--time", metavar="START END", help="The spectrogram's span, in seconds."),
    ] = None,
    window: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Chirps per spectrogram window; 0 is a whole frame."),
    ] = None,
    overwrite: OverwritePicture = False,
) -> None:
    """Draw a recording's maps, cloud and micro-Doppler spectrogram."""
    with claimed_picture(output, "plot", overwrite, [recording]) as path:
        from radar_sim_ros.cli.plot import PlotOptions, plot_recording

        options = PlotOptions(radar, frame, [item.value for item in kind or ()], gate, span, window)
        typer.echo(f"{plot_recording(recording, options, path)}\nPicture: {path}")


@app.command()
def preview(
    scenario: ScenarioFile,
    output: Picture = None,
    time: Annotated[float, typer.Option(metavar="SECONDS", help="The instant to draw.")] = 0.0,
    paths: Annotated[
        int,
        typer.Option(min=0, max=1000, metavar="N", help="Draw each radar's N strongest paths."),
    ] = 0,
    focus: Annotated[
        str | None, typer.Option(metavar="NAME", help="An object or radar to show close up.")
    ] = None,
    view: Annotated[
        Pair, typer.Option(metavar="AZ EL", help="The 3D view's azimuth and elevation, in degrees.")
    ] = None,
    overwrite: OverwritePicture = False,
) -> None:
    """Draw a scenario's geometry, motion and fields of view."""
    with claimed_picture(output, "preview", overwrite, [scenario]) as path:
        from radar_sim_ros.cli.preview import PreviewOptions, preview_scenario

        options = PreviewOptions(time, paths, focus, view)
        typer.echo(f"{preview_scenario(scenario, options, path)}\nPicture: {path}")


app.command()(rcs)
app.command()(export)
app.command()(track)


@app.command()
def info(
    sensor: Annotated[
        str, typer.Argument(metavar="SENSOR", help="A preset, a sensor YAML or a TI profile.")
    ],
    board: Board = None,
    subframe: OneSubframe = None,
    as_json: Json = False,
) -> None:
    """Print a sensor's resolution, limits and array."""
    from radar_sim_ros.cli.info import describe
    from radar_sim_ros.sensor import load_subframes

    typer.echo(describe(load_subframes(sensor_source(sensor, board, subframe)), as_json))


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. A user's mistake gives a message, not a traceback."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="radar-sim")
    except UserError as error:
        _fail(str(error))
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}")
    except MemoryError:
        _fail("out of memory; lower solver.rays, or the cube's samples or chirps")


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    typer.echo(f"warning: {message}", err=True)


def _fail(message: str) -> NoReturn:
    typer.echo(f"error: {message}", err=True)
    sys.exit(1)

"""`radar-sim calibrate`: its options, and the files that it writes."""

from pathlib import Path
from typing import Annotated

import typer

from radar_sim_ros.cli.compare import Bands, Columns, Kind, Measured, Topic, kind_of, refuse_options
from radar_sim_ros.cli.interrupt import reported_interrupt
from radar_sim_ros.cli.options import (
    Axes,
    FirstFrames,
    Json,
    Lanes,
    SwapIq,
    Variable,
    require_exists,
)
from radar_sim_ros.cli.targets import claimed_file, claimed_picture
from radar_sim_ros.errors import UserError

SIMULATED_FRAMES = 16
RAW_FRAMES = 32


def calibrate(
    measured: Measured,
    scene: Annotated[
        Path,
        typer.Option(
            "--scene",
            metavar="SCENARIO",
            callback=require_exists,
            help="A scenario or data set like the measured scenes, with the sensor to start from.",
        ),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "-o", "--output", metavar="FILE", help="A .yaml; a .png is written beside it."
        ),
    ],
    kind: Annotated[
        Kind | None,
        typer.Option(case_sensitive=False, help="By default, cubes or clouds, as MEASURED holds."),
    ] = None,
    radar: Annotated[
        str | None, typer.Option(metavar="NAME", help="The radar, if the scenario has several.")
    ] = None,
    columns: Columns = None,
    topic: Topic = None,
    snr: Annotated[
        bool, typer.Option("--snr", help="The clouds' levels are SNR in one virtual channel.")
    ] = False,
    simulate: Annotated[
        int | None,
        typer.Option(
            min=1, max=1000, metavar="N", help=f"Frames to fit clouds with; {SIMULATED_FRAMES}."
        ),
    ] = None,
    bands: Bands = None,
    axes: Axes = None,
    variable: Variable = None,
    lanes: Lanes = None,
    swap_iq: SwapIq = None,
    frames: FirstFrames = None,
    as_json: Json = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace both files.")] = False,
) -> None:
    """Fit a sensor and its detector to measured clouds or raw cubes."""
    if output.suffix.lower() not in (".yaml", ".yml"):
        raise UserError(f"{output}: a sensor file's name ends in .yaml")
    if kind is Kind.maps:
        raise UserError("maps cannot be calibrated; give the clouds or the raw cubes")
    inputs = [measured, scene]
    with (
        claimed_file(output, overwrite, inputs),
        claimed_picture(output.with_suffix(".png"), "", overwrite, inputs) as picture,
        reported_interrupt(),
    ):
        from radar_sim_ros.calibration.scenes import Scenes
        from radar_sim_ros.capture.source import ReadOptions
        from radar_sim_ros.cli import calibration
        from radar_sim_ros.cli.compare_frames import parse_bands
        from radar_sim_ros.clouds.cloud import CloudOptions

        kind, edges = kind or kind_of(measured, columns), parse_bands(bands)
        if kind is Kind.clouds:
            refuse_options(kind, axes=axes, variable=variable, lanes=lanes, swap_iq=swap_iq)
            options, count = (
                CloudOptions(columns, topic, radar, None, frames),
                simulate or SIMULATED_FRAMES,
            )
            report = calibration.from_clouds(
                measured, options, Scenes(scene, radar), count, snr, edges, picture
            )
        else:
            refuse_options(kind, columns=columns, topic=topic, snr=snr or None)
            refuse_options(kind, simulate=simulate, bands=bands)
            reading = ReadOptions(axes, variable, lanes, swap_iq, frames or RAW_FRAMES)
            report = calibration.from_cubes(measured, reading, radar, Scenes(scene, radar), picture)
        typer.echo(report.saved(output, picture, as_json))

"""The options that several commands share."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from radar_sim_ros.base.user_files import path_in
from radar_sim_ros.errors import UserError


class Format(str, Enum):
    mcap = "mcap"
    npz = "npz"


class PlotKind(str, Enum):
    range_doppler = "range_doppler"
    range_azimuth = "range_azimuth"
    points = "points"
    spectrogram = "spectrogram"


def require_exists(path: Path) -> Path:
    """Report a missing file before the command's libraries are imported."""
    path.stat()
    return path


def source(metavar: str, text: str) -> Any:
    """An argument that names a file or folder to read."""
    return typer.Argument(metavar=metavar, callback=require_exists, help=text)


def sensor_source(name: str, board: str | None, subframe: int | None) -> str | dict[str, Any]:
    from radar_sim_ros.sensor.ti import is_profile

    options = {"board": board, "subframe": subframe}
    given = {option: value for option, value in options.items() if value is not None}
    if given and not is_profile(path_in(Path(), name)):
        raise UserError(f"--{next(iter(given))} needs a TI profile, and '{name}' is not one")
    return {"profile": name, **given} if given else name


ScenarioFile = Annotated[Path, source("SCENARIO", "A scenario YAML file.")]
Folder = Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The output folder.")]
FormatOption = Annotated[
    Format,
    typer.Option("--format", case_sensitive=False, help="A rosbag2, or one NumPy file per frame."),
]
Frames = Annotated[
    int | None,
    typer.Option(min=1, max=10**9, metavar="N", help="Frames per radar; overrides duration."),
]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1, max=1024, metavar="N", help="Worker processes; the default suits the machine."
    ),
]
Board = Annotated[
    str | None, typer.Option(metavar="NAME", help="A TI profile's board, such as iwr6843isk.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the results of an earlier run in DIR.")
]
Picture = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", metavar="FILE", help="A .png, .jpg, .pdf or .svg; by default a new PNG."
    ),
]
OverwritePicture = Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")]
Pair = tuple[float, float] | None
Axes = Annotated[
    str | None,
    typer.Option(metavar="NAMES", help="An array's axes, such as frames,chirps+tx,rx,samples."),
]
Variable = Annotated[
    str | None, typer.Option(metavar="NAME", help="The array to read from a .mat file.")
]
Lanes = Annotated[
    int | None,
    typer.Option(
        metavar="2|4",
        help="LVDS lanes: 2 for xWR16/18/68, 4 for xWR12/14/22; by default the sensor's.",
    ),
]
SwapIq = Annotated[
    bool | None,
    typer.Option(
        "--swap-iq/--no-swap-iq",
        help="The file has Q before I, or I before Q. By default a .bin file follows the sensor.",
    ),
]
OneSubframe = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="Only this sub-frame of a TI profile.")
]
Processing = Annotated[
    Path | None, typer.Option(metavar="FILE", help="YAML for windows, CFAR and clutter removal.")
]
FirstFrames = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Only the first N frames.")
]
OneRadar = Annotated[
    str | None, typer.Option(metavar="NAME", help="The radar, if the recording has several.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

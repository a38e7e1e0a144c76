"""`radar-sim compare`: its options, and which of cubes, clouds and maps they ask for."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from radar_sim_ros.cli.interrupt import reported_interrupt
from radar_sim_ros.cli.options import (
    Axes,
    Board,
    FirstFrames,
    Json,
    Lanes,
    OneRadar,
    OneSubframe,
    OverwritePicture,
    Picture,
    Processing,
    SwapIq,
    Variable,
    sensor_source,
    source,
)
from radar_sim_ros.cli.targets import claimed_picture
from radar_sim_ros.errors import UserError


class Kind(str, Enum):
    cubes = "cubes"
    clouds = "clouds"
    maps = "maps"


Measured = Annotated[Path, source("MEASURED", "Raw cubes or clouds: a file, a folder or a bag.")]
Columns = Annotated[
    str | None,
    typer.Option(metavar="LIST", help="The clouds' columns, such as x=1:cm,velocity=-doppler."),
]
Topic = Annotated[
    str | None, typer.Option(metavar="NAME", help="The clouds' topic, if a bag has several.")
]
Bands = Annotated[
    str | None, typer.Option(metavar="LIST", help="The edges of the range bands, as in 5,20,40.")
]


def kind_of(measured: Path, columns: str | None) -> Kind:
    """Captures hold cubes, as does a `.npy` file with no columns named. All else holds clouds."""
    from radar_sim_ros.capture.array_files import load_npy
    from radar_sim_ros.capture.reading import READERS, files_in

    if columns or not (files := files_in(measured, READERS)):
        return Kind.clouds
    named = files[0].suffix.lower() == ".npy" and load_npy(files[0]).dtype.names
    return Kind.clouds if named else Kind.cubes


def refuse_options(kind: Kind, **options: Any) -> None:
    """Raise if any of these options, which do not apply to `kind`, was given."""
    for name, value in options.items():
        if value is not None:
            raise UserError(f"--{name.replace('_', '-')} is not for {kind.value}; leave it out")


def compare(
    measured: Measured,
    simulated: Annotated[Path, source("SIMULATED", "A recording, a data set, or as MEASURED.")],
    kind: Annotated[
        Kind | None,
        typer.Option(case_sensitive=False, help="By default, cubes or clouds, as MEASURED holds."),
    ] = None,
    sensor: Annotated[
        str | None,
        typer.Option("--sensor", metavar="SENSOR", help="The real sensor; by default SIMULATED's."),
    ] = None,
    board: Board = None,
    subframe: OneSubframe = None,
    radar: OneRadar = None,
    output: Picture = None,
    axes: Axes = None,
    variable: Variable = None,
    lanes: Lanes = None,
    swap_iq: SwapIq = None,
    processing: Processing = None,
    columns: Columns = None,
    topic: Topic = None,
    boxes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of the measured clouds' objects.")
    ] = None,
    extent: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(
            metavar="NEAR FAR FIRST LAST", help="The ranges and azimuths of maps in .npy files."
        ),
    ] = None,
    bands: Bands = None,
    frames: FirstFrames = None,
    as_json: Json = False,
    overwrite: OverwritePicture = False,
) -> None:
    """Compare a simulation with measured cubes, clouds or maps."""
    claim = claimed_picture(output, "compare", overwrite, [measured, simulated])
    with claim as picture, reported_interrupt():
        from radar_sim_ros.capture.source import ReadOptions
        from radar_sim_ros.cli.compare_cubes import compare_captures
        from radar_sim_ros.cli.compare_frames import compare_clouds, compare_maps, parse_bands
        from radar_sim_ros.cli.process import read_processing
        from radar_sim_ros.clouds.cloud import CloudOptions
        from radar_sim_ros.sensor import load_sensor

        kind, edges = (
            kind or (Kind.maps if extent else kind_of(measured, columns)),
            parse_bands(bands),
        )
        if kind is Kind.clouds:
            refuse_options(kind, sensor=sensor, processing=processing, extent=extent)
            refuse_options(kind, axes=axes, variable=variable, lanes=lanes, swap_iq=swap_iq)
            options = CloudOptions(columns, topic, radar, boxes, frames)
            typer.echo(compare_clouds(measured, simulated, options, edges, picture, as_json))
            return
        refuse_options(kind, columns=columns, topic=topic, boxes=boxes)
        settings = read_processing(processing, sensor)
        reading = ReadOptions(axes, variable, lanes, swap_iq, frames)
        named = load_sensor(sensor_source(sensor, board, subframe)) if sensor else None
        inputs = measured, simulated, named, radar, reading
        if kind is Kind.maps:
            given = settings if sensor or processing else None
            typer.echo(compare_maps(*inputs, given, extent, edges, picture, as_json))
        else:
            refuse_options(kind, extent=extent, bands=bands)
            typer.echo(compare_captures(*inputs, settings, picture, as_json))

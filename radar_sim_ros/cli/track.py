"""`radar-sim track`: the tracks in a recording, or in a real radar's clouds."""

from pathlib import Path
from typing import Annotated

import typer

from radar_sim_ros.cli.interrupt import reported_interrupt
from radar_sim_ros.cli.options import OneRadar, source
from radar_sim_ros.cli.targets import claimed_file, unused_path


def track(
    recording: Annotated[
        Path, source("RECORDING", "An output of radar-sim, any bag, or files of clouds.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="A CSV file; by default a new one."),
    ] = None,
    radar: OneRadar = None,
    topic: Annotated[
        str | None, typer.Option(metavar="NAME", help="A bag's PointCloud2 or RadarScan topic.")
    ] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Fields, such as velocity=-doppler,level=5.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="The frame rate of clouds without stamps.")
    ] = None,
    settings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="YAML with the tracker's settings.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE.")] = False,
) -> None:
    """Track the objects in a recording's clouds, and score the tracks if it has labels."""
    inputs = [recording, *(recording.iterdir() if recording.is_dir() else ()), settings]
    path = output or unused_path("tracks", ".csv")
    with reported_interrupt(), claimed_file(path, overwrite, list(filter(None, inputs))):
        from radar_sim_ros.base.settings import read_yaml, validate
        from radar_sim_ros.clouds.cloud import CloudOptions
        from radar_sim_ros.tracking.offline import track_to_csv
        from radar_sim_ros.tracking.settings import TrackerSettings

        values = read_yaml(settings) if settings else {}
        chosen = validate(TrackerSettings, values, settings or "settings", Path())
        typer.echo(track_to_csv(recording, CloudOptions(columns, topic, radar), chosen, rate, path))

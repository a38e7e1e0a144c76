"""`radar-sim export`: a recording as a raw capture, or in a format that training code reads."""

import importlib
import math
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from radar_sim_ros.cli.interrupt import reported_interrupt
from radar_sim_ros.cli.options import Lanes, Pair, SwapIq, source
from radar_sim_ros.errors import UserError


class ExportFormat(str, Enum):
    dca1000 = "dca1000"
    nuscenes = "nuscenes"
    kitti = "kitti"
    coco = "coco"


def export(
    recording: Annotated[
        Path, source("RECORDING", "A bag, a folder of npz frames or, with --format, a data set.")
    ],
    output: Annotated[
        Path,
        typer.Option("-o", "--output", metavar="PATH", help="A folder; for dca1000, a .bin file."),
    ],
    output_format: Annotated[
        ExportFormat,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="Raw cubes, clouds with 3D boxes (nuscenes, kitti), or maps with 2D boxes (coco).",
        ),
    ] = ExportFormat.dca1000,
    radar: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this radar; dca1000 holds just one.")
    ] = None,
    lanes: Lanes = None,
    swap_iq: SwapIq = None,
    db_range: Annotated[
        Pair,
        typer.Option(
            metavar="MIN MAX", help="Black and white in coco's images; by default -190 -62.5 dBW."
        ),
    ] = None,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Replace the file, or an earlier export in the folder."),
    ] = False,
) -> None:
    """Write a recording as a DCA1000 capture, or as nuScenes, KITTI or COCO."""
    for option, value, owner in (
        ("--lanes", lanes, ExportFormat.dca1000),
        ("--swap-iq", swap_iq, ExportFormat.dca1000),
        ("--db-range", db_range, ExportFormat.coco),
    ):
        if value is not None and output_format != owner:
            raise UserError(f"{option} is only for --format {owner.value}")
    if db_range and not 1 <= db_range[1] - db_range[0] < math.inf:
        raise UserError("--db-range: give two finite levels, the second at least 1 dB higher")
    with reported_interrupt():
        if output_format == ExportFormat.dca1000:
            from radar_sim_ros.cli.export_cubes import export_recording

            typer.echo(export_recording(recording, output, radar, lanes, swap_iq, overwrite))
        else:
            name = output_format.value
            typer.echo(_export_frames(recording, output, name, radar, db_range, overwrite))


def _export_frames(
    path: Path, folder: Path, name: str, radar: str | None, db_range: Pair, overwrite: bool
) -> str:
    from radar_sim_ros.base.text import pluralise
    from radar_sim_ros.cli.progress import progress_bar
    from radar_sim_ros.export.folder import export_folder
    from radar_sim_ros.export.source import Source

    writer = importlib.import_module(f"radar_sim_ros.export.{name}")
    frames, options = (
        Source(path, radar, writer.PRODUCTS),
        {"db_range": db_range} if db_range else {},
    )
    with export_folder(folder, writer.ENTRIES, overwrite) as scratch, progress_bar(True) as bar:
        task = bar.add_task("Exporting", total=len(frames))
        writer.write(frames.sequences(lambda: bar.advance(task)), scratch, **options)
    summary = f"Wrote {pluralise(frames.exported, 'frame')} to {folder} as {name}"
    return "\n".join([*frames.omissions(), summary])

"""`radar-sim rcs`: an object's radar cross-section over aspect or over range."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from radar_sim_ros.cli.interrupt import reported_interrupt
from radar_sim_ros.cli.options import Json, OverwritePicture, Pair, Picture
from radar_sim_ros.cli.targets import claimed_picture
from radar_sim_ros.errors import UserError

DEFAULT_RANGE = 30.0
MAX_RANGE = 10_000.0
ASPECT_STEP_DEG = 5.0
RANGE_STEPS = 20
MAX_ROWS = 3600


def rcs(
    target: Annotated[
        str, typer.Argument(metavar="OBJECT", help="An asset's name, or a mesh file.")
    ],
    output: Picture = None,
    distance: Annotated[
        float | None,
        typer.Option("--range", metavar="METRES", help="To the object's centre; by default 30."),
    ] = None,
    ranges: Annotated[
        Pair, typer.Option(metavar="MIN MAX", help="Measure over these ranges, at one aspect.")
    ] = None,
    aspect: Annotated[
        float,
        typer.Option(metavar="DEGREES", help="The first aspect, from the object's x axis to y."),
    ] = 0.0,
    step: Annotated[
        float | None,
        typer.Option(metavar="SIZE", help="Degrees, by default 5; or metres, with --ranges."),
    ] = None,
    elevation: Annotated[
        float, typer.Option(metavar="DEGREES", help="Of the radar, seen from the object.")
    ] = 0.0,
    sensor: Annotated[
        str, typer.Option("--sensor", metavar="SENSOR", help="Gives the band and polarisation.")
    ] = "awr1843",
    size: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="X Y Z", help="An asset's size in metres."),
    ] = None,
    scale: Annotated[
        float | None, typer.Option(metavar="FACTOR", help="Such as 0.001 for millimetres.")
    ] = None,
    rpy: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="ROLL PITCH YAW", help="Turn the object first, in degrees."),
    ] = None,
    material: Annotated[
        str | None, typer.Option(metavar="NAME", help="The material of the whole object.")
    ] = None,
    category: Annotated[
        str | None,
        typer.Option("--class", metavar="NAME", help="A mesh's class, which guides its materials."),
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print only the table, as CSV.")] = False,
    as_json: Json = False,
    overwrite: OverwritePicture = False,
) -> None:
    """Tabulate and plot an object's RCS over aspect or over range."""
    if not (math.isfinite(aspect) and abs(elevation) <= 90):
        raise UserError("give an --aspect in degrees, and an --elevation from -90 to 90")
    if as_csv and as_json:
        raise UserError("give either --csv or --json")
    if ranges and distance is not None:
        raise UserError("give either --range or --ranges")
    distance = DEFAULT_RANGE if distance is None else distance
    nearest, furthest = ranges or (distance, distance)
    if not 0 < nearest <= furthest <= MAX_RANGE:
        raise UserError(f"give ranges above 0 and up to {MAX_RANGE:g} m, the nearer one first")
    if step is None:
        step = ((furthest - nearest) / RANGE_STEPS or 1) if ranges else ASPECT_STEP_DEG
    span = furthest - nearest if ranges else 360
    if not (0 < step < math.inf and span / step <= MAX_ROWS):
        raise UserError(
            f"--step {step:g}: give a positive size that makes at most {MAX_ROWS} steps"
        )
    keys = {"size": size, "scale": scale, "rpy_deg": rpy, "material": material, "class": category}
    item = _shape(target) | {key: value for key, value in keys.items() if value is not None}

    with claimed_picture(output, "rcs", overwrite, [Path(target)]) as path, reported_interrupt():
        import numpy as np

        from radar_sim_ros.cli.progress import tracked
        from radar_sim_ros.pipeline.rcs import RcsRange, View, mean_dbsm
        from radar_sim_ros.plots.rcs import save_rcs_over_aspect, save_rcs_over_range
        from radar_sim_ros.sensor import load_sensor

        radar = load_sensor(sensor)
        save: Callable[..., None]
        if ranges:
            column, save, held = "range_m", save_rcs_over_range, f"aspect {aspect:g} deg"
            values = np.arange(nearest, furthest + 1e-6 * step, step)
            views = [View(value, aspect, elevation) for value in values.tolist()]
        else:
            column, save, held = "aspect_deg", save_rcs_over_aspect, f"range {distance:g} m"
            values = aspect + np.arange(0, 360 - 1e-6, step)
            views = [View(distance, value, elevation) for value in values.tolist()]
        bench = RcsRange(item, radar)
        levels = bench.dbsm(views)
        dbsm = np.array([next(levels) for _ in tracked(views, "Measuring")])

        sides = " x ".join(f"{side:.4g}" for side in bench.size.round(6))
        title = (
            f"{target} ({sides} m) at {radar.waveform.centre_frequency / 1e9:.1f} GHz, {held}, "
            f"elevation {elevation:g} deg"
        )
        save(path, title, values, dbsm)
        summary = {"median": np.median(dbsm), "mean": mean_dbsm(dbsm), "peak": dbsm.max()}
        if as_csv:
            cells = (f"{value:.6g},{level:.2f}" for value, level in zip(values, dbsm, strict=True))
            typer.echo("\n".join([f"{column},rcs_dbsm", *cells]))
            return
        if as_json:
            columns = {column: values.tolist(), "rcs_dbsm": dbsm.tolist(), "picture": str(path)}
            typer.echo(json.dumps(columns | {f"{k}_dbsm": v for k, v in summary.items()}))
            return
        rows = (f"{value:10.6g}  {level:8.1f}" for value, level in zip(values, dbsm, strict=True))
        figures = ", ".join(f"{name} {level:.1f}" for name, level in summary.items())
        lines = title, f"{column:>10}  rcs_dbsm", *rows, f"dBsm: {figures}", f"Picture: {path}"
        typer.echo("\n".join(lines))


def _shape(target: str) -> dict[str, Any]:
    """Return the scenario key for `target`. An asset wins over a file of the same name."""
    from radar_sim_ros.base.settings import unknown
    from radar_sim_ros.scene.assets import ASSETS

    if target in ASSETS:
        return {"asset": target}
    if target.isidentifier() and not Path(target).exists():
        raise UserError(unknown("asset", target, ASSETS))
    return {"mesh": target}

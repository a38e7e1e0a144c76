"""Measure the assets, and rewrite the picture and table of docs/explanation/signatures.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure
from rich.progress import track

from radar_sim_ros.scene.model import ROAD_USERS
from validation.built_in import BODY_SHAPES, tr38901_dbsm
from validation.ranges import db
from validation.signatures import Pattern, Spectrogram, rcs_pattern, spectrogram

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
STEP_DEG = 5
OTHER_SHAPES = (*BODY_SHAPES[1:], "standing_person", "seated_person", "quadcopter")
FURNITURE = ("guard_rail", "pole", "sign", "tree")
CARS = {
    "OpenMATERIAL car": ("meshes/openmaterial/vehicle_example/vehicle_example.gltf", 1, 0),
    "Gazebo hatchback": ("gazebo/models/hatchback/meshes/hatchback.obj", 0.0254, -90),
    "Gazebo Prius": ("gazebo/models/prius_hybrid/meshes/Hybrid.obj", 0.01, -90),
}
"""Outside files, with the scale of each and the way that it faces."""
MOVERS = {
    "walking": {"speed": 1.4, "frames": 64, "rate": 20, "item": {"asset": "pedestrian"}},
    "running": {"speed": 3.5, "frames": 60, "rate": 30, "item": {"asset": "pedestrian"}},
    "cycling": {"speed": 5, "frames": 64, "rate": 20, "item": {"asset": "cyclist"}},
    "driving": {
        "speed": 10,
        "frames": 16,
        "rate": 47,
        "item": {"asset": "car"},
        "aspect_deg": 25,
        "distance": 15,
    },
}


def outside_car(name: str, step_deg: float) -> Pattern:
    path, scale, nose_deg = CARS[name]
    return rcs_pattern({"mesh": str(DATA / path), "scale": scale}, step_deg, nose_deg)


def row(name: str, pattern: Pattern) -> str:
    sectors = pattern.near(0), pattern.near(90, 270), pattern.near(180)
    figures = pattern.median, pattern.mean, *sectors, pattern.dbsm.max()
    return f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |\n"


def draw(patterns: dict[str, Pattern], spectrograms: dict[str, Spectrogram]) -> Figure:
    figure = Figure(figsize=(13, 6.4), layout="constrained")
    upper, lower = figure.subplots(2, 4)
    for axes, (name, seen) in zip(upper, spectrograms.items(), strict=True):
        speed = MOVERS[name]["speed"]
        mesh = axes.pcolormesh(seen.time, seen.speed, db(seen.power.T), vmin=-50, vmax=0)
        axes.set(title=f"{name} at {speed} m/s", xlabel="s", ylim=(-0.6 * speed, 4 * speed))
    upper[0].set_ylabel("closing speed, m/s")
    figure.colorbar(mesh, label="dBsm a cell")
    shown = "`car`", "OpenMATERIAL car", "`cyclist`", "`pedestrian`"
    for axes, name in zip(lower, shown, strict=True):
        axes.plot(patterns[name].aspect_deg, patterns[name].dbsm, linewidth=1)
        axes.set(title=name.strip("`"), xlabel="degrees from the nose", ylim=(-20, 30))
        axes.set_xticks(range(0, 361, 90))
        axes.grid()
    for axes in lower[:2]:
        aspects = patterns["`car`"].aspect_deg
        axes.plot(aspects, tr38901_dbsm(aspects), "--", linewidth=1, label="3GPP TR 38.901")
        axes.legend(loc="lower center")
    lower[0].set_ylabel("RCS, dBsm")
    return figure


def main() -> None:
    names = track(ROAD_USERS + OTHER_SHAPES + FURNITURE, "assets")
    patterns = {f"`{name}`": rcs_pattern({"asset": name}, STEP_DEG) for name in names}
    patterns |= {name: outside_car(name, STEP_DEG) for name in track(CARS, "outside cars")}
    spectrograms = {name: spectrogram(**keys) for name, keys in MOVERS.items()}
    draw(patterns, spectrograms).savefig(ROOT / "docs/images/signatures.png", dpi=80)

    table = "| object | median | mean | front | side | back | peak |\n" + "|---" * 7 + "|\n"
    table += "".join(row(*entry) for entry in patterns.items())
    page = ROOT / "docs/explanation/signatures.md"
    page.write_text(re.sub(r"\| object \| median.*\n(\|.*\n)*", table, page.read_text(), count=1))
    print(table)


if __name__ == "__main__":
    if not DATA.is_dir():
        raise SystemExit(f"the outside cars are absent from {DATA}")
    main()

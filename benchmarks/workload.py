"""The benchmarks' scenarios, from two-way traffic in Sionna's Munich to a single pole."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh

ORIGIN = np.array([-88.0, -79.5])
HEADING_DEG = 159.0
LANES = ((-4.8, 7.0), (-1.6, 10.0), (1.6, -8.0), (4.8, -6.0))
"""Metres left of the street's middle, and m/s along it."""


def _moving(along: float, left: float, speed: float, height: float = 0.0) -> dict[str, Any]:
    heading = np.radians(HEADING_DEG)
    forward = np.array([np.cos(heading), np.sin(heading)])
    position = ORIGIN + along * forward + left * np.array([-forward[1], forward[0]])
    return {
        "position": [*position, height],
        "rpy_deg": [0, 0, HEADING_DEG + (180 if speed < 0 else 0)],
        "velocity": [*(speed * forward), 0],
    }


def city(rays: int = 100_000, sensor: Any = "awr1843", **solver: Any) -> dict[str, Any]:
    """20 moving vehicles and 4 pedestrians, seen from a radar that drives among them."""
    objects: list[dict[str, Any]] = [{"name": "city", "mesh": "sionna:munich"}]
    for lane, (left, speed) in enumerate(LANES):
        for place in range(5):
            asset = "van" if (lane + place) % 5 == 4 else "car"
            placement = _moving(6 + 2 * lane + 8.5 * place, left, speed)
            objects.append({"name": f"vehicle_{lane}_{place}", "asset": asset, **placement})
    for number, (along, left) in enumerate([(16, -7.2), (24, -7.4), (18, 7.2), (26, 7.4)]):
        placement = _moving(along, left, 1.4 * (-1) ** number)
        objects.append({"name": f"walker_{number}", "asset": "pedestrian", **placement})
    return {
        "objects": objects,
        "radars": [{"name": "front", "sensor": sensor, **_moving(0, -1.6, 9.0, height=0.6)}],
        "solver": {"rays": rays, "max_depth": 3, "fov_deg": [120, 40], **solver},
    }


def with_walker(mesh: str, distance: float) -> dict[str, Any]:
    """`city`, and a mesh file that walks between the lanes `distance` ahead in frame 1."""
    street = city()
    street["objects"].append({"name": "walker", "mesh": mesh, **_moving(distance + 0.8, 0, 1.4)})
    return street


def four_radars() -> dict[str, Any]:
    """`city`, with a radar that looks each way."""
    street = city()
    (front,) = street["radars"]
    turns = {"front": 0, "left": 90, "back": 180, "right": 270}
    street["radars"] = [
        {**front, "name": name, "rpy_deg": [0, 0, HEADING_DEG + turn]}
        for name, turn in turns.items()
    ]
    return street


def traffic(actors: int) -> dict[str, Any]:
    """Cars and pedestrians by turns on open ground, 40 square metres each, round the radar."""
    side = int(np.ceil(np.sqrt(actors)))
    objects: list[dict[str, Any]] = [{"name": "road", "asset": "ground"}]
    for number in range(actors):
        row, column = np.subtract(divmod(number, side), side // 2)
        asset, speed = ("car", 6.0) if (row + column) % 2 else ("pedestrian", 1.4)
        motion = {"position": [8.0 * row + 4, 5.0 * column + 2.5, 0], "velocity": [speed, 0, 0]}
        objects.append({"name": f"actor_{number}", "asset": asset, **motion})
    radar = {"name": "front", "sensor": "awr1843", "position": [0, 0, 0.6], "velocity": [3, 0, 0]}
    return {"objects": objects, "radars": [radar]}


def terrain(folder: Path, triangles: int) -> dict[str, Any]:
    """`traffic` on 200 x 200 m of uneven ground, whose mesh is written into `folder`."""
    side = round((triangles / 2) ** 0.5) + 1
    x, y = np.meshgrid(*[np.linspace(-100, 100, side)] * 2)
    height = 0.1 * np.sin(0.7 * x) * np.cos(0.9 * y) - 0.1
    corner = np.arange(side**2).reshape(side, side)[:-1, :-1].reshape(-1, 1, 1)
    faces = (corner + np.array([[0, 1, side], [1, side + 1, side]])).reshape(-1, 3)
    vertices = np.stack([x, y, height], axis=2).reshape(-1, 3)
    trimesh.Trimesh(vertices, faces, process=False).export(path := folder / f"{triangles}.ply")
    scene = traffic(20)
    scene["objects"][0] = {"name": "land", "mesh": str(path), "material": "asphalt"}
    return scene


def hall(rays: int) -> dict[str, Any]:
    """Inside a metal box, from which no ray escapes and in which none fades."""
    box = {"name": "hall", "asset": "box", "size": [20, 12, 6], "material": "rough_metal"}
    radar = {"name": "front", "sensor": "awr1843", "position": [-6, 1, 1], "velocity": [1, 0, 0]}
    return {"objects": [box], "radars": [radar], "solver": {"rays": rays}}


def crowd(scenery: dict[str, Any], vehicle: dict[str, Any]) -> dict[str, Any]:
    """50 of `vehicle` and 10 pedestrians, all moving, and in the radar's reach for a second."""
    objects = [{"name": "city", **scenery}]
    for lane, (left, speed) in enumerate([*LANES, (8.0, -7.0)]):
        for place in range(10):
            placement = _moving(14 + 4.8 * place, left, speed / 4)
            objects.append({"name": f"vehicle_{lane}_{place}", **vehicle, **placement})
    for number in range(10):
        placement = _moving(8 + 4 * number, -7.2, (1.1 + 0.05 * number) * (-1) ** number)
        objects.append({"name": f"walker_{number}", "asset": "pedestrian", **placement})
    street = city()
    return {**street, "objects": objects, "solver": {**street["solver"], "max_range": 70}}


def lone_pole(mebibytes: float, frames: int) -> dict[str, Any]:
    """Cubes of a given size that take as little time to make as they can."""
    samples = 512 if mebibytes > 1 else 128
    waveform = {"samples": samples, "chirps": int(mebibytes * 2**14 / samples), "sample_rate": 16e6}
    sensor = {"preset": "awr1843", "waveform": waveform, "frontend": "ideal"}
    return {
        "duration": frames / 10,
        "objects": [{"name": "pole", "asset": "pole", "position": [10, 0, 0]}],
        "radars": [
            {"name": "front", "sensor": sensor, "velocity": [0, 0.01, 0], "outputs": ["adc"]}
        ],
        "solver": {"method": "facets"},
    }

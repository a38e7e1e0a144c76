"""Mitsuba XML scenes with radio materials, as Sionna RT reads them."""

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np

from radar_sim_ros.base.settings import unknown, validate
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import Link, Model, Surface

SIONNA_PREFIX = "sionna:"


def bundled_scene(name: str) -> Path:
    """Return the file of one of Sionna RT's scenes, without the slow import of Sionna."""
    package = importlib.util.find_spec("sionna")
    folders = (package and package.submodule_search_locations) or []
    scenes = {p.stem: p for folder in folders for p in Path(folder).glob("rt/scenes/*/*.xml")}
    if name not in scenes:
        raise ValueError(unknown("Sionna scene", name, scenes))
    return scenes[name]


def read_sionna_scene(path: Path) -> Model:
    """Read a scene as one part per shape, named `<shape>/<material>`."""
    from radar_sim_ros.base.backend import rt

    scene = rt.load_scene(str(path), merge_shapes=False)
    materials = {name: _material(radio) for name, radio in scene.radio_materials.items()}
    surfaces = tuple(
        Surface(
            f"{name}/{item.radio_material.name}",
            materials[item.radio_material.name],
            np.array(item.mi_mesh.vertex_positions_buffer(), dtype=float).reshape(-1, 3),
            np.array(item.mi_mesh.faces_buffer(), dtype=int).reshape(-1, 3),
        )
        for name, item in sorted(scene.objects.items())
        if item.mi_mesh.face_count()
    )
    return Model((Link(surfaces),), "scenery")


def _material(radio: Any) -> str | Material:
    """Return an ITU material's name, which is also a built-in's, or else the file's values."""
    from radar_sim_ros.base.backend import rt

    if isinstance(radio, rt.ITURadioMaterial):
        return str(radio.itu_type)
    values = {
        "permittivity": radio.relative_permittivity[0],
        "conductivity": radio.conductivity[0],
        "thickness": radio.thickness[0],
        "scattering": radio.scattering_coefficient[0],
        "xpd": radio.xpd_coefficient[0],
    }
    return validate(Material, values, f"material '{radio.name}'", Path())

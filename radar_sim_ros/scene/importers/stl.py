"""STL files, through trimesh."""

from pathlib import Path

import numpy as np

from radar_sim_ros.scene.catalogue import DEFAULT_MATERIAL
from radar_sim_ros.scene.importers.checks import check_count
from radar_sim_ros.scene.model import Link, Model, Surface

HEADER, FACET = 84, 50
"""Bytes in a binary file. The header ends with the count of facets."""


def read_stl(path: Path) -> Model:
    """A part for each of a text file's solids, or one named after the file."""
    import trimesh

    with path.open("rb") as file:
        stated = int.from_bytes(file.read(HEADER)[-4:], "little")
    if path.stat().st_size == HEADER + FACET * stated:
        check_count(stated)
    surfaces = tuple(
        Surface(str(name), DEFAULT_MATERIAL, np.asarray(mesh.vertices), np.asarray(mesh.faces))
        for name, mesh in trimesh.load_scene(path, process=False).geometry.items()
        if len(mesh.faces)
    )
    return Model((Link(surfaces),))

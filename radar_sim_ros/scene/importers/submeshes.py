"""A mesh file as Gazebo reads it: in the file's own axes, and as named submeshes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from radar_sim_ros.base.settings import unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers import RIGS, read_rig, read_rigid
from radar_sim_ros.scene.importers.checks import checked, parsing
from radar_sim_ros.scene.importers.obj import model_of, obj_parts
from radar_sim_ros.scene.importers.playback import at_rest
from radar_sim_ros.scene.importers.rig import Y_UP_TO_Z_UP
from radar_sim_ros.scene.model import Surface

Submesh = tuple[str, Surface]
"""A name, which the surfaces of one node or group share, and the surface of one material."""


def read_submeshes(path: Path) -> list[Submesh]:
    suffix = path.suffix.lower()
    if suffix not in (*RIGS, ".obj"):
        return [(s.name, s) for link in read_rigid(path).links for s in link.surfaces]
    with parsing(path):
        if suffix == ".obj":
            model = model_of(parts := obj_parts(path))
        else:
            rig = read_rig(path, up_axis=False, clips=False)
            model, parts = at_rest(rig), list(rig.parts)
        (link,) = checked(model).links
    back = np.eye(3) if suffix in (".dae", ".obj") else Y_UP_TO_Z_UP[:3, :3]
    return [
        (part.submesh, replace(surface, vertices=surface.vertices @ back))
        for part, surface in zip(parts, link.surfaces, strict=True)
    ]


def chosen_surfaces(submeshes: Sequence[Submesh], name: str, centred: bool) -> list[Surface]:
    """Return the surfaces of that name, or all if it is empty. Gazebo centres each separately."""
    surfaces = [surface for own, surface in submeshes if name in ("", own)]
    if not surfaces:
        if not (names := {own for own, _ in submeshes if own}):
            raise UserError(f"has no named submeshes, so none is '{name}'; remove <submesh>")
        raise UserError(unknown("submesh", name, names))
    return [_centred(surface) for surface in surfaces] if name and centred else surfaces


def _centred(surface: Surface) -> Surface:
    used = surface.vertices[surface.triangles.ravel()]
    return replace(surface, vertices=surface.vertices - (used.min(axis=0) + used.max(axis=0)) / 2)

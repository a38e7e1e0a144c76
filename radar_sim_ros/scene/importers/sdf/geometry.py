"""From bodies to models: their triangles, at rest in each body's frame."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.catalogue import DEFAULT_MATERIAL
from radar_sim_ros.scene.importers import RIGS, read_rig, read_rigid
from radar_sim_ros.scene.importers.checks import check_count, checked, parsing
from radar_sim_ros.scene.importers.playback import at_rest
from radar_sim_ros.scene.importers.rig import Y_UP_TO_Z_UP
from radar_sim_ros.scene.importers.sdf.bodies import Body, Part
from radar_sim_ros.scene.importers.sdf.shapes import MeshFile, Shape
from radar_sim_ros.scene.importers.sdf.skins import Skins
from radar_sim_ros.scene.model import Link, Model, Surface
from radar_sim_ros.settings import unknown


class Builder:
    """Makes the models of bodies, reading each mesh once."""

    def __init__(self) -> None:
        self._read, self._surfaces = cache(_read), cache(self._shaped)
        self._skins = Skins()

    def build(self, body: Body) -> Model:
        """A link for the body's root, a named one for each of `Body.moving`, and any ground."""
        pieces: dict[str, list[Surface]] = defaultdict(list)
        grounds: list[Link] = []
        moving, count = set(body.moving), 0
        for part in body.parts:
            try:
                surfaces = self._surfaces(part.shape)
            except UserError as error:
                raise UserError(f"{part.name}: {error}") from None
            check_count(count := count + sum(len(surface.triangles) for surface in surfaces))
            placed = [_placed(surface, part) for surface in surfaces]
            if part.endless:
                grounds.append(Link(tuple(placed), endless=True))
            else:
                pieces[part.piece if part.piece in moving else ""] += placed
        links = [Link(tuple(surfaces), name=piece) for piece, surfaces in pieces.items()]
        if body.script and body.script.skin:
            links.append(self._skins.link(body.name, body.script))
        return Model((*links, *grounds))

    def _shaped(self, shape: Shape) -> list[Surface]:
        if not isinstance(shape, MeshFile):
            return [shape.solid().surface("", DEFAULT_MATERIAL)]
        try:
            owned = self._read(shape.path)
            surfaces = [surface for owner, surface in owned if shape.submesh in ("", owner)]
            if not surfaces:
                raise UserError(unknown("submesh", shape.submesh, {owner for owner, _ in owned}))
        except UserError as error:
            raise UserError(f"{shape.path}: {error}") from None
        middle = np.zeros(3)
        if shape.submesh and shape.centred:
            vertices = np.concatenate([s.vertices[s.triangles.ravel()] for s in surfaces])
            middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
        order = -1 if np.prod(shape.scale) < 0 else 1  # A mirror image still faces outwards.
        return [
            replace(
                s, vertices=(s.vertices - middle) * shape.scale, triangles=s.triangles[:, ::order]
            )
            for s in surfaces
        ]


def _read(path: Path) -> list[tuple[str, Surface]]:
    """Each surface with its submesh's name, in the file's own axes, as Gazebo never turns them."""
    suffix = path.suffix.lower()
    if suffix not in RIGS:
        surfaces = [surface for link in read_rigid(path).links for surface in link.surfaces]
        # An OBJ's parts are named [object/]group[/material].
        return [(s.name.split("/")[-2:][0], s) for s in surfaces]
    rig = read_rig(path, up_axis=False)
    with parsing(path):
        (link,) = checked(at_rest(rig)).links
    back = np.eye(3) if suffix == ".dae" else Y_UP_TO_Z_UP[:3, :3]
    return [
        (rig.names[part.node], replace(surface, vertices=surface.vertices @ back))
        for part, surface in zip(rig.parts, link.surfaces, strict=True)
    ]


def _placed(surface: Surface, part: Part) -> Surface:
    return replace(
        surface,
        name="/".join(filter(None, (part.name, surface.name, part.look))),
        vertices=part.pose.to_parent(surface.vertices * part.stretch),
    )

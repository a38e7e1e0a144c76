"""Build the models of SDF bodies: their triangles, at rest in each body's frame."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.catalogue import DEFAULT_MATERIAL
from radar_sim_ros.scene.importers.checks import check_count
from radar_sim_ros.scene.importers.sdf.bodies import PlacedShape, SdfBody
from radar_sim_ros.scene.importers.sdf.heightmaps import Heightmap
from radar_sim_ros.scene.importers.sdf.shapes import MeshFile, Shape
from radar_sim_ros.scene.importers.sdf.skins import Skins
from radar_sim_ros.scene.importers.submeshes import chosen_surfaces, read_submeshes
from radar_sim_ros.scene.model import Link, Model, Surface


class BodyBuilder:
    """Makes the models of bodies, reading each mesh once."""

    def __init__(self) -> None:
        self._read, self._surfaces = cache(read_submeshes), cache(self._shape_surfaces)
        self._skins = Skins()

    def build(self, body: SdfBody) -> Model:
        """Build a link for the body's root, a named one for each of `SdfBody.moving`, and any
        ground."""
        pieces: dict[str, list[Surface]] = defaultdict(list)
        grounds: list[Link] = []
        moving, count = set(body.moving), 0
        for part in body.parts:
            try:
                surfaces = self._surfaces(part.shape)
            except UserError as error:
                raise UserError(
                    f"{part.name}: {error}\nTo do without it, exclude {body.name!r}"
                ) from None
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

    def _shape_surfaces(self, shape: Shape) -> list[Surface]:
        if not isinstance(shape, MeshFile):
            material = "soil" if isinstance(shape, Heightmap) else DEFAULT_MATERIAL
            return [shape.solid().surface("", material)]
        try:
            surfaces = chosen_surfaces(self._read(shape.path), shape.submesh, shape.centred)
        except UserError as error:
            raise UserError(f"{shape.path}: {error}") from None
        order = -1 if np.prod(shape.scale) < 0 else 1  # A mirror image still faces outwards.
        return [
            replace(s, vertices=s.vertices * shape.scale, triangles=s.triangles[:, ::order])
            for s in surfaces
        ]


def _placed(surface: Surface, part: PlacedShape) -> Surface:
    return replace(
        surface,
        name="/".join(filter(None, (part.name, surface.name, part.material_name))),
        vertices=part.pose.to_parent(surface.vertices * part.stretch),
    )

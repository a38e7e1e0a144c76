"""Collect a map's meshes into one model."""

import cmath
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Vector
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.assets.solids import Solid, joined
from radar_sim_ros.scene.importers.checks import check_count
from radar_sim_ros.scene.importers.opendrive.grids import without_slivers
from radar_sim_ros.scene.model import Link, Model, PointScatterer, Surface
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.point_targets import scatterer_link
from radar_sim_ros.scene.scenery.batch import Batch, Site

MAX_MAP_OBJECTS = 100_000
"""Objects and signals, counting each repeat."""
LANES = "lanes"
"""The part that holds the road's surface."""
MATERIALS = {
    "asphalt": "asphalt",
    "concrete": "concrete",
    "cobble": "concrete",
    "pavement": "concrete",
    "grass": "soil",
    "gravel": "soil",
    "soil": "soil",
    "brick": "brick",
    "steel": "rough_metal",
    "metal": "rough_metal",
    "wood": "wood",
}
"""By a map's words for a surface, a filling or a bridge."""


class Parts:
    """Each surface of the model is named `part/material`."""

    def __init__(self) -> None:
        self._solids: dict[tuple[str, str], list[Solid]] = defaultdict(list)
        self._batches: dict[str, Batch] = defaultdict(lambda: Batch(0))
        self._triangles, self._things = 0, 0.0
        self._scatterers: list[tuple[Vector, PointScatterer]] = []
        self.left_out: Counter[str] = Counter()
        """The objects and signals that could not be built, by their description."""
        self.posts: list[Floats] = []
        """The foot of each pole, on which a signal may hang."""

    def add(self, part: str, material: str, solid: Solid) -> None:
        self._solids[part, material].append(solid)
        self._triangles += len(solid.triangles)
        check_count(self._triangles)

    def add_model(self, part: str, model: Model, pose: State, materials: dict[str, str]) -> None:
        """Add an asset at rest, with `materials` in place of those of its own that it names."""
        for link, posed in zip(model.links, model.posed(pose, 0.0), strict=True):
            ends = np.cumsum([len(own.vertices) for own in link.surfaces])
            for own, vertices in zip(link.surfaces, np.split(posed, ends[:-1]), strict=True):
                if not link.scatterers:
                    material = materials.get(str(own.material), str(own.material))
                    self.add(part, material, Solid(vertices, own.triangles))
            places = posed[link.surfaces[0].triangles].mean(axis=1) if link.scatterers else ()
            for (x, y, z), point in zip(places, link.scatterers, strict=True):
                axis = tuple((pose.rotation @ point.axis).tolist())
                self._scatterers.append(((x, y, z), replace(point, axis=axis)))

    def site(self, part: str, point: Floats, heading: float = 0.0) -> Site:
        x, y, z = point.tolist()
        return self._batches[part].site(complex(x, y), cmath.rect(1, heading), z)

    def count(self, things: float) -> None:
        """Call this before building them."""
        self._things += things
        if self._things > MAX_MAP_OBJECTS:
            raise UserError(
                f"takes the map over the limit of {MAX_MAP_OBJECTS:,} objects, counting each repeat"
            )

    def model(self) -> Model:
        links: list[Link] = []
        for part, batch in self._batches.items():
            if model := batch.model():
                links += model.links[1:]
                for own in model.links[0].surfaces:
                    self.add(part, own.name, Solid(own.vertices, own.triangles))
        if self._scatterers:
            places, points = zip(*self._scatterers, strict=True)
            links.append(scatterer_link(places, points))
        surfaces: list[Surface] = []
        for (part, material), solids in self._solids.items():
            if len((solid := without_slivers(joined(solids))).triangles):
                surface = solid.surface(f"{part}/{material}", material)
                surfaces.append(replace(surface, terrain=part == LANES))
        return Model((Link(tuple(surfaces)), *links), "scenery")

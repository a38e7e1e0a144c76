"""Collect a map's meshes into one model."""

import cmath
from collections import defaultdict
from dataclasses import replace

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.assets.solids import Solid, joined
from radar_sim_ros.scene.importers.checks import check_count
from radar_sim_ros.scene.importers.opendrive.grids import without_slivers
from radar_sim_ros.scene.model import Link, Model, Surface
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
        self.posts: list[Floats] = []
        """The foot of each pole, on which a signal may hang."""

    def add(self, part: str, material: str, solid: Solid) -> None:
        self._solids[part, material].append(solid)
        self._triangles += len(solid.triangles)
        check_count(self._triangles)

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
        surfaces: list[Surface] = []
        for (part, material), solids in self._solids.items():
            if len((solid := without_slivers(joined(solids))).triangles):
                surface = solid.surface(f"{part}/{material}", material)
                surfaces.append(replace(surface, terrain=part == LANES))
        return Model((Link(tuple(surfaces)), *links), "scenery")

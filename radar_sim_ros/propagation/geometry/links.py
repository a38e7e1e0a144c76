"""The scene's objects and their links, as tables on the host.

A link is one rigid or deforming part of an object, and a slot is its row in the tables.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.propagation.geometry.clusters import Clusters
from radar_sim_ros.propagation.geometry.mesh import PreparedMesh
from radar_sim_ros.propagation.geometry.point_sets import PointSet
from radar_sim_ros.propagation.geometry.store import MeshAllocation, MeshStore, RangeAllocator
from radar_sim_ros.scene.assets.wheels import Rolling
from radar_sim_ros.scene.model import ROAD_USERS, Link, Model

OBJECT = np.dtype([("bounds", float, (2, 3)), ("slots", int, 2), ("scenery", bool)], True)
SLOT = np.dtype(
    [
        ("owner", int),
        ("faces", int, 2),
        ("first_vertex", int),
        ("area", float),
        ("bounds", float, (2, 3)),
        ("wheel", float, 4),
        ("static", bool),
        ("endless", bool),
        ("deforms", bool),
        ("jointed", bool),
        ("may_spin", bool),
        ("has_points", bool),
    ],
    align=True,
)
"""One link. An unused slot is all zeros, so it has no faces to hit or aim at.

`wheel` holds the fields of a `Rolling` joint, or zeros. `jointed` marks any other moving link.
`may_spin` marks a link that could be a rotor. Road users have none, and nor do spawned objects,
whose headings may be a tracker's noisy estimates.
"""
SLOT_STEP = 64
"""Slots are added so many at a time, for the reason given in `tables`."""


@dataclass(frozen=True, eq=False)
class ObjectGroup:
    """Objects that were added together, and the table rows that they occupy."""

    objects: range
    slots: range
    allocation: MeshAllocation
    clusters: Clusters


class Links:
    def __init__(self) -> None:
        self.store = MeshStore()
        self.objects, self.slots = np.zeros(0, OBJECT), np.zeros(0, SLOT)
        self.bodies, self.poses = np.zeros((0, 7, 3)), np.zeros((0, 6, 3))
        """In the world: the row of each object's state, and each slot's pose."""
        self.posed_for: object = None
        """What `Posing` last made `poses` from."""
        self.links: dict[int, Link] = {}
        self.meshes: dict[int, PreparedMesh] = {}
        self._points: dict[int, PointSet] = {}
        self._joined_points = lru_cache(8)(PointSet.joined)
        self._allocator = RangeAllocator()
        self._groups: list[ObjectGroup] = []
        self.shapes: dict[int, tuple[object, Floats]] = {}
        """The vertices that the store has for each deforming link, and what they follow from."""

    def add(self, first: int, models: Sequence[Model]) -> ObjectGroup:
        """Add objects at the unused indices from `first` on. All others keep their rows."""
        links = [link for model in models for link in model.links]
        counts = [len(model.links) for model in models]
        owners = np.repeat(np.arange(first, first + len(models)), counts)
        allocation = self.store.add(links, owners.tolist())
        run, meshes = self._allocator.allocate(len(links)), allocation.meshes
        self.links.update(zip(run, links, strict=True))
        self.meshes.update(zip(run, meshes, strict=True))
        self.objects = _grown(self.objects, first + len(models))
        self.slots = _grown(self.slots, run.stop and (run.stop | SLOT_STEP - 1))
        self.bodies = _grown(self.bodies, len(self.objects))
        self.poses, self.posed_for = _grown(self.poses, len(self.slots)), None

        objects, slots = self.objects[first : first + len(models)], self.slots[run.start : run.stop]
        objects["bounds"] = np.reshape([model.bounds for model in models], (-1, 2, 3))
        objects["scenery"] = [model.category == "scenery" for model in models]
        ends = run.start + np.cumsum(counts, dtype=int)
        objects["slots"] = np.column_stack([ends - counts, ends])
        slots["owner"] = owners
        slots["faces"], slots["first_vertex"] = allocation.face_spans, allocation.first_vertex
        slots["endless"] = [link.endless for link in links]
        slots["area"] = [mesh.patches.area.sum() for mesh in meshes] * ~slots["endless"]
        slots["deforms"] = deforms = [link.deformation is not None for link in links]
        road_user = np.repeat([model.category in ROAD_USERS for model in models], counts)
        slots["may_spin"] = ~np.logical_or(road_user, deforms)
        for number, slot, link, mesh in zip(run, slots, links, meshes, strict=True):
            slot["bounds"] = link.bounds
            if isinstance(wheel := link.joint, Rolling) and not link.name:
                slot["wheel"] = wheel.x, wheel.y, wheel.radius, wheel.lead
            else:
                slot["jointed"] = bool(link.joint or link.name)
            if link.scatterers:
                face = slot["faces"][0]
                self._points[number] = PointSet.of(link, mesh, number, slot["owner"], face)
                slot["faces"], slot["area"], slot["has_points"] = face, 0, True
        clusters = Clusters.of(run.start, meshes, allocation.face_spans[:, 0], deforms)
        group = ObjectGroup(range(first, first + len(models)), run, allocation, clusters)
        self._groups.append(group)
        vars(self).pop("clusters", None)
        return group

    def remove(self, group: ObjectGroup) -> None:
        """Remove the objects, and free their rows for later ones."""
        self._groups.remove(group)
        self.store.remove(group.allocation)
        self._allocator.free(group.slots)
        self.objects[group.objects] = self.slots[group.slots] = 0
        self.bodies[group.objects], self.poses[group.slots], self.posed_for = 0, 0, None
        for slot in group.slots:
            del self.links[slot], self.meshes[slot]
            self._points.pop(slot, None)
            self.shapes.pop(slot, None)
        vars(self).pop("clusters", None)

    @cached_property
    def clusters(self) -> Clusters:
        return Clusters.joined([group.clusters for group in self._groups])

    def points_of(self, slots: Ints) -> PointSet:
        """Return the scatterers of these links. While they stay the same, so does the object."""
        return self._joined_points(tuple(self._points[slot] for slot in slots.tolist()))

    def has_faces(self) -> Bools:
        """Return whether each slot has triangles to put in a tree."""
        return np.asarray(np.less(*self.slots["faces"].T) & ~self.slots["endless"])


def _grown(rows: np.ndarray, length: int) -> np.ndarray:
    if length <= len(rows):
        return rows
    grown = np.zeros((length, *rows.shape[1:]), rows.dtype)
    grown[: len(rows)] = rows
    return grown

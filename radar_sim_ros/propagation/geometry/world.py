"""The persistent scene: built once, then only posed for each frame."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from radar_sim_ros.arrays import Bools, Floats, Ints, Records
from radar_sim_ros.backend import mi
from radar_sim_ros.propagation.device.kernels import padded, table, upload
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.clusters import Clusters, Runs
from radar_sim_ros.propagation.geometry.device_scene import BODY_CELL_ANGLE, DeviceScene, LinkTable
from radar_sim_ros.propagation.geometry.mesh import PreparedMesh
from radar_sim_ros.propagation.geometry.planes import Plane, beside_radar, distinct
from radar_sim_ros.propagation.geometry.store import Block, MeshStore, RangeAllocator, stacked
from radar_sim_ros.propagation.geometry.trees import (
    Instances,
    Joined,
    MovingTree,
    Shape,
    StaticTree,
    regions,
)
from radar_sim_ros.scene.assets.wheels import Rolling, roll
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import Link, Model, Progress
from radar_sim_ros.scene.motion import State

BODY_SIZE = 30.0
"""An object under this many metres across, seen from outside, is a body; the rest is scenery."""
BODY_CELLS = 16
BODY_CELL_LIMIT = 0.2
"""However far away, a body has this many scatterer cells across, each at most this many metres."""
AIMED_PER_CELL = 2
MOST_AIMED = 2**15
"""A body so near that it would need more aimed rays than this is left to the lattice."""
FLOAT32_MARGIN = 1e-6
"""A safe multiple of the caster's rounding error, as a share of its largest coordinate."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The scene at one instant, from one radar."""

    scene: DeviceScene
    caster: Caster
    face_spans: Ints
    """(slots, 2) each link's first face, and one past its last."""
    aimed_rays: Ints
    """(slots,) how many rays to aim at each link."""
    all_moving_aimed_at: bool
    faces_in_reach: Runs
    """The faces that may be within the radar's range. Endless planes are not among them."""


@dataclass(frozen=True, eq=False)
class ObjectGroup:
    """Objects that came into the world together."""

    slots: range
    block: Block
    clusters: Clusters


OBJECT = np.dtype(
    [("pose", float, (6, 3)), ("bounds", float, (2, 3)), ("scenery", bool), ("slots", int, 2)]
)
SLOT = np.dtype(
    [
        ("pose", float, (6, 3)),
        ("owner", int),
        ("faces", int, 2),
        ("first_vertex", int),
        ("area", float),
        ("static", bool),
        ("endless", bool),
        ("deforms", bool),
        ("jointed", bool),
        ("wheel", float, 4),
    ]
)
"""A slot holds one link. A vacant one is all zeros, and so has nothing to hit or aim at.

`wheel` holds the fields of a `Rolling`, or zeros. `jointed` is for any other way of moving."""


class World:
    """Static objects go into one tree, once. Movable ones are instances, placed for each frame."""

    def __init__(
        self, models: Sequence[Model], states: Sequence[State], movable: Collection[int]
    ) -> None:
        self.movable = set(movable) | {i for i, m in enumerate(models) if m.animated}
        self._store, self._shelf = MeshStore(), RangeAllocator()
        self._objects, self._slots = np.zeros(0, OBJECT), np.zeros(0, SLOT)
        self._links: dict[int, tuple[Link, PreparedMesh]] = {}
        self._shapes: WeakKeyDictionary[PreparedMesh, Shape] = WeakKeyDictionary()
        self._deforming: dict[bytes, Joined] = {}
        self._residents = self._take_in(0, models)
        self._guests: dict[int, ObjectGroup] = {}
        self._objects["pose"] = _rows(states)
        self._slots["pose"] = self._objects["pose"][self._slots["owner"]]
        self._slots["static"] = ~np.isin(self._slots["owner"], list(self.movable))
        self._static = self._build_static_trees()

    @property
    def materials(self) -> list[str | Material]:
        """By the numbers that faces give them. A guest may add to the end."""
        return list(self._store.materials)

    @property
    def solid_materials(self) -> set[int]:
        return self._store.solid_materials

    def spawn(self, index: int, model: Model) -> None:
        """Take in a movable object under an index that is not in use, moving nothing else."""
        self._guests[index] = self._take_in(index, [model])
        self.movable.add(index)

    def despawn(self, index: int) -> None:
        """Let go of an object that was admitted. The next ones take its room."""
        party = self._guests.pop(index)
        self.movable.remove(index)
        self._store.remove(party.block)
        self._shelf.give_back(party.slots)
        self._objects[index] = self._slots[party.slots] = 0
        for slot in party.slots:
            del self._links[slot]
        self._deforming = {}
        vars(self).pop("_clusters", None)

    def _take_in(self, first: int, models: Sequence[Model]) -> ObjectGroup:
        links = [link for model in models for link in model.links]
        counts = np.array([len(model.links) for model in models], int)
        block, run = self._store.add(links), self._shelf.take(len(links))
        self._links.update(zip(run, zip(links, block.meshes, strict=True), strict=True))
        self._objects = _grown(self._objects, first + len(models))
        self._slots = _grown(self._slots, run.stop)

        objects, slots = (
            self._objects[first : first + len(models)],
            self._slots[run.start : run.stop],
        )
        objects["bounds"] = np.reshape([model.bounds for model in models], (-1, 2, 3))
        objects["scenery"] = [model.category == "scenery" for model in models]
        objects["slots"] = run.start + np.column_stack([counts.cumsum() - counts, counts.cumsum()])
        slots["owner"] = first + np.repeat(np.arange(len(models)), counts)
        slots["faces"], slots["first_vertex"] = block.face_spans, block.first_vertex
        slots["endless"] = [link.endless for link in links]
        slots["area"] = [mesh.patches.area.sum() for mesh in block.meshes] * ~slots["endless"]
        slots["deforms"] = deforms = [link.deformation is not None for link in links]
        for slot, link in zip(slots, links, strict=True):
            if isinstance(link.joint, Rolling) and not link.name:
                slot["wheel"] = astuple(link.joint)
            else:
                slot["jointed"] = bool(link.joint or link.name)
        vars(self).pop("_clusters", None)
        return ObjectGroup(
            run, block, Clusters.of(run.start, block.meshes, block.face_spans[:, 0], deforms)
        )

    @cached_property
    def _clusters(self) -> Clusters:
        return Clusters.joined([p.clusters for p in (self._residents, *self._guests.values())])

    def _build_static_trees(self) -> list[StaticTree]:
        slots = np.flatnonzero(self._slots["static"] & self._has_faces())
        if not len(slots):
            return []
        rows, bounds = self._slots["pose"], self._objects["bounds"][self._slots["owner"][slots]]
        middle = np.einsum("sa,sai->si", bounds.mean(axis=1), rows[slots, :3]) + rows[slots, 3]
        radius = np.linalg.norm(np.ptp(bounds, axis=1), axis=1, keepdims=True) / 2
        trees = []
        for region in regions(np.stack([middle - radius, middle + radius], axis=1)):
            own = slots[region]
            vertices = [self._links[slot][1].vertices for slot in own.tolist()]
            trees.append(StaticTree(_placed(vertices, rows[own]), self._joined(own)))
        return trees

    def _has_faces(self) -> Bools:
        """Whether each slot has triangles to put in a tree."""
        return np.asarray(np.less(*self._slots["faces"].T) & ~self._slots["endless"])

    def _joined(self, slots: Ints) -> Joined:
        meshes = [self._links[slot][1] for slot in slots]
        return Joined(meshes, slots, self._slots["faces"][slots, 0])

    def snapshot(
        self,
        states: Sequence[State],
        time: float,
        radar: State,
        wavelength: float,
        reach: float,
        hidden: Collection[int] = (),
    ) -> Snapshot:
        """Pose the movable objects, less those `hidden` or further than `reach` from the radar."""
        shown = sorted(self.movable.difference(hidden))
        bodies, owner, spans = self._objects["pose"], self._slots["owner"], self._slots["faces"]
        bodies[shown] = _rows([states[index] for index in shown])
        near, cell, aimed_rays = self._survey(_seen_from(radar, bodies), reach, hidden)
        present = near[owner] & self._has_faces()
        moving = np.flatnonzero(present & ~self._slots["static"])
        shapes = self._pose_links(moving, states, time)
        endless = np.flatnonzero(self._slots["endless"])
        endless = endless[[index not in hidden for index in owner[endless].tolist()]]
        if len(carried := endless[~self._slots["static"][endless]]):
            self._pose_links(carried, states, time)

        static = [tree for tree in self._static if tree.is_within(2 * reach, radar.position)]
        clearance = FLOAT32_MARGIN * (reach + max((tree.radius for tree in static), default=0))
        rows = _seen_from(radar, self._slots["pose"])
        first_cell, planes = np.zeros((len(rows), 2), np.uint32), []
        frames = {slot: self._links[slot][0].plane for slot in endless.tolist()}
        for slot in distinct(frames, rows, reach, clearance):
            rows[slot], first_cell[slot] = beside_radar(frames[slot], rows[slot])
            planes.append(Plane(frames[slot], rows[slot], slot, spans[slot, 0], clearance))
        tree = self._moving_tree(moving, rows, shapes) if len(moving) else None
        slots = LinkTable(
            table(padded(rows[:, :4]), mi.Float64),
            table(padded(rows[:, 4:]), mi.Float),
            table(owner, mi.UInt32),
            table(self._slots["first_vertex"], mi.UInt32),
            table(cell[owner] * ~self._slots["endless"], mi.Float),
            table(aimed_rays > 0, mi.Bool),
            table(self._slots["endless"], mi.Bool),
            table(first_cell, mi.UInt32),
        )
        scalars = upload(wavelength, mi.Float), upload(clearance, mi.Float)
        store = self._store
        scene = DeviceScene(store.faces, slots, store.vertices, store.vertex_velocities, *scalars)
        caster = Caster(planes, static, radar, tree, clearance)
        faces = self._clusters.within(reach, _radar_in(rows), present)
        return Snapshot(scene, caster, spans, aimed_rays, bool(aimed_rays[moving].all()), faces)

    def _pose_links(self, slots: Ints, states: Sequence[State], time: float) -> list[Floats]:
        """Put these links in place, and give the vertices of those that deform."""
        records, poses = self._slots[slots], self._slots["pose"]
        owner, rolls = records["owner"], records["wheel"][:, 2] != 0
        animated = np.unique(owner[rolls | records["jointed"] | records["deforms"]]).tolist()
        progress = {index: Progress.of(states[index], time) for index in animated}

        def each(which: Bools) -> list[tuple[Link, int]]:
            pairs = zip(slots[which].tolist(), owner[which].tolist(), strict=True)
            return [(self._links[slot][0], index) for slot, index in pairs]

        poses[slots] = self._objects["pose"][owner]
        if rolls.any():
            drives = [progress[index] for index in owner[rolls].tolist()]
            poses[slots[rolls]] = _wheel_rows(poses[slots[rolls]], records["wheel"][rolls], drives)
        jointed = [link.state(states[i], progress[i]) for link, i in each(records["jointed"])]
        poses[slots[records["jointed"]]] = _rows(jointed)

        deforming = each(records["deforms"])
        shapes = [link.shape(progress[index]) for link, index in deforming]
        velocities = [link.shape_velocity(progress[index]) for link, index in deforming]
        self._store.deform(records["first_vertex"][records["deforms"]], shapes, velocities)
        return shapes

    def _moving_tree(self, slots: Ints, rows: Floats, shapes: Sequence[Floats]) -> MovingTree:
        """`shapes` are the vertices of those of `slots` that deform."""
        deforms = self._slots["deforms"][slots]
        rigid, soft = slots[~deforms], slots[deforms]
        meshes = [self._links[slot][1] for slot in rigid.tolist()]
        for mesh in set(meshes).difference(self._shapes):
            self._shapes[mesh] = Shape(mesh.vertices, mesh.faces)
        own = [self._shapes[mesh] for mesh in meshes]
        instances = Instances(own, rows[rigid, :4], rigid, self._slots["faces"][rigid, 0])
        if not len(soft):
            return MovingTree(instances, None)
        if (key := soft.tobytes()) not in self._deforming:
            self._deforming = {key: self._joined(soft)}
        return MovingTree(instances, (_placed(shapes, rows[soft]), self._deforming[key]))

    def _survey(
        self, rows: Floats, reach: float, hidden: Collection[int]
    ) -> tuple[Bools, Floats, Ints]:
        """Return which objects are in range, their cell sizes, and the rays to aim at each link."""
        low, high = self._objects["bounds"].swapaxes(0, 1)
        owner = self._slots["owner"]
        radar = _radar_in(rows)
        gap = np.linalg.norm(radar - np.clip(radar, low, high), axis=1)
        size = np.linalg.norm(high - low, axis=1)
        # Limbs and joints may leave the box at rest. A vacant index has no size.
        near = (gap - size / 5 < reach) & (size > 0)
        near[list(hidden)] = False
        body = near & ~self._objects["scenery"] & (size < BODY_SIZE) & (gap > 0)
        cell = np.minimum(size / BODY_CELLS, BODY_CELL_LIMIT) * body
        finest = np.where(body, np.minimum(cell, BODY_CELL_ANGLE * gap), np.inf)
        rays = np.ceil(AIMED_PER_CELL * self._slots["area"] / finest[owner] ** 2)
        affordable = np.bincount(owner, rays, len(body)) <= MOST_AIMED
        return near, cell, np.where(affordable[owner], rays, 0).astype(int)


def _grown(records: Records, length: int) -> Records:
    lack = length - len(records)
    return np.append(records, np.zeros(lack, records.dtype)) if lack > 0 else records


def _rows(states: Sequence[State]) -> Floats:
    """(states, 6, 3): three axes, position, velocity and angular velocity."""
    rows = np.empty((len(states), 6, 3))
    if states:
        rows[:, :3] = np.array([state.rotation for state in states]).swapaxes(1, 2)
        rows[:, 3:] = [(s.position, s.velocity, s.angular_velocity) for s in states]
    return rows


def _wheel_rows(bodies: Floats, wheels: Floats, drives: Sequence[Progress]) -> Floats:
    """The `_rows` of many wheels at once, from those of their vehicles."""
    distance, speed, curvature = np.array([(p.distance, p.speed, p.curvature) for p in drives]).T
    x, y, radius, lead = wheels.T
    hub, rotation, spin = roll(x, y, radius, lead, distance, speed, curvature)
    own = np.zeros_like(bodies)
    own[:, :3], own[:, 3], own[:, 5] = rotation.T, hub.T, spin.T
    rows = own @ bodies[:, :3]
    rows[:, 4] = np.cross(bodies[:, 5], rows[:, 3])
    rows[:, 3:] += bodies[:, 3:]
    return rows


def _placed(vertices: Sequence[Floats], rows: Floats) -> Floats:
    """Each link's vertices, end to end, in the frame that its `_rows` are given in."""
    return stacked([own @ row[:3] + row[3] for own, row in zip(vertices, rows, strict=True)])


def _seen_from(radar: State, rows: Floats) -> Floats:
    """`_rows` in the radar's axes. Its turning is left out: that moves no path from its origin."""
    shift = np.zeros((6, 3))
    shift[3], shift[4] = radar.position, radar.velocity
    return ((rows - shift).reshape(-1, 3) @ radar.rotation).reshape(rows.shape)


def _radar_in(rows: Floats) -> Floats:
    """The radar's position in the frame of each of `_seen_from`'s rows."""
    return -np.einsum("oai,oi->oa", rows[:, :3], rows[:, 3])

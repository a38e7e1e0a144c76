"""The persistent scene, which is built once and then only posed for each frame.

A link is one rigid or deforming part of an object, and a slot is its row in the tables. A pose here
is a (6, 3) array: the three axes, the position, the velocity and the angular velocity.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints, Records
from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.device.kernels import padded, table, upload
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.clusters import Clusters, Runs
from radar_sim_ros.propagation.geometry.device_scene import BODY_CELL_ANGLE, DeviceScene, LinkTable
from radar_sim_ros.propagation.geometry.extra_casters import CarrierCaster
from radar_sim_ros.propagation.geometry.inset import INSET
from radar_sim_ros.propagation.geometry.mesh import PreparedMesh
from radar_sim_ros.propagation.geometry.planes import Plane, distinct_planes, move_to_radar
from radar_sim_ros.propagation.geometry.point_sets import PointSet
from radar_sim_ros.propagation.geometry.rotors import (
    Rotors,
    alike_mounts,
    keeps_its_shape,
    rotor_tip_speeds,
)
from radar_sim_ros.propagation.geometry.store import (
    MeshAllocation,
    MeshStore,
    RangeAllocator,
    stacked,
)
from radar_sim_ros.propagation.geometry.trees import (
    Instances,
    MergedMesh,
    MovingTree,
    Shape,
    StaticTree,
    regions,
)
from radar_sim_ros.scene.assets.wheels import Rolling, roll
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import ROAD_USERS, Link, Model, Progress
from radar_sim_ros.scene.motion import State

BODY_SIZE = 30.0
"""An object under this many metres across, seen from outside, is a body; the rest is scenery."""
BODY_CELLS = 16
BODY_CELL_LIMIT = 0.2
"""At any distance a body is at least `BODY_CELLS` cells across, each at most this many metres."""
AIMED_PER_CELL = 2
MAX_AIMED_RAYS = 2**15
"""A body so near that it would need more aimed rays than this is sampled by the lattice instead."""
FLOAT32_MARGIN = 1e-6
"""A safe multiple of the ray caster's rounding error, as a fraction of its largest coordinate."""


@dataclass(frozen=True)
class Instant:
    """Which frame and trace a snapshot is for. What is drawn at random for a frame follows it."""

    radar: int = 0
    """A hash of the radar's name."""
    stamp: int = 0
    """The frame's, in nanoseconds."""
    elapsed: int = 0
    """Nanoseconds from `stamp` to the trace."""


@dataclass(frozen=True, eq=False)
class Roles:
    """The objects, by index, that one radar treats specially. All must be movable."""

    hidden: Collection[int] = ()
    carriers: Collection[int] = ()
    """Those that the radar is built into. They reflect only what other objects send to them."""
    mounts: Mapping[int, State] = field(default_factory=dict)
    """For an object that is fixed to something else, the world state of that."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The scene at one instant, in the frame of one radar."""

    scene: DeviceScene
    caster: Caster
    face_spans: Ints
    """(slots, 2) each link's first face, and one past its last."""
    aimed_rays: Ints
    """(slots,) how many rays to aim at each link."""
    all_moving_aimed_at: bool
    faces_in_reach: Runs
    """The faces that may be within the radar's range. Endless planes are not among them."""
    points: PointSet
    """The point scatterers of the objects in range."""
    radar: State
    """The radar's state in the world."""
    carriers: Sequence[int]
    rotors: Sequence[Rotors]
    without_rotors: Caster
    instant: Instant = Instant()


@dataclass(frozen=True, eq=False)
class ObjectGroup:
    """Objects that were added to the world together, and the table rows that they occupy."""

    slots: range
    allocation: MeshAllocation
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
        ("bounds", float, (2, 3)),
        ("static", bool),
        ("endless", bool),
        ("deforms", bool),
        ("jointed", bool),
        ("may_spin", bool),
        ("wheel", float, 4),
    ]
)
"""One link. An unused slot is all zeros, so it has no faces to hit or aim at.

`wheel` holds the fields of a `Rolling` joint, or zeros. `jointed` marks any other moving link.
`may_spin` marks a link that could be a rotor. Road users have none, and nor do spawned objects,
whose headings may be a tracker's noisy estimates.
"""


class World:
    """Static objects are built into BVH trees once. Movable ones are instances, posed per frame."""

    def __init__(
        self, models: Sequence[Model], states: Sequence[State], movable: Collection[int]
    ) -> None:
        self.movable = set(movable) | {i for i, m in enumerate(models) if m.animated}
        self._store, self._slot_allocator = MeshStore(), RangeAllocator()
        self._objects, self._slots = np.zeros(0, OBJECT), np.zeros(0, SLOT)
        self._links: dict[int, tuple[Link, PreparedMesh]] = {}
        self._points: dict[int, PointSet] = {}
        self._shapes: WeakKeyDictionary[PreparedMesh, Shape] = WeakKeyDictionary()
        self._rotor_trees: WeakKeyDictionary[PreparedMesh, StaticTree] = WeakKeyDictionary()
        self._deforming: dict[bytes, MergedMesh] = {}
        self._initial = self._add_objects(0, models)
        self._spawned: dict[int, ObjectGroup] = {}
        self._objects["pose"] = _poses_of(states)
        self._slots["pose"] = self._objects["pose"][self._slots["owner"]]
        self._slots["static"] = ~np.isin(self._slots["owner"], list(self.movable))
        self._static = self._build_static_trees()

    @property
    def materials(self) -> list[str | Material]:
        """The materials, in the order of the faces' indices. Spawning an object may append more."""
        return list(self._store.materials)

    @property
    def solid_materials(self) -> set[int]:
        return self._store.solid_materials

    def spawn(self, index: int, model: Model) -> None:
        """Add a movable object at an unused index. All other objects keep their rows."""
        self._spawned[index] = group = self._add_objects(index, [model])
        self._slots["may_spin"][group.slots] = False
        self.movable.add(index)

    def despawn(self, index: int) -> None:
        """Remove a spawned object, and free its rows for later ones."""
        group = self._spawned.pop(index)
        self.movable.remove(index)
        self._store.remove(group.allocation)
        self._slot_allocator.free(group.slots)
        self._objects[index] = self._slots[group.slots] = 0
        for slot in group.slots:
            del self._links[slot]
            self._points.pop(slot, None)
        self._deforming = {}
        vars(self).pop("_clusters", None)

    def _add_objects(self, first: int, models: Sequence[Model]) -> ObjectGroup:
        links = [link for model in models for link in model.links]
        counts = np.array([len(model.links) for model in models], int)
        allocation = self._store.add(links, np.repeat(np.arange(len(models)), counts).tolist())
        run = self._slot_allocator.allocate(len(links))
        self._links.update(zip(run, zip(links, allocation.meshes, strict=True), strict=True))
        self._objects = _grown(self._objects, first + len(models))
        self._slots = _grown(self._slots, run.stop)

        objects = self._objects[first : first + len(models)]
        slots = self._slots[run.start : run.stop]
        objects["bounds"] = np.reshape([model.bounds for model in models], (-1, 2, 3))
        objects["scenery"] = [model.category == "scenery" for model in models]
        objects["slots"] = run.start + np.column_stack([counts.cumsum() - counts, counts.cumsum()])
        slots["owner"] = first + np.repeat(np.arange(len(models)), counts)
        slots["faces"], slots["first_vertex"] = allocation.face_spans, allocation.first_vertex
        slots["endless"] = [link.endless for link in links]
        slots["area"] = [mesh.patches.area.sum() for mesh in allocation.meshes] * ~slots["endless"]
        slots["deforms"] = deforms = [link.deformation is not None for link in links]
        road_user = np.repeat([model.category in ROAD_USERS for model in models], counts)
        slots["may_spin"] = ~np.logical_or(road_user, deforms)
        for slot, link in zip(slots, links, strict=True):
            slot["bounds"] = link.bounds
            if isinstance(link.joint, Rolling) and not link.name:
                slot["wheel"] = astuple(link.joint)
            else:
                slot["jointed"] = bool(link.joint or link.name)
        for number, slot, link, mesh in zip(run, slots, links, allocation.meshes, strict=True):
            if link.scatterers:
                face = slot["faces"][0]
                self._points[number] = PointSet.of(link, mesh, number, slot["owner"], face)
                slot["faces"], slot["area"] = face, 0
        vars(self).pop("_clusters", None)
        return ObjectGroup(
            run,
            allocation,
            Clusters.of(run.start, allocation.meshes, allocation.face_spans[:, 0], deforms),
        )

    @cached_property
    def _clusters(self) -> Clusters:
        return Clusters.joined([p.clusters for p in (self._initial, *self._spawned.values())])

    def _build_static_trees(self) -> list[StaticTree]:
        slots = np.flatnonzero(self._slots["static"] & self._has_faces())
        if not len(slots):
            return []
        poses, bounds = self._slots["pose"], self._objects["bounds"][self._slots["owner"][slots]]
        middle = np.einsum("sa,sai->si", bounds.mean(axis=1), poses[slots, :3]) + poses[slots, 3]
        radius = np.linalg.norm(np.ptp(bounds, axis=1), axis=1, keepdims=True) / 2
        trees = []
        for region in regions(np.stack([middle - radius, middle + radius], axis=1)):
            own = slots[region]
            vertices = [self._links[slot][1].cast_vertices for slot in own.tolist()]
            trees.append(
                StaticTree(_transformed_vertices(vertices, poses[own]), self._merged_mesh(own))
            )
        return trees

    def _has_faces(self) -> Bools:
        """Return whether each slot has triangles to put in a tree."""
        return np.asarray(np.less(*self._slots["faces"].T) & ~self._slots["endless"])

    def _merged_mesh(self, slots: Ints) -> MergedMesh:
        meshes = [self._links[slot][1] for slot in slots]
        return MergedMesh(meshes, slots, self._slots["faces"][slots, 0])

    def snapshot(
        self,
        states: Sequence[State],
        time: float,
        radar: State,
        wavelength: float,
        max_range: float,
        roles: Roles | None = None,
        find_rotors: bool = False,
    ) -> Snapshot:
        """Pose the movable objects, except those that are hidden or beyond `max_range`."""
        roles = roles or Roles()
        hidden, carriers = roles.hidden, sorted(roles.carriers)
        visible = sorted(self.movable.difference(hidden))
        bodies, owner, spans = self._objects["pose"], self._slots["owner"], self._slots["faces"]
        bodies[visible] = _poses_of([states[index] for index in visible])
        placed = _in_radar_frame(radar, bodies)
        near, cell, aimed_rays = self._plan_rays(placed, max_range, [*hidden, *carriers])
        carrier_slots = [np.flatnonzero((owner == index) & self._has_faces()) for index in carriers]
        carrier_shapes = [self._pose_links(own, states, time) for own in carrier_slots]
        present = near[owner] & self._has_faces()
        moving = np.flatnonzero(present & ~self._slots["static"])
        shapes = self._pose_links(moving, states, time)
        endless = np.flatnonzero(self._slots["endless"])
        endless = endless[[index not in hidden for index in owner[endless].tolist()]]
        if len(moving_planes := endless[~self._slots["static"][endless]]):
            self._pose_links(moving_planes, states, time)
        points = np.array(sorted(self._points), int)
        points = points[near[owner[points]]]
        if len(moving_points := points[~self._slots["static"][points]]):
            self._pose_links(moving_points, states, time)

        static = [tree for tree in self._static if tree.is_within(2 * max_range, radar.position)]
        clearance = FLOAT32_MARGIN * (max_range + max((tree.radius for tree in static), default=0))
        # A closed room is inset too, towards the rays within it.
        clearance = max(clearance, 2 * INSET)
        poses = _in_radar_frame(radar, self._slots["pose"])
        first_cell, planes = np.zeros((len(poses), 2), np.uint32), []
        frames = {slot: self._links[slot][0].plane for slot in endless.tolist()}
        for slot in distinct_planes(frames, poses, max_range, clearance):
            poses[slot], first_cell[slot] = move_to_radar(frames[slot], poses[slot])
            planes.append(Plane(frames[slot], poses[slot], slot, spans[slot, 0], clearance))
        slots = LinkTable(
            table(padded(poses[:, :4]), mi.Float64),
            table(padded(poses[:, 4:]), mi.Float),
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
        own_casters = {
            index: Caster([], [], radar, self._moving_tree(own, poses, vertices), clearance)
            for index, own, vertices in zip(carriers, carrier_slots, carrier_shapes, strict=True)
            if len(own)
        }

        def caster_of(slots: Ints) -> Caster:
            tree = self._moving_tree(slots, poses, shapes) if len(slots) else None
            caster = Caster(planes, static, radar, tree, clearance)
            for index, own in own_casters.items():
                caster = CarrierCaster(caster, own, placed[index], self._objects["bounds"][index])
            return caster

        caster = without_rotors = caster_of(moving)
        if rotors := self._rotors(moving, radar, roles.mounts, clearance) if find_rotors else []:
            without_rotors = caster_of(np.setdiff1d(moving, stacked([r.slots for r in rotors])))
        faces = self._clusters.within(max_range, _radar_positions(poses), present)
        point_set = PointSet.joined([self._points[slot] for slot in points.tolist()])
        all_aimed_at = bool(aimed_rays[moving].all())
        others = radar, carriers, rotors, without_rotors
        return Snapshot(scene, caster, spans, aimed_rays, all_aimed_at, faces, point_set, *others)

    def _rotors(
        self, slots: Ints, radar: State, mounts: Mapping[int, State], clearance: float
    ) -> list[Rotors]:
        """Return the rotors among these posed links."""
        links = self._slots
        if not len(slots := slots[links["may_spin"][slots] & links["pose"][slots, 5].any(axis=1)]):
            return []
        poses, owner = links["pose"][slots], links["owner"][slots]
        mount_velocities = self._objects["pose"][owner, 4]
        for row, index in enumerate(owner.tolist()):
            if index in mounts:
                mount_velocities[row] = mounts[index].velocity
        tips = rotor_tip_speeds(poses, links["bounds"][slots], mount_velocities)
        for row in np.flatnonzero(tips).tolist():
            if keeps_its_shape(self._links[slots[row]][1], poses[row], mount_velocities[row]):
                tips[row] = 0
        rotors, found = np.flatnonzero(tips), []
        mounted_on = [mounts.get(index, index) for index in owner[rotors].tolist()]
        for members in alike_mounts(mounted_on, links["faces"][slots[rotors], 0].tolist()):
            own, one_mount = rotors[members.ravel()], slots[rotors[members[0]]]
            trees = (self._rotor_tree(self._links[slot][1]) for slot in one_mount)
            found.append(
                Rotors(
                    faces=[range(*span) for span in links["faces"][one_mount]],
                    casters=[Caster([], [tree], State(), None, clearance) for tree in trees],
                    slots=slots[own],
                    poses=_in_radar_frame(radar, poses[own]),
                    mount_velocities=(mount_velocities[own] - radar.velocity) @ radar.rotation,
                    tip_speed=float(tips[own].max()),
                )
            )
        return found

    def _rotor_tree(self, mesh: PreparedMesh) -> StaticTree:
        if mesh not in self._rotor_trees:
            merged = MergedMesh([mesh], np.zeros(1, int), np.zeros(1, int))
            self._rotor_trees[mesh] = StaticTree(mesh.cast_vertices, merged)
        return self._rotor_trees[mesh]

    def _pose_links(self, slots: Ints, states: Sequence[State], time: float) -> list[Floats]:
        """Update the poses of these links, and return the vertices of those that deform."""
        records, poses = self._slots[slots], self._slots["pose"]
        owner, rolls = records["owner"], records["wheel"][:, 2] != 0
        animated = np.unique(owner[rolls | records["jointed"] | records["deforms"]]).tolist()
        progress = {index: Progress.of(states[index], time) for index in animated}

        def each(which: Bools) -> list[tuple[Link, int]]:
            pairs = zip(slots[which].tolist(), owner[which].tolist(), strict=True)
            return [(self._links[slot][0], index) for slot, index in pairs]

        poses[slots] = self._objects["pose"][owner]
        if rolls.any():
            progress_of_wheels = [progress[index] for index in owner[rolls].tolist()]
            poses[slots[rolls]] = _wheel_poses(
                poses[slots[rolls]], records["wheel"][rolls], progress_of_wheels
            )
        jointed = [link.state(states[i], progress[i]) for link, i in each(records["jointed"])]
        poses[slots[records["jointed"]]] = _poses_of(jointed)

        deforming = each(records["deforms"])
        shapes = [link.shape(progress[index]) for link, index in deforming]
        velocities = [link.shape_velocity(progress[index]) for link, index in deforming]
        self._store.deform(records["first_vertex"][records["deforms"]], shapes, velocities)
        return shapes

    def _moving_tree(self, slots: Ints, poses: Floats, shapes: Sequence[Floats]) -> MovingTree:
        """Build the tree of the moving links. `shapes` has the vertices of those that deform."""
        deforms = self._slots["deforms"][slots]
        rigid, deforming = slots[~deforms], slots[deforms]
        meshes = [self._links[slot][1] for slot in rigid.tolist()]
        for mesh in set(meshes).difference(self._shapes):
            self._shapes[mesh] = Shape(mesh.cast_vertices, mesh.faces)
        own = [self._shapes[mesh] for mesh in meshes]
        instances = Instances(own, poses[rigid, :4], rigid, self._slots["faces"][rigid, 0])
        if not len(deforming):
            return MovingTree(instances, None)
        if (key := deforming.tobytes()) not in self._deforming:
            self._deforming = {key: self._merged_mesh(deforming)}
        return MovingTree(
            instances, (_transformed_vertices(shapes, poses[deforming]), self._deforming[key])
        )

    def _plan_rays(
        self, poses: Floats, max_range: float, hidden: Collection[int]
    ) -> tuple[Bools, Floats, Ints]:
        """Return which objects are in range, their `LinkTable.cell`, and each link's aimed rays."""
        low, high = self._objects["bounds"].swapaxes(0, 1)
        owner = self._slots["owner"]
        radar = _radar_positions(poses)
        distance = np.linalg.norm(radar - np.clip(radar, low, high), axis=1)
        size = np.linalg.norm(high - low, axis=1)
        # Limbs and joints may move outside the bounding box at rest. An unused index has size zero.
        near = (distance - size / 5 < max_range) & (size > 0)
        near[list(hidden)] = False
        body = near & ~self._objects["scenery"] & (size < BODY_SIZE) & (distance > 0)
        cell = np.minimum(size / BODY_CELLS, BODY_CELL_LIMIT) * body
        finest = np.where(body, np.minimum(cell, BODY_CELL_ANGLE * distance), np.inf)
        rays = np.ceil(AIMED_PER_CELL * self._slots["area"] / finest[owner] ** 2)
        affordable = np.bincount(owner, rays, len(body)) <= MAX_AIMED_RAYS
        return near, cell, np.where(affordable[owner], rays, 0).astype(int)


def _grown(records: Records, length: int) -> Records:
    missing = length - len(records)
    return np.append(records, np.zeros(missing, records.dtype)) if missing > 0 else records


def _poses_of(states: Sequence[State]) -> Floats:
    """Return the states as poses, (states, 6, 3)."""
    poses = np.empty((len(states), 6, 3))
    if states:
        poses[:, :3] = np.array([state.rotation for state in states]).swapaxes(1, 2)
        poses[:, 3:] = [(s.position, s.velocity, s.angular_velocity) for s in states]
    return poses


def _wheel_poses(bodies: Floats, wheels: Floats, progress_of_wheels: Sequence[Progress]) -> Floats:
    """Return the poses of many wheels at once, given the poses of their vehicles."""
    distance, speed, curvature = np.array(
        [(p.distance, p.speed, p.curvature) for p in progress_of_wheels]
    ).T
    x, y, radius, lead = wheels.T
    hub, rotation, spin = roll(x, y, radius, lead, distance, speed, curvature)
    own = np.zeros_like(bodies)
    own[:, :3], own[:, 3], own[:, 5] = rotation.T, hub.T, spin.T
    poses = own @ bodies[:, :3]
    poses[:, 4] = np.cross(bodies[:, 5], poses[:, 3])
    poses[:, 3:] += bodies[:, 3:]
    return poses


def _transformed_vertices(vertices: Sequence[Floats], poses: Floats) -> Floats:
    """Transform each link's vertices by its pose, and concatenate them."""
    return stacked([own @ row[:3] + row[3] for own, row in zip(vertices, poses, strict=True)])


def _in_radar_frame(radar: State, poses: Floats) -> Floats:
    """Express poses relative to the radar.

    The radar's angular velocity is left out, as it changes the length of no path from its origin.
    """
    shift = np.zeros((6, 3))
    shift[3], shift[4] = radar.position, radar.velocity
    return ((poses - shift).reshape(-1, 3) @ radar.rotation).reshape(poses.shape)


def _radar_positions(poses: Floats) -> Floats:
    """Return the radar's position in the frame of each pose that `_in_radar_frame` gave."""
    return -np.einsum("oai,oi->oa", poses[:, :3], poses[:, 3])

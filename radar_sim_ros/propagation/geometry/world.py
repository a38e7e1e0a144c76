"""The persistent scene, which is built once and then only posed for each frame."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from weakref import WeakKeyDictionary

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.base.backend import ON_GPU, mi
from radar_sim_ros.propagation.device.kernels import padded, table, upload
from radar_sim_ros.propagation.geometry.caster import Caster, SceneCaster
from radar_sim_ros.propagation.geometry.clusters import Runs
from radar_sim_ros.propagation.geometry.cpu_trees import CpuTrees
from radar_sim_ros.propagation.geometry.device_scene import BODY_CELL_ANGLE, DeviceScene, LinkTable
from radar_sim_ros.propagation.geometry.extra_casters import CarrierCaster
from radar_sim_ros.propagation.geometry.gpu_trees import GpuTrees
from radar_sim_ros.propagation.geometry.inset import INSET
from radar_sim_ros.propagation.geometry.links import Links, ObjectGroup
from radar_sim_ros.propagation.geometry.mesh import PreparedMesh
from radar_sim_ros.propagation.geometry.planes import distinct_planes, move_to_radar, plane_rows
from radar_sim_ros.propagation.geometry.point_sets import PointSet
from radar_sim_ros.propagation.geometry.poses import in_radar_frame, poses_of, radar_positions
from radar_sim_ros.propagation.geometry.rotors import (
    Rotors,
    alike_mounts,
    keeps_its_shape,
    rotor_tip_speeds,
)
from radar_sim_ros.propagation.geometry.store import stacked
from radar_sim_ros.propagation.geometry.trees import (
    MovingTree,
    StaticTree,
    TreeBuilder,
    merged_faces,
    regions,
)
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State

TREES: type[TreeBuilder] = GpuTrees if ON_GPU else CpuTrees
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
    """The scene at one instant, in the frame of one radar. The next snapshot makes it invalid."""

    scene: DeviceScene
    caster: Caster
    face_spans: Ints
    """(slots, 2) each link's first face, and one past its last."""
    owners: Ints
    """(slots,) each link's object."""
    aimed_rays: Ints
    """(slots,) how many rays to aim at each link."""
    all_moving_aimed_at: bool
    faces_in_reach: Runs
    """The faces that may be within the radar's range. Endless planes are not among them."""
    has_surfaces: bool
    """Whether any face or endless plane is in range."""
    points: PointSet
    """The point scatterers of the objects in range."""
    radar: State
    """The radar's state in the world."""
    carriers: Sequence[int]
    rotors: Sequence[Rotors]
    without_rotors: Caster
    instant: Instant = Instant()


class World:
    """Static objects are built into BVH trees once. Movable ones are posed for each frame."""

    def __init__(
        self, models: Sequence[Model], states: Sequence[State], movable: Collection[int]
    ) -> None:
        self.movable = set(movable) | {i for i, m in enumerate(models) if m.animated}
        self._links, self._trees = Links(), TREES()
        self._spawned: dict[int, ObjectGroup] = {}
        self._moving: dict[Hashable, MovingTree] = defaultdict(self._trees.moving)
        self._rotor_trees: WeakKeyDictionary[PreparedMesh, StaticTree] = WeakKeyDictionary()
        self._constant = lru_cache(64)(partial(upload, dtype=mi.Float))
        count = len(self._links.add(0, models).slots)
        objects, slots = self._links.objects, self._links.slots[:count]
        objects["pose"] = poses_of(states)
        slots["pose"] = objects["pose"][slots["owner"]]
        slots["static"] = ~np.isin(slots["owner"], list(self.movable))
        self._static = list(map(self._static_tree, self._static_regions()))
        self._no_tree = self._static_tree(np.zeros(0, int))

    @property
    def materials(self) -> list[str | Material]:
        """The materials, in the order of the faces' indices. Spawning an object may append more."""
        return list(self._links.store.materials)

    @property
    def solid_materials(self) -> set[int]:
        return self._links.store.solid_materials

    def spawn(self, index: int, model: Model) -> None:
        """Add a movable object at an unused index. All other objects keep their rows."""
        self._spawned[index] = group = self._links.add(index, [model])
        self._links.slots["may_spin"][group.slots] = False
        self.movable.add(index)

    def despawn(self, index: int) -> None:
        """Remove a spawned object, and free its rows for later ones."""
        self._links.remove(self._spawned.pop(index))
        self.movable.remove(index)

    def _static_regions(self) -> list[Ints]:
        """Return the slots of the static links of each region."""
        links = self._links.slots
        if not len(slots := np.flatnonzero(links["static"] & self._links.has_faces())):
            return []
        poses, bounds = links["pose"][slots], self._links.objects["bounds"][links["owner"][slots]]
        middle = np.einsum("sa,sai->si", bounds.mean(axis=1), poses[:, :3]) + poses[:, 3]
        radius = np.linalg.norm(np.ptp(bounds, axis=1), axis=1, keepdims=True) / 2
        return [slots[own] for own in regions(np.stack([middle - radius, middle + radius], axis=1))]

    def _static_tree(self, slots: Ints) -> StaticTree:
        meshes, links = [self._links.meshes[slot] for slot in slots], self._links.slots[slots]
        pairs = zip(meshes, links["pose"], strict=True)
        vertices = stacked([mesh.cast_vertices @ pose[:3] + pose[3] for mesh, pose in pairs])
        faces, face_ids = merged_faces(meshes, slots, links["faces"][:, 0])
        return StaticTree.of(self._trees, vertices.reshape(-1, 3), faces, face_ids)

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
        roles, links = roles or Roles(), self._links
        carriers, visible = sorted(roles.carriers), sorted(self.movable.difference(roles.hidden))
        slots, bodies, has_faces = links.slots, links.objects["pose"], links.has_faces()
        owner, spans = slots["owner"], slots["faces"]
        bodies[visible] = poses_of([states[index] for index in visible])
        placed = in_radar_frame(radar, bodies)
        near, cell, aimed_rays = self._plan_rays(placed, max_range, [*roles.hidden, *carriers])
        present, points = near[owner] & has_faces, near[owner] & slots["has_points"]
        endless = slots["endless"] & _without(len(bodies), roles.hidden)[owner]
        carrying = has_faces & ~_without(len(bodies), carriers)[owner]
        needed = present | points | endless | carrying
        links.pose(np.flatnonzero(needed & ~slots["static"]), states, time)

        static = [tree for tree in self._static if tree.is_within(2 * max_range, radar.position)]
        clearance = FLOAT32_MARGIN * (max_range + max((tree.radius for tree in static), default=0))
        # A closed room is inset too, towards the rays within it.
        clearance = max(clearance, 2 * INSET)
        poses = in_radar_frame(radar, slots["pose"])
        first_cell, planes = np.zeros((len(poses), 2), np.uint32), []
        frames = {slot: links.links[slot].plane for slot in np.flatnonzero(endless).tolist()}
        for slot in distinct_planes(frames, poses, max_range, clearance):
            poses[slot], first_cell[slot] = move_to_radar(frames[slot], poses[slot])
            planes.append((plane_rows(frames[slot], poses[slot]), slot, spans[slot, 0]))
        link_table = LinkTable(
            table(padded(poses[:, :4]), mi.Float64),
            table(padded(poses[:, 4:]), mi.Float),
            table(owner, mi.UInt32),
            table(slots["first_vertex"], mi.UInt32),
            table(cell[owner] * ~slots["endless"], mi.Float),
            table(aimed_rays > 0, mi.Bool),
            table(slots["endless"], mi.Bool),
            table(first_cell, mi.UInt32),
        )
        store, scales = links.store, (self._constant(wavelength), self._constant(clearance))
        tables = store.faces, link_table, store.vertices, store.vertex_velocities
        scene = DeviceScene(*tables, *scales, has_terrain=store.has_terrain)

        own_casters = {}
        for number, index in enumerate(carriers):
            if len(own := np.flatnonzero(carrying & (owner == index))):
                tree = self._moving["carrier", number].pose(links.posed(own, poses), scene)
                own_casters[index] = SceneCaster.of([], [], radar, tree, clearance)

        def caster_of(name: str, own: Ints) -> Caster:
            tree = self._moving[name].pose(links.posed(own, poses), scene)
            caster: Caster = SceneCaster.of(
                planes, static or [self._no_tree], radar, tree, clearance
            )
            for index, carrier in own_casters.items():
                bounds = links.objects["bounds"][index]
                caster = CarrierCaster.of(caster, carrier, placed[index], bounds)
            return caster

        moving = np.flatnonzero(present & ~slots["static"])
        caster = without_rotors = caster_of("all", moving)
        if rotors := self._rotors(moving, radar, roles.mounts, clearance) if find_rotors else []:
            others = np.setdiff1d(moving, stacked([own.slots for own in rotors]))
            without_rotors = caster_of("without rotors", others)
        faces = links.clusters.within(max_range, radar_positions(poses), present)
        return Snapshot(
            scene=scene,
            caster=caster,
            face_spans=spans,
            owners=owner,
            aimed_rays=aimed_rays,
            all_moving_aimed_at=bool(aimed_rays[moving].all()),
            faces_in_reach=faces,
            has_surfaces=bool(len(faces.slot) or planes),
            points=links.points_of(np.flatnonzero(points)),
            radar=radar,
            carriers=carriers,
            rotors=rotors,
            without_rotors=without_rotors,
        )

    def _rotors(
        self, slots: Ints, radar: State, mounts: Mapping[int, State], clearance: float
    ) -> list[Rotors]:
        """Return the rotors among these posed links."""
        links = self._links.slots
        if not len(slots := slots[links["may_spin"][slots] & links["pose"][slots, 5].any(axis=1)]):
            return []
        poses, owner = links["pose"][slots], links["owner"][slots]
        mount_velocities = self._links.objects["pose"][owner, 4]
        for row, index in enumerate(owner.tolist()):
            if index in mounts:
                mount_velocities[row] = mounts[index].velocity
        tips = rotor_tip_speeds(poses, links["bounds"][slots], mount_velocities)
        for row in np.flatnonzero(tips).tolist():
            if keeps_its_shape(self._links.meshes[slots[row]], poses[row], mount_velocities[row]):
                tips[row] = 0
        rotors, found = np.flatnonzero(tips), []
        mounted_on = [mounts.get(index, index) for index in owner[rotors].tolist()]
        for members in alike_mounts(mounted_on, links["faces"][slots[rotors], 0].tolist()):
            own, one_mount = rotors[members.ravel()], slots[rotors[members[0]]]
            trees = (self._rotor_tree(self._links.meshes[slot]) for slot in one_mount)
            found.append(
                Rotors(
                    faces=[range(*span) for span in links["faces"][one_mount]],
                    casters=[SceneCaster.of([], [t], State(), None, clearance) for t in trees],
                    slots=slots[own],
                    poses=in_radar_frame(radar, poses[own]),
                    mount_velocities=(mount_velocities[own] - radar.velocity) @ radar.rotation,
                    tip_speed=float(tips[own].max()),
                )
            )
        return found

    def _rotor_tree(self, mesh: PreparedMesh) -> StaticTree:
        if mesh not in self._rotor_trees:
            faces = merged_faces([mesh], np.zeros(1, int), np.zeros(1, int))
            self._rotor_trees[mesh] = StaticTree.of(self._trees, mesh.cast_vertices, *faces)
        return self._rotor_trees[mesh]

    def _plan_rays(
        self, poses: Floats, max_range: float, hidden: Collection[int]
    ) -> tuple[Bools, Floats, Ints]:
        """Return which objects are in range, their `LinkTable.cell`, and each link's aimed rays."""
        low, high = self._links.objects["bounds"].swapaxes(0, 1)
        owner = self._links.slots["owner"]
        radar = radar_positions(poses)
        distance = np.linalg.norm(radar - np.clip(radar, low, high), axis=1)
        size = np.linalg.norm(high - low, axis=1)
        # Limbs and joints may move outside the bounding box at rest. An unused index has size zero.
        near = (distance - size / 5 < max_range) & (size > 0)
        near[list(hidden)] = False
        body = near & ~self._links.objects["scenery"] & (size < BODY_SIZE) & (distance > 0)
        cell = np.minimum(size / BODY_CELLS, BODY_CELL_LIMIT) * body
        finest = np.where(body, np.minimum(cell, BODY_CELL_ANGLE * distance), np.inf)
        rays = np.ceil(AIMED_PER_CELL * self._links.slots["area"] / finest[owner] ** 2)
        affordable = np.bincount(owner, rays, len(body)) <= MAX_AIMED_RAYS
        return near, cell, np.where(affordable[owner], rays, 0).astype(int)


def _without(count: int, indices: Collection[int]) -> Bools:
    """Return a mask of `count` objects that is true except at `indices`."""
    mask = np.ones(count, bool)
    mask[list(indices)] = False
    return mask

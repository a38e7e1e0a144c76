"""The persistent scene, which is built once and then only posed for each frame."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from weakref import WeakKeyDictionary

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import ON_GPU, mi
from radar_sim_ros.propagation.device.kernels import padded, table, upload
from radar_sim_ros.propagation.geometry.boxes import Boxes
from radar_sim_ros.propagation.geometry.caster import Caster, SceneCaster
from radar_sim_ros.propagation.geometry.clusters import Runs
from radar_sim_ros.propagation.geometry.cpu_trees import CpuTrees
from radar_sim_ros.propagation.geometry.device_scene import DeviceScene, LinkTable
from radar_sim_ros.propagation.geometry.extra_casters import CarrierCaster
from radar_sim_ros.propagation.geometry.gpu_trees import GpuTrees
from radar_sim_ros.propagation.geometry.inset import INSET
from radar_sim_ros.propagation.geometry.links import Links, ObjectGroup
from radar_sim_ros.propagation.geometry.mesh import PreparedMesh
from radar_sim_ros.propagation.geometry.planes import distinct_planes, move_to_radar, plane_rows
from radar_sim_ros.propagation.geometry.point_sets import PointSet
from radar_sim_ros.propagation.geometry.poses import in_radar_frame
from radar_sim_ros.propagation.geometry.ranging import Ranging
from radar_sim_ros.propagation.geometry.rotors import (
    Rotors,
    alike_mounts,
    keeps_its_shape,
    rotor_tip_speeds,
)
from radar_sim_ros.propagation.geometry.selection import Members, Selection
from radar_sim_ros.propagation.geometry.store import stacked
from radar_sim_ros.propagation.geometry.tables import KeptTables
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
from radar_sim_ros.scene.states import SPIN, VELOCITY, rows_of

TREES: type[TreeBuilder] = GpuTrees if ON_GPU else CpuTrees
KEPT_SELECTIONS = 16
"""Each radar needs its own."""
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
    mounts: Mapping[int, str] = field(default_factory=dict)
    poses: Mapping[str, State] = field(default_factory=dict)
    """For an object that is fixed to something else, the name of that; and its world state."""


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
    moving_unaimed: Ints
    """The object of each moving link at which no rays are aimed."""
    faces_in_reach: Runs
    """The faces that may be within the radar's range. Endless planes are not among them."""
    has_surfaces: bool
    """Whether any face or endless plane is in range."""
    points: PointSet
    """The point scatterers of the objects in range."""
    radar: State
    """The radar's state in the world."""
    carriers: tuple[mi.UInt32, ...]
    rotors: Sequence[Rotors]
    without_rotors: Caster
    object_poses: Floats
    """(objects, 4, 3) each one's axes and origin."""
    distances: Floats
    """(objects,) to each one's box at rest."""
    boxes: Boxes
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
        slots, self._links.bodies[:] = self._links.slots[:count], rows_of(states)
        self._links.poses[:count] = self._links.bodies[slots["owner"], :6]
        slots["static"] = ~np.isin(slots["owner"], list(self.movable))
        self._static = list(map(self._static_tree, self._static_regions()))
        self._no_tree = self._static_tree(np.zeros(0, int))
        self._kept = KeptTables()
        self._selections: dict[Hashable, Selection] = {}
        self._ranging: Ranging | None = None

    @property
    def materials(self) -> list[str | Material]:
        """The materials, in the order of the faces' indices. Spawning an object may append more."""
        return list(self._links.store.materials)

    @property
    def solid_materials(self) -> set[int]:
        return self._links.store.solid_materials

    def spawn(self, index: int, model: Model) -> None:
        """Add a movable object at an unused index. All other objects keep their rows."""
        self._ranging, self._selections = None, {}
        self._spawned[index] = group = self._links.add(index, [model])
        self._links.slots["may_spin"][group.slots] = False
        self.movable.add(index)

    def despawn(self, index: int) -> None:
        """Remove a spawned object, and free its rows for later ones."""
        self._ranging, self._selections = None, {}
        self._links.remove(self._spawned.pop(index))
        self.movable.remove(index)

    def _static_regions(self) -> list[Ints]:
        """Return the slots of the static links of each region."""
        links = self._links.slots
        if not len(slots := np.flatnonzero(links["static"] & self._links.has_faces())):
            return []
        poses, owners = self._links.poses[slots], links["owner"][slots]
        bounds = self._links.objects["bounds"][owners]
        middle = np.einsum("sa,sai->si", bounds.mean(axis=1), poses[:, :3]) + poses[:, 3]
        radius = np.linalg.norm(np.ptp(bounds, axis=1), axis=1, keepdims=True) / 2
        return [slots[own] for own in regions(np.stack([middle - radius, middle + radius], axis=1))]

    def _static_tree(self, slots: Ints) -> StaticTree:
        meshes, links = [self._links.meshes[slot] for slot in slots], self._links.slots[slots]
        pairs = zip(meshes, self._links.poses[slots], strict=True)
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
        duration: float = 0.0,
    ) -> Snapshot:
        """Pose the movable objects, except those that are hidden or beyond `max_range`.

        Rotors are found if the snapshot is to serve chirps over a `duration`, in seconds.
        """
        roles, links = roles or Roles(), self._links
        self._ranging = ranging = self._ranging or Ranging.of(links, self.movable)
        hidden, carriers = frozenset(roles.hidden), sorted(roles.carriers)
        ranging.update(rows_of(states), radar, max_range, [*hidden, *carriers])
        key, spans = (ranging.kinds.tobytes(), hidden, *carriers), ranging.face_spans
        if not (chosen := self._selections.pop(key, None)):
            chosen = Selection(links, ranging.near, ranging.cells, hidden, carriers, self._kept)
        self._selections[key] = chosen
        if len(self._selections) > KEPT_SELECTIONS:
            del self._selections[next(iter(self._selections))]
        chosen.pose(states, time)

        static = [tree for tree in self._static if tree.is_within(2 * max_range, radar.position)]
        clearance = FLOAT32_MARGIN * (max_range + max((tree.radius for tree in static), default=0))
        # A closed room is inset too, towards the rays within it.
        clearance = max(clearance, 2 * INSET)
        poses = in_radar_frame(radar, links.poses)
        first_cell, planes = np.zeros((len(poses), 2), np.uint32), []
        frames = chosen.planes
        for slot in distinct_planes(frames, poses, max_range, clearance):
            poses[slot], first_cell[slot] = move_to_radar(frames[slot], poses[slot])
            planes.append((plane_rows(frames[slot], poses[slot]), slot, spans[slot, 0]))
        rows, aimed_at = padded(poses), ranging.aimed_rays > 0
        link_table = LinkTable(
            pose=table(rows[:, :4], mi.Float64),
            twist=table(rows[:, 4:], mi.Float),
            aimed_at=self._kept("aimed_at", aimed_at, mi.Bool),
            first_cell=self._kept("first_cell", first_cell, mi.UInt32),
            **chosen.columns,
        )
        store, scales = links.store, (self._constant(wavelength), self._constant(clearance))
        tables = store.faces, link_table, store.vertices, store.vertex_velocities
        scene = DeviceScene(*tables, *scales, has_terrain=store.has_terrain)

        own_casters = {}
        for number, (index, own) in enumerate(chosen.carriers.items()):
            tree = self._moving["carrier", number].pose(own.posed(poses), scene)
            own_casters[index] = SceneCaster.of([], [], radar, tree, clearance)

        def caster_of(name: str, own: Members) -> Caster:
            tree = self._moving[name].pose(own.posed(poses), scene)
            caster: Caster = SceneCaster.of(
                planes, static or [self._no_tree], radar, tree, clearance
            )
            for index, carrier in own_casters.items():
                bounds = links.objects["bounds"][index]
                caster = CarrierCaster.of(caster, carrier, ranging.poses[index], bounds)
            return caster

        caster = without_rotors = caster_of("all", chosen.moving)
        least = wavelength / duration**2 if duration else None
        if rotors := self._rotors(chosen.may_spin, radar, roles, clearance, least) if least else []:
            others = np.setdiff1d(chosen.moving.slots, stacked([own.slots for own in rotors]))
            without_rotors = caster_of("without rotors", Members(links, others))
        faces, moving = links.clusters.within(max_range, poses, chosen.present), chosen.moving.slots
        return Snapshot(
            scene=scene,
            caster=caster,
            face_spans=spans,
            owners=ranging.owners,
            aimed_rays=ranging.aimed_rays,
            moving_unaimed=ranging.owners[moving[~aimed_at[moving]]],
            faces_in_reach=faces,
            has_surfaces=bool(len(faces.rows) or planes),
            points=chosen.points,
            radar=radar,
            carriers=tuple(self._constant(index, dtype=mi.UInt32) for index in carriers),
            rotors=rotors,
            without_rotors=without_rotors,
            object_poses=ranging.poses,
            distances=ranging.distances,
            boxes=ranging.boxes,
        )

    def _rotors(
        self, slots: Ints, radar: State, roles: Roles, clearance: float, least: float
    ) -> list[Rotors]:
        """Return the rotors among these posed links. `least` is as for `rotor_tip_speeds`."""
        if not (len(slots) and len(slots := slots[self._links.poses[slots, SPIN].any(axis=1)])):
            return []
        links, mounts = self._links.slots, roles.mounts
        poses, owner = self._links.poses[slots], links["owner"][slots]
        mount_velocities = self._links.bodies[owner, VELOCITY]
        for row, index in enumerate(owner.tolist()):
            if index in mounts:
                mount_velocities[row] = roles.poses[mounts[index]].velocity
        tips = rotor_tip_speeds(poses, links["bounds"][slots], mount_velocities, least)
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

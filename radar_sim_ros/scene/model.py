"""An object's geometry in its own frame: rigid, jointed or deformable."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.states import SPIN, TRAVEL, VELOCITY, rows_of

CLASSES = (
    "unknown",
    "scenery",
    "car",
    "van",
    "truck",
    "bus",
    "motorcycle",
    "cyclist",
    "pedestrian",
    "barrier",
    "pole",
    "sign",
    "vegetation",
    "reflector",
    "drone",
    "parked_bicycle",
)
"""Object classes. Recordings store a class as its index here, so add new ones only at the end."""
ROAD_USERS = ("car", "van", "truck", "bus", "motorcycle", "cyclist", "pedestrian")

DIFFERENCE_STEP = 1e-4
"""The time step, in seconds, of the central difference that gives a deforming vertex's velocity."""
MAX_CURVATURE = 1.0
"""1/m. It keeps the curvature finite for a body that turns on the spot."""
CREEP_SPEED = 0.05
"""m/s. Below this speed the curvature fades to zero, so that noise does not steer a parked car."""


class HasTriangles(Protocol):
    @property
    def vertices(self) -> Floats: ...
    @property
    def triangles(self) -> Ints: ...


def join_triangles(meshes: Sequence[HasTriangles]) -> Ints:
    """Return the triangles of all `meshes`, as indices into their concatenated vertices."""
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    return np.concatenate([m.triangles + start for m, start in zip(meshes, starts, strict=True)])


@dataclass(frozen=True, eq=False)
class Surface:
    """A named triangle mesh of one material."""

    name: str
    material: str | Material
    """A built-in or scenario material's name, or one that a scene file defines itself."""
    vertices: Floats
    """(vertices, 3) m."""
    triangles: Ints
    """(triangles, 3) indices into `vertices`; surfaces are two-sided."""
    terrain: bool = False
    """Whether it is part of a smooth ground, such as a road, whose seams are not real edges."""


AspectTable = tuple[tuple[float, float], ...]
"""Rows of an aspect and a level in dB. The aspect is the azimuth of the radar, in degrees from 0 to
360, in the link's frame."""


@dataclass(frozen=True)
class PointScatterer:
    """A point that echoes with a given RCS, and casts no shadow."""

    rcs_dbsm: float
    axis: tuple[float, float, float] = (1.0, 0.0, 0.0)
    """The direction, in the link's frame, from which it has its full RCS."""
    beamwidth_deg: float | None = None
    """The full width at half power of its lobe about `axis`. None is the same from all sides."""
    aspects: AspectTable = ()
    """Levels that are added to `rcs_dbsm`."""
    swerling: int = 0
    stated: bool = False
    """Whether it is a scenario's target. Any other is a part of a body that `physical_optics`
    switches."""


@dataclass(frozen=True)
class Progress:
    """The time and motion that drive an object's animation, such as its wheels or its gait.

    For several objects at once, all but `time` are arrays.
    """

    time: Any
    """Simulation time, s."""
    distance: Any
    """Metres travelled along the object's x axis."""
    speed: Any
    """The rate of `distance`, m/s."""
    curvature: Any = 0.0
    """Yaw rate over `speed`, 1/m: positive with the wheels turned left, in reverse too."""

    @classmethod
    def of(cls, state: State, time: float) -> "Progress":
        return cls.of_rows(rows_of([state]), time).each()[0]

    @classmethod
    def of_rows(cls, rows: Floats, time: float) -> "Progress":
        """Return the progress of several objects, given the rows of their states."""
        speed, yaw_rate = (rows[:, VELOCITY : SPIN + 1] * rows[:, 0:3:2]).sum(axis=2).T
        curvature = yaw_rate * speed / np.maximum(speed * speed, CREEP_SPEED**2)
        bounded = np.minimum(np.maximum(curvature, -MAX_CURVATURE), MAX_CURVATURE)
        return cls(time, rows[:, TRAVEL, 0], speed, bounded)

    def at(self, which: Any) -> "Progress":
        """Choose among several objects."""
        return Progress(self.time, self.distance[which], self.speed[which], self.curvature[which])

    def each(self) -> list["Progress"]:
        """Separate several objects."""
        columns = self.distance.tolist(), self.speed.tolist(), self.curvature.tolist()
        return [Progress(self.time, *own) for own in zip(*columns, strict=True)]

    def advanced(self, seconds: Any) -> "Progress":
        distance = self.distance + self.speed * seconds
        return Progress(self.time + seconds, distance, self.speed, self.curvature)


@dataclass(frozen=True, eq=False)
class Articulated(State):
    """The state of an object whose links are moved by an external simulator."""

    moves: Mapping[str, State] = field(default_factory=dict)
    """Each link's motion from its rest pose, in the object's frame, by `Link.name`."""


@dataclass(frozen=True, eq=False)
class Link:
    """Surfaces that move together."""

    surfaces: tuple[Surface, ...]
    joint: Callable[[Progress], State] | None = None
    """The pose and twist of the link in the object's frame, as for a wheel."""
    deformation: Callable[[Progress], Floats] | None = None
    """Gives new positions for `vertices`, as for a walking body. The triangles stay the same."""
    name: str = ""
    """Set if an `Articulated` state can move the link."""
    endless: bool = False
    """Whether the link is one flat surface that represents an infinite plane."""
    scatterers: tuple[PointScatterer, ...] = ()
    """If there are any, the surfaces are not traced. Scatterer n is at triangle n's centroid."""

    @cached_property
    def vertices(self) -> Floats:
        """(vertices, 3) of all surfaces, concatenated, at rest in the link's frame."""
        return np.concatenate([surface.vertices for surface in self.surfaces], dtype=float)

    @cached_property
    def triangles(self) -> Ints:
        """(triangles, 3) of all surfaces, concatenated, as indices into `vertices`."""
        return join_triangles(self.surfaces)

    @cached_property
    def bounds(self) -> Floats:
        """(2, 3): the low and high corners of the bounding box of `vertices`."""
        return np.array([self.vertices.min(axis=0), self.vertices.max(axis=0)])

    @cached_property
    def plane(self) -> State:
        """For an `endless` link, a frame at its centre whose z axis is its normal."""
        a, b, c = self.vertices[self.triangles[0]]
        normal = np.cross(b - a, c - a)
        axes = np.column_stack([b - a, np.cross(normal, b - a), normal])
        return State(self.vertices.mean(axis=0), axes / np.linalg.norm(axes, axis=0))

    def state(self, body: State, progress: Progress) -> State:
        """Return the link's state, given the state `body` of its object."""
        if isinstance(body, Articulated) and self.name in body.moves:
            return body @ body.moves[self.name]
        return body @ self.joint(progress) if self.joint else body

    def shape(self, progress: Progress) -> Floats:
        """Return the (vertices, 3) positions in the link's frame."""
        return self.deformation(progress) if self.deformation else self.vertices

    def shape_velocity(self, progress: Progress) -> Floats:
        """Return the (vertices, 3) velocities of the deformation, in m/s in the link's frame."""
        later, earlier = progress.advanced(DIFFERENCE_STEP), progress.advanced(-DIFFERENCE_STEP)
        return (self.shape(later) - self.shape(earlier)) / (2 * DIFFERENCE_STEP)

    def shapes(self, progress: Progress) -> Floats:
        """Return each `shape` of several objects, (objects, vertices, 3)."""
        return np.array([self.shape(own) for own in progress.each()])

    def shapes_and_velocities(self, progress: Progress) -> tuple[Floats, Floats]:
        velocities = np.array([self.shape_velocity(own) for own in progress.each()])
        return self.shapes(progress), velocities


@dataclass(frozen=True, eq=False)
class ArrayLink(Link):
    """A link whose `deformation` also takes arrays, and then gives (..., vertices, 3).

    No object's shape may depend on the others that it is posed with.
    """

    def shapes(self, progress: Progress) -> Floats:
        return self.shape(progress)

    def shapes_and_velocities(self, progress: Progress) -> tuple[Floats, Floats]:
        steps = np.array([[-DIFFERENCE_STEP], [0], [DIFFERENCE_STEP]])
        earlier, now, later = self.shape(progress.advanced(steps))
        return now, (later - earlier) / (2 * DIFFERENCE_STEP)


@dataclass(frozen=True, eq=False)
class Model:
    """One object's geometry, in the frame that the object's pose refers to."""

    links: tuple[Link, ...]
    category: str = "unknown"
    """One of `CLASSES`."""

    @property
    def animated(self) -> bool:
        return any(link.joint or link.deformation for link in self.links)

    @cached_property
    def endless(self) -> bool:
        """Whether the model is only an infinite plane, in which case its `bounds` are nominal."""
        return len(self.links) == 1 and self.links[0].endless

    @cached_property
    def triangle_count(self) -> int:
        return sum(len(surface.triangles) for link in self.links for surface in link.surfaces)

    def posed(self, body: State, time: float) -> list[Floats]:
        """Return each link's vertices in the frame that `body` is given in."""
        progress = Progress.of(body, time)
        return [link.state(body, progress).to_parent(link.shape(progress)) for link in self.links]

    @cached_property
    def bounds(self) -> Floats:
        """(2, 3): the low and high corners of the model's bounding box at rest."""
        vertices = np.concatenate(self.posed(State(), 0.0))
        return np.array([vertices.min(axis=0), vertices.max(axis=0)])

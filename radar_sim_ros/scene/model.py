"""An object's geometry in its own frame: rigid, jointed or deformable."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from radar_sim_ros.arrays import Floats, Ints
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.motion import State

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
)
"""Object classes. A class's number is its place here and is stored in recordings: only append."""
ROAD_USERS = ("car", "van", "truck", "bus", "motorcycle", "cyclist", "pedestrian")

DIFFERENCE_STEP = 1e-4
"""Seconds each way, for the central difference that gives a deforming vertex its velocity."""
SHARPEST_CURVE = 1.0
"""1/m. A body that turns on the spot still has a curvature that wheels can be set to."""
CREEP = 0.05
"""Below this many m/s curvature fades to nothing, or noise would swing a standing car's wheels."""


class Mesh(Protocol):
    @property
    def vertices(self) -> Floats: ...
    @property
    def triangles(self) -> Ints: ...


def join_triangles(meshes: Sequence[Mesh]) -> Ints:
    """The triangles of all `meshes`, indexing their vertices laid end to end."""
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    return np.concatenate([m.triangles + start for m, start in zip(meshes, starts, strict=True)])


@dataclass(frozen=True, eq=False)
class Surface:
    """A named part of one material."""

    name: str
    material: str | Material
    """A built-in or scenario material's name, or one that a scene file defines itself."""
    vertices: Floats
    """(vertices, 3) m."""
    triangles: Ints
    """(triangles, 3) indices into `vertices`; surfaces are two-sided."""


@dataclass(frozen=True)
class Progress:
    """What drives an object's own animation."""

    time: float
    """Simulation time, s."""
    distance: float
    """Metres travelled along the object's x axis."""
    speed: float
    """The rate of `distance`, m/s."""
    curvature: float = 0.0
    """Yaw rate over `speed`, 1/m: positive with the wheels turned left, in reverse too."""

    @classmethod
    def of(cls, state: State, time: float) -> "Progress":
        speed = float(state.velocity @ state.rotation[:, 0])
        yaw_rate = float(state.angular_velocity @ state.rotation[:, 2])
        curvature = yaw_rate * speed / max(speed**2, CREEP**2)
        bounded = min(max(curvature, -SHARPEST_CURVE), SHARPEST_CURVE)
        return cls(time, float(state.travel[0]), speed, bounded)

    def advanced(self, seconds: float) -> "Progress":
        return replace(
            self, time=self.time + seconds, distance=self.distance + self.speed * seconds
        )


@dataclass(frozen=True, eq=False)
class Articulated(State):
    """The state of an object whose links a simulator moves."""

    moves: Mapping[str, State] = field(default_factory=dict)
    """By `Link.name`, the motion from rest, in the object's frame."""


@dataclass(frozen=True, eq=False)
class Link:
    """Surfaces that move together."""

    surfaces: tuple[Surface, ...]
    joint: Callable[[Progress], State] | None = None
    """The pose and twist of the link in the object's frame, as for a wheel."""
    deformation: Callable[[Progress], Floats] | None = None
    """New places for `vertices`, with the same triangles, as for a walking body."""
    name: str = ""
    """If an `Articulated` state can move it."""
    endless: bool = False
    """Whether it is one flat surface that stands for the whole plane in which it lies."""

    @cached_property
    def vertices(self) -> Floats:
        """(vertices, 3) of all the surfaces in turn, at rest in the link's frame."""
        return np.concatenate([surface.vertices for surface in self.surfaces], dtype=float)

    @cached_property
    def triangles(self) -> Ints:
        """(triangles, 3) of all the surfaces in turn, indexing `vertices`."""
        return join_triangles(self.surfaces)

    @cached_property
    def plane(self) -> State:
        """For an `endless` link, a frame in its middle whose z axis is its normal."""
        a, b, c = self.vertices[self.triangles[0]]
        normal = np.cross(b - a, c - a)
        axes = np.column_stack([b - a, np.cross(normal, b - a), normal])
        return State(self.vertices.mean(axis=0), axes / np.linalg.norm(axes, axis=0))

    def state(self, body: State, progress: Progress) -> State:
        """The link's state, given its object's."""
        if isinstance(body, Articulated) and self.name in body.moves:
            return body @ body.moves[self.name]
        return body @ self.joint(progress) if self.joint else body

    def shape(self, progress: Progress) -> Floats:
        """(vertices, 3) in the link's frame."""
        return self.deformation(progress) if self.deformation else self.vertices

    def shape_velocity(self, progress: Progress) -> Floats:
        """(vertices, 3) m/s in the link's frame."""
        later, earlier = progress.advanced(DIFFERENCE_STEP), progress.advanced(-DIFFERENCE_STEP)
        return (self.shape(later) - self.shape(earlier)) / (2 * DIFFERENCE_STEP)


@dataclass(frozen=True, eq=False)
class Model:
    """One object's geometry, about the origin that its pose refers to."""

    links: tuple[Link, ...]
    category: str = "unknown"
    """One of `CLASSES`."""

    @property
    def animated(self) -> bool:
        return any(link.joint or link.deformation for link in self.links)

    @cached_property
    def endless(self) -> bool:
        """Whether it is a plane with no edge and nothing else, so that its `bounds` are nominal."""
        return len(self.links) == 1 and self.links[0].endless

    @cached_property
    def triangle_count(self) -> int:
        return sum(len(surface.triangles) for link in self.links for surface in link.surfaces)

    def posed(self, body: State, time: float) -> list[Floats]:
        """Each link's vertices in the frame that `body` is given in."""
        progress = Progress.of(body, time)
        return [link.state(body, progress).to_parent(link.shape(progress)) for link in self.links]

    @cached_property
    def bounds(self) -> Floats:
        """(2, 3): the low and high corners of the box round the model at rest."""
        vertices = np.concatenate(self.posed(State(), 0.0))
        return np.array([vertices.min(axis=0), vertices.max(axis=0)])

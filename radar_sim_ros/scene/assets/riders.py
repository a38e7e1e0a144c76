"""Two-wheelers and their riders, built at their default size and then stretched to the box."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.assets.centres import Centre, centres_link
from radar_sim_ros.scene.assets.figure import LOWER_BODY, UPPER_BODY, BodyPart, HumanMesh
from radar_sim_ros.scene.assets.skeleton import BodyJoint, SidePose, pose_side
from radar_sim_ros.scene.assets.solids import Solid, cuboid, joined, loft, rings_about_z, rod
from radar_sim_ros.scene.assets.wheels import Rolling, spoked_wheel, wheel_rotation
from radar_sim_ros.scene.model import Link, Progress, Surface

CYCLIST_SIZE = (1.8, 0.6, 1.75)
BICYCLE_SIZE = (1.8, 0.6, 1.05)
MOTORCYCLE_SIZE = (2.1, 0.8, 1.62)

GEAR_RATIO = 2.1
"""Wheel revolutions per crank revolution. It gives a cadence of 67 rpm at 5 m/s."""
CRANK_LENGTH = 0.17
BOTTOM_BRACKET = -0.12 + 0.28j
"""The position of the cranks' axle. Points in the side view are x + jz, as in `skeleton`."""
PEDAL_TO_TOE = 0.07 + 0.015j
ELBOW_TO_GRIP = -0.33j

CYCLIST_CENTRES = (
    (Centre(-14.0, 0, 110), (0.46, 0, 0.9)),  # The headset and lamp.
    (Centre(-11.5, 180, 140), (-0.5, 0, 0.95)),  # The saddle and the rider's lower back.
    (Centre(-12.0, 90, 45), (0.05, 0.2, 0.7)),  # The frame and the rider's flank.
    (Centre(-12.0, -90, 45), (0.05, -0.2, 0.7)),
)
MOTORCYCLE_CENTRES = (
    (Centre(0.0, 0, 70), (0.83, 0, 0.86)),  # The headlamp.
    (Centre(0.0, 180, 70), (-1.03, 0, 0.75)),  # The number plate and tail lamp.
    (Centre(3.0, 90, 70), (0.28, 0.24, 0.45)),  # The engine.
    (Centre(3.0, -90, 70), (0.28, -0.24, 0.45)),
)


@dataclass(frozen=True)
class SizeMapping:
    """Stretches a two-wheeler from its default size to `size`, piecewise linearly, so that the
    wheels stay round and the frame's axles still meet their hubs."""

    default_size: Vector
    default_radius: float
    size: Floats

    @property
    def radius(self) -> float:
        return self.default_radius * float(min((self.size / self.default_size)[[0, 2]]))

    @property
    def axle(self) -> float:
        return float(self.size[0]) / 2 - self.radius

    def __call__(self, vertices: Floats) -> Floats:
        x, y, z = vertices.T
        length, width, height = self.default_size
        knots = [0, length / 2 - self.default_radius, length / 2]
        along = np.sign(x) * np.interp(np.abs(x), knots, [0, self.axle, self.size[0] / 2])
        up = np.interp(z, [0, self.default_radius, height], [0, self.radius, self.size[2]])
        return np.column_stack([along, y * self.size[1] / width, up])

    def link(self, surfaces: Sequence[Surface]) -> Link:
        return Link(tuple(replace(s, vertices=self(s.vertices)) for s in surfaces))

    def centres(self, placed: Sequence[tuple[Centre, Vector]]) -> Link:
        centres, positions = zip(*placed, strict=True)
        return centres_link(centres, self(np.array(positions)), self.size / self.default_size)

    def wheels(self, width: float, spokes: int) -> tuple[Link, Link]:
        wheel = spoked_wheel(self.radius, width * self.size[1] / self.default_size[1], spokes)
        rear, front = (Rolling(x, 0, self.radius, x + self.axle) for x in (-self.axle, self.axle))
        return Link(wheel, rear), Link(wheel, front)


def _bicycle_frame(handlebar: Solid, saddle: complex) -> Solid:
    rear, front = -0.56 + 0.34j, 0.56 + 0.34j
    seat, head, stem = -0.29 + 0.8j, 0.39 + 0.84j, 0.36 + 1.04j
    tubes = [(BOTTOM_BRACKET, saddle), (BOTTOM_BRACKET, head), (seat, head), (head, stem)]
    stays = [(rear, BOTTOM_BRACKET), (rear, seat), (front, head)]
    return joined(
        [
            handlebar,
            *(rod(_xyz(a), _xyz(b), 0.02) for a, b in tubes),
            *(rod(_xyz(a, y), _xyz(b, y), 0.012, 3) for a, b in stays for y in (-0.04, 0.04)),
        ]
    )


def bicycle(size: Floats) -> tuple[Link, ...]:
    """Return a bicycle with no rider."""
    fit = SizeMapping(BICYCLE_SIZE, 0.34, size)
    handlebar = cuboid((0.03, 0.6, 0.03)).placed(offset=(0.36, 0, 1.035))
    frame = _bicycle_frame(handlebar, saddle=-0.34 + 0.92j)
    saddle = cuboid((0.26, 0.15, 0.05)).placed(offset=(-0.34, 0, 0.94))
    return (
        fit.link([frame.surface("frame", "metal_parts"), saddle.surface("saddle", "rubber")]),
        *fit.wheels(width=0.04, spokes=8),
        fit.centres(CYCLIST_CENTRES),
    )


def cyclist(size: Floats) -> tuple[Link, ...]:
    fit = SizeMapping(CYCLIST_SIZE, 0.34, size)
    hip = -0.34 + 1.02j
    upper, lower = (
        [part._replace(material="cyclist_body") for part in parts]
        for parts in (UPPER_BODY, LOWER_BODY)
    )
    rider, handlebar = _rider(upper, CYCLIST_SIZE, hip, stoop=0.55, arm_swing=0.62, elbow_bend=0.4)
    frame = _bicycle_frame(handlebar, saddle=hip - 0.1j)

    legs = HumanMesh(lower)
    arm = joined(
        [
            rod((0, 0.05, 0), (CRANK_LENGTH, 0.05, 0), 0.014, 4),
            cuboid((0.05, 0.09, 0.025)).placed(offset=(CRANK_LENGTH, 0.1, 0)),
        ]
    )
    cranks = joined([arm, arm.placed((-1, -1, 1))])

    def pedalling(progress: Progress) -> Floats:
        angle = progress.distance / (GEAR_RATIO * fit.radius)
        crank = CRANK_LENGTH * complex(math.cos(angle), -math.sin(angle))
        left, right = (pose_side(hip, BOTTOM_BRACKET + PEDAL_TO_TOE + c) for c in (crank, -crank))
        pedals = cranks.vertices @ wheel_rotation(angle).T + _xyz(BOTTOM_BRACKET)
        return fit(np.concatenate([legs.posed(left, right), pedals]))

    leg_vertices, pedals = np.split(pedalling(Progress(0, 0, 0)), [-len(cranks.vertices)])
    moving = (
        *legs.surfaces(leg_vertices),
        Surface("pedals", "cyclist_body", pedals, cranks.triangles),
    )
    return (
        fit.link([frame.surface("frame", "cyclist_body"), *rider]),
        Link(moving, deformation=pedalling),
        *fit.wheels(width=0.04, spokes=8),
        fit.centres(CYCLIST_CENTRES),
    )


def motorcycle(size: Floats) -> tuple[Link, ...]:
    fit = SizeMapping(MOTORCYCLE_SIZE, 0.31, size)
    hip, rear, front = -0.25 + 0.89j, -0.74 + 0.31j, 0.74 + 0.31j
    rider, handlebar = _rider(
        UPPER_BODY, MOTORCYCLE_SIZE, hip, stoop=0.5, arm_swing=0.5, elbow_bend=0.75
    )
    body = _hull(
        (-0.98, 0.86, 0.08, 0.06),
        (-0.6, 0.79, 0.16, 0.11),
        (-0.15, 0.68, 0.15, 0.13),
        (0.15, 0.79, 0.19, 0.2),
        (0.5, 0.86, 0.22, 0.2),
        (0.76, 0.86, 0.13, 0.12),
    )
    engine = _hull((-0.35, 0.4, 0.12, 0.15), (0, 0.4, 0.2, 0.24), (0.36, 0.46, 0.19, 0.22))
    exhaust = rod((-0.2, -0.17, 0.26), (-0.92, -0.22, 0.48), 0.055, 7)
    struts = [(front, 0.43 + 1.05j), (rear, -0.25 + 0.38j)]
    forks = [rod(_xyz(a, y), _xyz(b, y), 0.028) for a, b in struts for y in (-0.11, 0.11)]

    legs, astride = HumanMesh(LOWER_BODY), pose_side(hip, -0.04 + 0.3j, heel_rise=0.2)
    vertices = legs.posed(astride, astride)
    vertices[:, 1] += np.sign(vertices[:, 1]) * np.interp(
        vertices[:, 2], [0.75, 0.95], [0.15, 0.02]
    )
    machine = (
        body.surface("body", "car_paint"),
        joined([engine, exhaust]).surface("engine", "metal_parts"),
        joined([handlebar, *forks]).surface("frame", "metal_parts"),
    )
    wheels = fit.wheels(width=0.13, spokes=5)
    return (
        fit.link([*machine, *rider, *legs.surfaces(vertices)]),
        *wheels,
        fit.centres(MOTORCYCLE_CENTRES),
    )


def _rider(
    parts: Sequence[BodyPart], size: Vector, hip: complex, **angles: float
) -> tuple[tuple[Surface, ...], Solid]:
    """Return the upper body, as tall as the box, and a handlebar as wide as the box."""
    figure, side = HumanMesh(parts), pose_side(hip, **angles)
    vertices = figure.posed(side, side)
    vertices[:, 2] += size[2] - vertices[:, 2].max()
    grip = _grip(side)
    return figure.surfaces(vertices), rod(_xyz(grip, -size[1] / 2), _xyz(grip, size[1] / 2), 0.014)


def _grip(side: SidePose) -> complex:
    return side.positions[BodyJoint.FOREARM] + side.rotations[BodyJoint.FOREARM] * ELBOW_TO_GRIP


def _hull(*stations: tuple[float, float, float, float]) -> Solid:
    """Return a rounded body along x. Each station gives x, z, a half-width and a half-height."""
    x, z, half_width, half_height = np.array(stations).T[..., None]
    across, up, _ = rings_about_z([(1, 0)], 10)[0].T
    rings = np.stack(np.broadcast_arrays(x, half_width * across, z + half_height * up), axis=-1)
    return loft(rings, tips=rings[[0, -1]].mean(axis=1) + np.array([(-0.04, 0, 0), (0.04, 0, 0)]))


def _xyz(point: complex, y: float = 0.0) -> Vector:
    return point.real, y, point.imag

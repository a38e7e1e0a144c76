"""A quadcopter whose four rotors turn all the time."""

import math
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.assets.solids import Solid, joined, loft, rings_about_z, rod
from radar_sim_ros.scene.model import Link, Progress
from radar_sim_ros.scene.motion import State

SIZE = (0.49, 0.49, 0.19)
"""The box that holds the turning rotors."""
ROTOR_RADIUS = 0.12
TIP_SPEED = 70.0
"""m/s, at a hover. It gives 5,570 rpm at the default size."""
ROTORS = ((1, 1, 1.03), (-1, 1, -0.99), (-1, -1, 0.97), (1, -1, -1.01))
"""The signs of each rotor's x and y, and its share of the mean rate. Neighbours turn opposite ways,
and a flight controller never drives all four alike."""
BLADE = ((0.06, 0.1, 25), (0.35, 0.26, 22), (0.7, 0.19, 14), (1.0, 0.07, 9))
"""Sections from root to tip: the station and the chord in rotor radii, and the pitch in degrees."""
AEROFOIL = np.array([-0.3 + 0.1j, -1, -0.3 - 0.04j])
"""A blade's outline behind its leading edge, in chords, as forward + j up."""
LEADING_EDGE = np.array([0.05 - 0.006j, 0.05 + 0.006j])
"""In rotor radii. It is straight and blunt, so it flashes each time that it faces the radar."""


@dataclass(frozen=True)
class Spinning:
    """A rotor's joint: it turns about z at a constant rate."""

    hub: tuple[float, float, float]
    rate: float
    """rad/s."""
    start: float = 0.0
    """Its angle at time zero."""

    def __call__(self, progress: Progress) -> State:
        angle = self.start + self.rate * progress.time
        cos, sin = math.cos(angle), math.sin(angle)
        rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        return State(np.array(self.hub), rotation, angular_velocity=np.array([0, 0, self.rate]))


def quadcopter(size: Floats, rotor_rpm: float | None = None) -> tuple[Link, ...]:
    """Return a body and four rotors. Unless it is given, their rate follows from `TIP_SPEED`."""
    stretch = size / np.array(SIZE)
    radius = ROTOR_RADIUS * float(stretch[:2].min())
    rate = TIP_SPEED / radius if rotor_rpm is None else rotor_rpm * math.pi / 30
    reach = (size[:2] / 2 - radius) / stretch[:2]
    corners = [reach * (x, y) for x, y, _ in ROTORS]

    hull = [(0.04, 0.075), (0.068, 0.1), (0.072, 0.135), (0.045, 0.165)]
    body = loft(rings_about_z(hull, 12), tips=[(0, 0, 0.068), (0, 0, 0.172)]).placed((1.25, 1, 1))
    can = loft(rings_about_z([(0.014, 0.15), (0.015, 0.163), (0.012, 0.177)], 12))
    motors = joined([can.placed(offset=(*xy, 0)) for xy in corners])
    arms = [rod((*(0.35 * xy), 0.125), (*xy, 0.14), 0.012) for xy in corners]
    leg = rings_about_z([(0.004, 0), (0.006, 0.11)], 4)
    legs = [loft(leg + np.array([[(*(0.6 * xy), 0)], [(*(0.4 * xy), 0)]])) for xy in corners]
    airframe = (
        # A radar sees the battery, boards and camera, not the plastic shell around them.
        body.placed(stretch).surface("body", "metal_parts"),
        motors.placed(stretch).surface("motors", "metal_parts"),
        joined([*arms, *legs]).placed(stretch).surface("frame", "plastic"),
    )

    blades = {turn: _propeller(turn).placed(radius) for turn in (1, -1)}
    surfaces = {turn: (solid.surface("rotors", "plastic"),) for turn, solid in blades.items()}
    height = float(size[2] - blades[1].vertices[:, 2].max())
    rotors = []
    for xy, (_, _, share) in zip(corners, ROTORS, strict=True):
        # Two rotors start along x and two along y, so that at rest they fill the box.
        hub = xy[0] * stretch[0], xy[1] * stretch[1], height
        joint = Spinning(hub, rate * share, math.pi / 2 * (share < 0))
        rotors.append(Link(surfaces[1 if share > 0 else -1], joint))
    return Link(airframe), *rotors


def _propeller(turn: int) -> Solid:
    """Return two twisted blades of unit radius along x, for turning left (1) or right (-1)."""
    station, chord, pitch_deg = np.array(BLADE).T[..., None]
    behind = LEADING_EDGE.mean() + AEROFOIL * chord * np.exp(1j * np.radians(pitch_deg))
    section = np.hstack([np.tile(LEADING_EDGE, (len(BLADE), 1)), behind])
    blade = loft(np.stack(np.broadcast_arrays(station, turn * section.real, section.imag), -1))
    return joined([blade, blade.placed((-1, -1, 1))])

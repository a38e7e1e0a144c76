"""Road vehicles: a body shell lofted along a side profile, on wheels that roll and steer."""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats
from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.assets.solids import Solid, joined, loft
from radar_sim_ros.scene.assets.wheels import Rolling, disc_wheel
from radar_sim_ros.scene.model import Link

Span = tuple[float, float]

BUMPER_DEPTH = 0.06
"""How far a bumper stands out from the shell, in metres."""
SECTION_POINTS = 12
SIDE_WINDOW_STRIPS = (3, 7)
ROOF_STRIPS = (5,)
"""Strip k of the shell runs between points k and k + 1 of its sections."""


@dataclass(frozen=True)
class Vehicle:
    """A vehicle's shape at its default size, in metres from the ground under its centre."""

    size: Vector
    outline: tuple[Vector, ...]
    """From tail to nose: x, the height of the top, and the share of the full width."""
    floor: float
    belt: float
    """The height at which the windows begin."""
    roof_width: float
    """As a share of the full width."""
    windscreens: tuple[Span, ...]
    """The ranges of x over which the top of the shell is glass."""
    side_windows: tuple[Span, ...]
    axles: tuple[float, float]
    """The x of the rear axle and of the steered axle."""
    wheel_radius: float

    def links(self, size: Floats) -> tuple[Link, ...]:
        stretch = size / np.array(self.size)
        shell = loft(np.array([self._section(x) for x in self._stations()]))
        glass = self._is_glass(shell)
        ends = np.arange(len(glass)) >= len(glass) - 2 * SECTION_POINTS
        shell = shell.placed(stretch)
        bumpers = joined([self._bumper(-1), self._bumper(1)]).placed(stretch)
        body = (
            shell.surface("body", "car_paint", ~glass & ~ends),
            shell.surface("trim", "car_trim", ends),
            shell.surface("windows", "glass", glass),
            # A radar sees the crash beam and brackets, not the plastic over them.
            bumpers.surface("bumpers", "car_trim"),
        )
        radius = self.wheel_radius * min(stretch[0], stretch[2])
        wheel = disc_wheel(radius, width=0.125 * size[1])
        rear = self.axles[0]
        joints = [
            Rolling(x * stretch[0], side * 0.43 * size[1], radius, (x - rear) * stretch[0])
            for x in self.axles
            for side in (-1, 1)
        ]
        return Link(body), *(Link(wheel, joint) for joint in joints)

    def _arch(self, axle: float) -> Floats:
        """Return (2, points): x and z along a wheel arch, from sill to sill."""
        x = axle + self.wheel_radius * np.array([-1.25, -0.95, -0.4, 0.4, 0.95, 1.25])
        z = self.wheel_radius * np.array([0, 1.72, 2.15, 2.15, 1.72, 0])
        return np.array([x, np.maximum(z, self.floor + 0.06)])

    def _stations(self) -> list[float]:
        """Return the x of each cross-section: one at every bend, unless it would make slivers."""
        stations = {x for x, _, _ in self.outline}
        stations |= {x for span in (*self.windscreens, *self.side_windows) for x in span}
        arches = np.concatenate([self._arch(axle)[0] for axle in self.axles])
        return sorted(stations | {x for x in arches if min(abs(x - s) for s in stations) > 0.05})

    def _section(self, x: float) -> Floats:
        """Return (SECTION_POINTS, 3): up the left side from the floor, then down the right."""
        along, tops, widths = np.array(self.outline).T
        top = float(np.interp(x, along, tops))
        sill = max(float(np.interp(x, *self._arch(axle))) for axle in self.axles)
        belt, roof_edge = min(self.belt, top - 0.12), top - 0.05
        taper = np.interp(roof_edge, [self.belt, self.size[2]], [0.95, self.roof_width])
        # The doors are nearly vertical, so they give a specular echo. The corners slope inward.
        sill_width = 0.99 if self.axles[0] < x < self.axles[1] else 0.96
        y = np.array([0.6, 0.68, sill_width, 1.0, taper, 0.86 * taper])
        y *= np.interp(x, along, widths) * self.size[1] / 2
        left = np.column_stack([np.full(6, x), y, [self.floor, sill, sill, belt, roof_edge, top]])
        return np.concatenate([left, left[::-1] * (1, -1, 1)])

    def _is_glass(self, shell: Solid) -> Bools:
        """Return (triangles,): whether each triangle of the shell is glass."""
        x = shell.vertices[shell.triangles, 0].mean(axis=1)
        strip = np.arange(len(x)) // 2 % SECTION_POINTS
        glass = np.zeros(len(x), dtype=bool)
        for strips, spans in (
            (ROOF_STRIPS, self.windscreens),
            (SIDE_WINDOW_STRIPS, self.side_windows),
        ):
            for start, end in spans:
                glass |= np.isin(strip, strips) & (start < x) & (x < end)
        return glass

    def _bumper(self, end: int) -> Solid:
        """Return a curved bar across the front (`end` is 1) or the rear (-1)."""
        share = self.outline[-1 if end > 0 else 0][2]
        section = np.array([(-0.2, 0.03), (-0.015, 0.03), (0, 0.15), (-0.015, 0.27), (-0.2, 0.27)])
        bow = [(-1.12, 0.06), (-0.95, 0.015), (0, 0), (0.95, 0.015), (1.12, 0.06)]
        half_length, half_width = self.size[0] / 2, min(share, 0.88) * self.size[1] / 2
        rings = [
            [(end * (half_length - back + x), y * half_width, self.floor + z) for x, z in section]
            for y, back in bow
        ]
        return loft(np.array(rings))


CAR = Vehicle(
    size=(4.5, 1.8, 1.45),
    outline=(
        (-2.25 + BUMPER_DEPTH, 0.86, 0.8),
        (-2.05, 1.0, 0.93),
        (-1.66, 1.04, 1.0),
        (-0.96, 1.41, 1.0),
        (-0.3, 1.45, 1.0),
        (0.3, 1.41, 1.0),
        (1.0, 1.0, 1.0),
        (1.95, 0.86, 0.95),
        (2.25 - BUMPER_DEPTH, 0.68, 0.76),
    ),
    floor=0.2,
    belt=0.93,
    roof_width=0.72,
    windscreens=((-1.66, -0.96), (0.3, 1.0)),
    side_windows=((-1.23, -0.42), (-0.3, 0.85)),
    axles=(-1.36, 1.4),
    wheel_radius=0.32,
)
VAN = Vehicle(
    size=(5.2, 2.0, 2.2),
    outline=(
        (-2.6 + BUMPER_DEPTH, 2.1, 0.92),
        (-2.4, 2.2, 1.0),
        (0.6, 2.2, 1.0),
        (1.1, 2.05, 1.0),
        (1.8, 1.3, 1.0),
        (2.35, 1.1, 0.95),
        (2.6 - BUMPER_DEPTH, 0.85, 0.8),
    ),
    floor=0.25,
    belt=1.25,
    roof_width=0.84,
    windscreens=((1.1, 1.8),),
    side_windows=((0.45, 1.55),),
    axles=(-1.55, 1.68),
    wheel_radius=0.35,
)
TRUCK = Vehicle(
    size=(8.0, 2.5, 3.4),
    outline=(
        (-4.0 + BUMPER_DEPTH, 3.36, 0.95),
        (-3.8, 3.4, 1.0),
        (-1.0, 3.4, 1.0),
        (1.8, 3.4, 1.0),
        (1.9, 2.8, 0.92),
        (3.5, 2.7, 0.92),
        (3.85, 1.75, 0.92),
        (4.0 - BUMPER_DEPTH, 1.6, 0.86),
    ),
    floor=0.4,
    belt=1.75,
    roof_width=0.95,
    windscreens=((3.5, 3.85),),
    side_windows=((2.55, 3.5),),
    axles=(-2.2, 2.75),
    wheel_radius=0.48,
)
BUS = Vehicle(
    size=(12.0, 2.55, 3.1),
    outline=(
        (-6.0 + BUMPER_DEPTH, 2.95, 0.92),
        (-5.75, 3.1, 1.0),
        (5.4, 3.1, 1.0),
        (5.65, 2.85, 1.0),
        (5.85, 1.4, 0.97),
        (6.0 - BUMPER_DEPTH, 1.3, 0.9),
    ),
    floor=0.32,
    belt=1.35,
    roof_width=0.94,
    windscreens=((5.65, 5.85),),
    side_windows=tuple((x, x + 1.85) for x in (-5.3, -3.2, -1.1, 1.0, 3.1)),
    axles=(-2.6, 3.3),
    wheel_radius=0.48,
)

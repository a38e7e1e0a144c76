"""Road vehicles: a body shell lofted along a side profile, on wheels that roll and steer."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats
from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.assets.centres import Centre, centres_link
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

# The scattering centres of a car, each as it is at the front on the left.
CORNER = Centre(3.0, 45, 36)
LAMP = Centre(-1.0, 25, 22)
WHEEL = Centre(4.0, 90, 60)
"""The hub, the brake and the smooth part of the rim, which have the body's Doppler shift."""
ARCH = Centre(0.0, 52, 48)
"""The corner between a tyre and the wall of its arch."""
AXLE = Centre(-4.0, 0, 70)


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
    centre_gain_db: float = 0.0
    """How much stronger its scattering centres are than a car's."""

    def links(self, size: Floats) -> tuple[Link, ...]:
        stretch = size / np.array(self.size)
        shell = loft(np.array([self._section(x) for x in self._stations()]))
        glass = self._is_glass(shell)
        ends = np.arange(len(glass)) >= len(glass) - 2 * SECTION_POINTS
        shell = shell.placed(stretch)
        bumpers = joined([self._bumper(-1), self._bumper(1)]).placed(stretch)
        body = (
            shell.surface("body", "smooth_car_paint", ~glass & ~ends),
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
        return Link(body), *(Link(wheel, joint) for joint in joints), self._centres(stretch)

    def _centres(self, stretch: Floats) -> Link:
        """Return the scattering centres. They lie just off the shell, which shadows them."""
        half_length, flank, radius = self.size[0] / 2, 0.498 * self.size[1], self.wheel_radius
        centres, positions = [], []
        for end, side in product((-1, 1), repeat=2):
            _, top, share = self.outline[-1 if end > 0 else 0]
            tip, half_width = end * (half_length - 0.04), share * self.size[1] / 2
            for centre, x, y, z in (
                (CORNER, tip, min(1.12 * half_width + 0.02, flank), self.floor + 0.2),
                (LAMP, tip, 0.8 * half_width, min(top - 0.1, self.floor + 0.6)),
                (WHEEL, self.axles[end > 0], flank, radius),
                *((ARCH, axle - end * radius, flank, 1.3 * radius) for axle in self.axles),
                # Each axle is seen from both ends, under the floor or by way of the road.
                (AXLE, self.axles[side > 0], 0.1 * end, self.floor - 0.05),
            ):
                centres.append(centre.mirrored(end, side))
                positions.append((x, side * y, z))
        return centres_link(centres, stretch * positions, stretch, self.centre_gain_db)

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

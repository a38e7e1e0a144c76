"""The primary rays that light the scenery: a Fibonacci lattice over the field of view.

Where the lattice is denser than the radar can resolve, as on a near wall, only a half or a quarter
of its rays are cast. Probes at the corners of its tiles decide where.
"""

from collections.abc import Iterator

import numpy as np

from radar_sim_ros.base.backend import ON_GPU, dr, mi
from radar_sim_ros.propagation.device.kernels import Unchanging, struct, upload
from radar_sim_ros.propagation.fields import Antenna

GOLDEN = 2654435769
"""2^32 divided by the golden ratio. Integer overflow gives the fractional part of its multiples."""
ROOT_THREE = 3144134277
"""2^32 (sqrt 3 - 1). Beside those of 4 `GOLDEN`, its multiples cover the unit square evenly."""
STRIDES = 8, 144, 2584
"""Fibonacci numbers. Lattice points so many apart are close, which makes casting faster. They are
multiples of four, so those points are also cast or left out together."""
BATCH = 2**22 if ON_GPU else 2**19
"""The maximum number of lattice rays traced at once, which bounds the memory."""
RAYS_PER_TILE, MAX_TILES = 100, 4096


@struct
class PrimaryRays(Unchanging):
    direction: mi.Vector3f
    solid_angle: mi.Float
    roulette_sample: mi.Float
    """In [0, 1), for Russian roulette. The rays below any threshold are still spread evenly."""
    importance: mi.Float
    """The antenna's gain relative to its peak, or 1."""
    tile: mi.UInt32
    """The index of the first of its tile's `Probes`."""


@struct
class Probes(Unchanging):
    """Rays through the corners of the tiles."""

    direction: mi.Vector3f
    importance: mi.Float
    corners: mi.Vector3u
    """The other three corners of the tile that begins at each."""


class Lattice:
    """Rays spread evenly in azimuth and sin(elevation), so that all have the same solid angle."""

    def __init__(
        self, fov_deg: tuple[float, float], rays: int, antenna: Antenna | None = None
    ) -> None:
        azimuth, elevation = np.radians(fov_deg) / 2
        self._half_view, self._rays, self._antenna = (azimuth, np.sin(elevation)), rays, antenna
        tiles, aspect = min(rays / RAYS_PER_TILE, MAX_TILES), azimuth / np.sin(elevation)
        self._tiles = [int(np.sqrt(tiles * ratio)) + 1 for ratio in (aspect, 1 / aspect)]
        # Take the stride whose steps are shortest, in heights of the field of view.
        self._stride = min(STRIDES, key=lambda n: np.hypot(aspect / 5**0.5 / n, n / rays))
        edges = np.linspace(0, rays, -(-rays // BATCH) + 1).astype(int).tolist()
        *self._earlier, last = map(range, edges, edges[1:])
        self.last_batch = self._launch(last)
        """The only batch, unless there are more than `BATCH` rays."""

    def earlier_batches(self) -> Iterator[PrimaryRays]:
        """Yield the other batches. Each is a band of elevation, so batches share few cells."""
        return map(self._launch, self._earlier)

    def probes(self) -> Probes:
        columns, rows = self._tiles
        row, column = np.divmod(np.arange((columns + 1) * (rows + 1)), columns + 1)
        first, right, up = np.arange(len(row)), column < columns, (row < rows) * (columns + 1)
        corners = mi.Vector3u(*(upload(first + n, mi.UInt32) for n in (right, up, right + up)))
        place = (upload(own, mi.Float) for own in (column / columns, row / rows))
        probes = Probes(*self._towards(*place), corners)
        dr.eval(probes)
        return probes

    def _launch(self, batch: range) -> PrimaryRays:
        # Each run of lanes goes through the points in strides, beside the run before it. The points
        # that are left over come last.
        length, shift = len(batch) // self._stride, round(self._stride * GOLDEN / 2**32)
        numbers = batch.start, self._stride, shift, length, length * self._stride
        start, stride, shift, run, end = (upload(n, mi.UInt32) for n in numbers)
        run, stride = dr.maximum(run, 1), dr.maximum(stride, 1)  # x86-64 traps a division by zero.
        lane = dr.arange(mi.UInt32, len(batch))
        in_runs = lane % run * stride + lane // run * shift % stride
        step = start + dr.select(lane < end, in_runs, lane)

        across = fractional_part(step, GOLDEN)
        up = mi.Float(2 * step + 1) * upload(0.5 / self._rays, mi.Float)
        columns, rows = (upload(count, mi.Float) for count in self._tiles)
        row = dr.minimum(dr.floor(up * rows), rows - 1)
        tile = mi.UInt32(row * (columns + 1) + dr.floor(across * columns))
        # Every second point is below 1/2, and every fourth below 1/4. Each set is a lattice too.
        sample = (mi.Float(dr.brev(step) >> 30) + fractional_part(step >> 2, ROOT_THREE)) / 4
        solid_angle = upload(4 * np.prod(self._half_view) / self._rays, mi.Float)
        direction, importance = self._towards(across, up)
        launch = PrimaryRays(direction, solid_angle, sample, importance, tile)
        dr.eval(launch)
        return launch

    def _towards(self, across: mi.Float, up: mi.Float) -> tuple[mi.Vector3f, mi.Float]:
        """Return the direction and its importance at these fractions of the field of view."""
        azimuth, height = (upload(half, mi.Float) for half in self._half_view)
        (sine, cosine), z = dr.sincos((2 * across - 1) * azimuth), (2 * up - 1) * height
        horizontal = dr.safe_sqrt(1 - dr.square(z))
        direction = mi.Vector3f(horizontal * cosine, horizontal * sine, z)
        return direction, self._antenna.importance(direction) if self._antenna else mi.Float(1)


def fractional_part(step: mi.UInt32, ratio: int) -> mi.Float:
    """Return the fractional part of 1/2 + step * ratio / 2^32, to 22 bits."""
    return mi.Float((step * ratio + 2**31) >> 10) * 2.0**-22

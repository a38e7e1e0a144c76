"""How much longer each path is from an antenna element than from the radar's origin."""

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.propagation.paths import Interaction, Paths
from radar_sim_ros.synthesis.engine import Engine

Position = tuple[float, float, float]


class ElementPathOffsets:
    """Each element's extra path length.

    A synthetic array treats every wave as plane. An explicit array measures from each element to
    the point that the wave spreads from, as seen through any specular reflections between.
    """

    def __init__(self, paths: Paths, indices: Ints, explicit: bool, engine: Engine) -> None:
        """Results are for the paths at `indices`, in the engine's arrays."""
        self._put = put = engine.put
        ends = paths.departure, paths.arrival
        self._directions = [[put(axis.take(indices)) for axis in direction.T] for direction in ends]
        self._focal_lengths: list[Floats | None] = [None, None]
        mirrored = np.zeros(0, np.intp)
        if explicit:
            self._focal_lengths = [put(lengths.take(indices)) for lengths in _focal_lengths(paths)]
            mirrored = np.flatnonzero(~np.any(paths.scatters, axis=1).take(indices))
        self.mirrored = put(mirrored)
        """The purely specular paths, whose offset also has a term that couples tx and rx."""
        if len(mirrored):
            self._coupling = _coupling(paths[indices[mirrored]])

    def at(self, end: int, element: Position) -> Floats:
        """Return (paths,) extra metres for an element. `end` is 0 for tx and 1 for rx."""
        direction, distance = self._directions[end], self._focal_lengths[end]
        plane_offset = sum(
            (-c * direction[axis] for axis, c in enumerate(element) if c), 0 * direction[0]
        )
        if distance is None:
            return plane_offset
        change = sum(c * c for c in element) + 2 * distance * plane_offset
        return change / (np.sqrt(distance**2 + change) + distance)

    def between(self, tx: Position, rx: Position) -> Floats:
        """Return (mirrored,) metres: the term that couples `tx` and `rx`."""
        return self._put(self._coupling @ np.array(tx) @ np.array(rx))


def _focal_lengths(paths: Paths) -> tuple[Floats, Floats]:
    """Return each path's length to its first scatterer, and from its last; all of it if none."""
    length = (2 * paths.range).astype(np.float32)
    out, back = length.copy(), length.copy()
    travelled, previous = np.zeros_like(length), np.zeros_like(paths.departure)
    vertices = paths.points.swapaxes(0, 1), paths.kinds.T, paths.scatters.T
    for vertex, kind, scatters in zip(*vertices, strict=True):
        # A path goes straight through a slab, and where it crosses a grazed one is uncertain.
        point = np.where((kind == Interaction.TRANSMISSION)[:, None], previous, vertex)
        travelled += np.linalg.norm(point - previous, axis=1)
        np.copyto(back, length - travelled, where=scatters)
        np.minimum(out, travelled, out=out, where=scatters)
        previous = point
    return out, back


def _coupling(paths: Paths) -> Floats:
    """Return (paths, 3, 3) C for purely specular paths, whose length has a term rx . C tx.

    Such a path is a line from the transmitter's image, M tx + L arrival, to the receiver.
    """
    mirror = np.tile(np.eye(3), (len(paths), 1, 1))
    direction = paths.departure.astype(float)
    next_points = np.roll(paths.points, -1, axis=1).astype(float)
    next_points[:, -1] = 0
    for vertex in range(paths.kinds.shape[1]):
        reflects = paths.kinds[:, vertex] == Interaction.SPECULAR
        onward = next_points[reflects, vertex] - paths.points[reflects, vertex]
        onward /= np.linalg.norm(onward, axis=1, keepdims=True)
        normal = onward - direction[reflects]
        normal /= np.linalg.norm(normal, axis=1, keepdims=True)
        mirror[reflects] -= 2 * normal[:, :, None] * (normal[:, None] @ mirror[reflects])
        direction[reflects] = onward
    across = np.eye(3) - paths.arrival[:, :, None] * paths.arrival[:, None]
    return -across @ mirror / (2 * paths.range[:, None, None])

"""How much longer each path is from an antenna element than from the radar's origin."""

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.propagation.paths import Interaction, Paths
from radar_sim_ros.synthesis.engine import Engine

Place = tuple[float, float, float]


class ElementPathOffsets:
    """A synthetic array takes every wave as plane. An explicit one measures from each element to
    the point that the wave spreads from, as seen through any mirrors between."""

    def __init__(self, paths: Paths, members: Ints, explicit: bool, engine: Engine) -> None:
        """Results are for the `members` of `paths`, in the engine's arrays."""
        self._put = put = engine.put
        ends = paths.departure, paths.arrival
        self._ways = [[put(axis.take(members)) for axis in way.T] for way in ends]
        self._near: list[Floats | None] = [None, None]
        mirrored = np.zeros(0, np.intp)
        if explicit:
            self._near = [put(own.take(members)) for own in _focal_lengths(paths)]
            mirrored = np.flatnonzero(~np.any(paths.scatters, axis=1).take(members))
        self.mirrored = put(mirrored)
        """Those whose detours are more than the sum of those at their two ends."""
        if len(mirrored):
            self._coupling = _coupling(paths[members[mirrored]])

    def at(self, end: int, element: Place) -> Floats:
        """(paths,) m, at the transmitting end 0 or the receiving end 1."""
        way, distance = self._ways[end], self._near[end]
        further = sum((-c * way[axis] for axis, c in enumerate(element) if c), 0 * way[0])
        if distance is None:
            return further
        change = sum(c * c for c in element) + 2 * distance * further
        return change / (np.sqrt(distance**2 + change) + distance)

    def between(self, tx: Place, rx: Place) -> Floats:
        """(mirrored,) m: the rest."""
        return self._put(self._coupling @ np.array(tx) @ np.array(rx))


def _focal_lengths(paths: Paths) -> tuple[Floats, Floats]:
    """Along each path to its first scatterer, and from its last; its length if it has none."""
    whole = (2 * paths.range).astype(np.float32)
    out, back = whole.copy(), whole.copy()
    travelled, previous = np.zeros_like(whole), np.zeros_like(paths.departure)
    for point, scatters in zip(paths.points.swapaxes(0, 1), paths.scatters.T, strict=True):
        travelled += np.linalg.norm(point - previous, axis=1)
        np.copyto(back, whole - travelled, where=scatters)
        np.minimum(out, travelled, out=out, where=scatters)
        previous = point
    return out, back


def _coupling(paths: Paths) -> Floats:
    """(paths, 3, 3) C, for paths of mirrors alone, whose length also holds a term rx . C tx.

    Such a path is a line from the transmitter's image, M tx + L arrival, to the receiver.
    """
    mirror = np.tile(np.eye(3), (len(paths), 1, 1))
    way = paths.departure.astype(float)
    ahead = np.roll(paths.points, -1, axis=1).astype(float)
    ahead[:, -1] = 0
    for stop in range(paths.kinds.shape[1]):
        turns = paths.kinds[:, stop] == Interaction.SPECULAR
        onward = ahead[turns, stop] - paths.points[turns, stop]
        onward /= np.linalg.norm(onward, axis=1, keepdims=True)
        normal = onward - way[turns]
        normal /= np.linalg.norm(normal, axis=1, keepdims=True)
        mirror[turns] -= 2 * normal[:, :, None] * (normal[:, None] @ mirror[turns])
        way[turns] = onward
    across = np.eye(3) - paths.arrival[:, :, None] * paths.arrival[:, None]
    return -across @ mirror / (2 * paths.range[:, None, None])

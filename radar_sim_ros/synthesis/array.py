"""How each path's wavefront is curved across a large array."""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.propagation.paths import Interaction, Paths

MIN_FOCAL_LENGTH = 1e-6
"""Metres."""


@dataclass(frozen=True, eq=False)
class Wavefronts:
    """A wave spreads from a point, which is seen through any specular reflections between."""

    fields: Floats
    """(3, paths) float32: the last three fields of `Tones`."""
    couplings: Floats
    """(rows, 3, 3) float32. A purely specular path's length has a term rx . C tx. All other paths
    have the first row, which is zero."""

    @classmethod
    def of(cls, paths: Paths) -> "Wavefronts":
        fields = np.zeros((3, len(paths)), np.float32)
        fields[:2] = 1 / np.maximum(_focal_lengths(paths), MIN_FOCAL_LENGTH)
        mirrored = np.flatnonzero(~np.any(paths.scatters, axis=1))
        fields[2, mirrored] = 1 + np.arange(len(mirrored))
        couplings = np.zeros((1 + len(mirrored), 3, 3), np.float32)
        couplings[1:] = _coupling(paths[mirrored])
        return cls(fields, couplings)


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

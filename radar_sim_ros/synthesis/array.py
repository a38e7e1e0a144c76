"""How each path's wavefront is curved across a large array."""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.propagation.paths import VERTEX_FIELDS, WAVE_FIELDS, Interaction, Paths

MIN_FOCAL_LENGTH = 1e-6
"""Metres."""


@dataclass(frozen=True, eq=False)
class Wavefronts:
    """A wave spreads from a point, which is seen through any specular reflections between."""

    fields: list[Floats]
    """The last three fields of `Tones`, on the device."""
    couplings: Floats
    """(rows, 3, 3) float32. A purely specular path's length has a term rx . C tx. All other paths
    have the first row, which is zero."""

    @classmethod
    def of(cls, paths: Paths, device: Device = HOST) -> "Wavefronts":
        """`paths` are on the `device`, and without their transmissions."""
        curvatures = [1 / np.maximum(own, MIN_FOCAL_LENGTH) for own in _focal_lengths(paths)]
        mirrored = np.flatnonzero(~paths.scatters.any(axis=1))
        rows = np.zeros_like(curvatures[0])
        couplings = np.zeros((1 + len(mirrored), 3, 3), np.float32)
        if len(mirrored):
            rows[mirrored] = np.arange(1, len(couplings), dtype=np.float32, like=rows)
            fields = (getattr(paths, name)[mirrored] for name in WAVE_FIELDS + VERTEX_FIELDS)
            couplings[1:] = _coupling(Paths(*map(device.get, fields)))
        return cls([*curvatures, rows], couplings)


def _focal_lengths(paths: Paths) -> tuple[Floats, Floats]:
    """Return each path's length to its first scatterer, and from its last; all of it if none."""
    out = back = length = (2 * paths.range).astype(np.float32)
    travelled, previous = np.zeros_like(length), np.zeros_like(paths.departure.T)
    for point, scatters in zip(paths.points.transpose(1, 2, 0), paths.scatters.T, strict=True):
        travelled = travelled + np.sqrt(np.square(point - previous).sum(axis=0))
        back = np.where(scatters, length - travelled, back)
        out, previous = np.where(scatters, np.minimum(out, travelled), out), point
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

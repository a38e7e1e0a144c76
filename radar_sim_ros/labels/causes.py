"""Which object each path is an echo of, and whether the echo appears at that object's position."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Bools, Ints
from radar_sim_ros.propagation.paths import Interaction, Paths
from radar_sim_ros.scene.model import CLASSES, ROAD_USERS
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT

IS_ROAD_USER = np.isin(CLASSES, ROAD_USERS)
AZIMUTH_TOLERANCE = 0.03
"""Radians."""


@dataclass(frozen=True, eq=False)
class Causes:
    """The object to which each path is attributed. All arrays are (paths,)."""

    owner: Ints
    """The object's index, or -1 for rain and the radar's covers."""
    vertex: Ints
    """The path's vertex on that object, as a flat index into the column-major arrays of `Paths`."""
    direct: Bools
    """Whether that is the path's only bounce. The bounces within a corner reflector count as one.
    """

    @classmethod
    def of(cls, paths: Paths, class_ids: Ints, own: Collection[int] = ()) -> "Causes":
        """Attribute each path to the first object that scatters it, or else the last to reflect it.

        Road users take priority over other objects. So an echo of the road or a rail that is
        reflected by a car, and has the car's Doppler shift, is a ghost of the car. The radar's
        `own` objects rank last, so the ghost between its vehicle and another belongs to the other.
        """
        priority = np.append(np.where(IS_ROAD_USER[class_ids], 6, 4), 0).astype(np.int8)
        priority[list(own)] = 2
        vertex, bounces = _attribute(
            paths.kinds.T, paths.objects.T, np.array(priority, like=paths.kinds)
        )
        flat = vertex.astype(np.intp) * len(paths) + np.arange(len(paths), like=vertex)
        return cls(paths.objects.T.take(flat), flat, bounces == 1)

    def diffuse(self, paths: Paths) -> Bools:
        """Return whether each path is scattered diffusely by its object."""
        return paths.kinds.T.take(self.vertex) == int(Interaction.DIFFUSE)

    def at_true_position(self, paths: Paths, sensor: Sensor) -> Bools:
        """Return whether each path appears at its object's true range and azimuth.

        Most paths with an extra bounce off the road do, and so are not ghosts.
        """
        indirect = np.flatnonzero(~self.direct)
        vertices = self.vertex.take(indirect)
        point = paths.points.T.reshape(3, paths.kinds.size).take(vertices, axis=1)
        x, y, distance = point[0], point[1], np.sqrt(np.square(point).sum(axis=0))
        excess_range = paths.delay.take(indirect) * (SPEED_OF_LIGHT / 2) - distance
        matches = excess_range < sensor.waveform.range_resolution
        for direction in (paths.departure, paths.arrival):
            ahead, left = direction.T[:2].take(indirect, axis=1)
            matches &= abs(left * x - ahead * y) < AZIMUTH_TOLERANCE * (ahead * x + left * y)
        result = self.direct.copy()
        result[indirect] = matches
        return result


def _attribute(kinds: Ints, objects: Ints, priority: Ints) -> tuple[Ints, Ints]:
    """Return each path's vertex of highest rank, and its bounces. Arguments are (depth, paths)."""
    is_bounce = (kinds != int(Interaction.NONE)) & (kinds != int(Interaction.TRANSMISSION))
    specular, optics = kinds == int(Interaction.SPECULAR), kinds == int(Interaction.OPTICS)
    rank = is_bounce * (priority.take(objects) - specular)
    # At equal rank, the last specular reflection wins, but the first scatterer.
    number = np.arange(len(kinds), dtype=np.int16, like=kinds)[:, None]
    wins = rank == np.maximum(rank.max(axis=0), 1)
    last = ((wins & specular) * number).max(axis=0)
    first = ((wins & ~specular) * (number - len(kinds))).min(axis=0)
    vertex = last + (first < 0) * (first + len(kinds))
    is_bounce[1:] &= ~(optics[1:] & optics[:-1])
    return vertex, is_bounce.sum(axis=0, dtype=np.int16)

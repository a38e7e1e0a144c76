"""Which object each path is an echo of, and whether it shows that object where it is."""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.arrays import Bools, Ints
from radar_sim_ros.propagation.paths import Interaction, Paths
from radar_sim_ros.scene.model import CLASSES, ROAD_USERS
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT

IS_ROAD_USER = np.isin(CLASSES, ROAD_USERS)
SAME_AZIMUTH = 0.03
"""Radians."""


@dataclass(frozen=True, eq=False)
class Causes:
    """All (paths,)."""

    owner: Ints
    """The object's index."""
    stop: Ints
    """Where along the path it is met."""
    direct: Bools
    """Whether the path turns there alone. The turns within a corner reflector count as one."""

    @classmethod
    def of(cls, paths: Paths, class_ids: Ints) -> "Causes":
        """A path is of what scatters it first, or else turns it last; road users come first.

        So what a car mirrors from the road or a rail, with the car's Doppler, is the car's ghost.
        """
        road_user = np.append(IS_ROAD_USER[class_ids], False)
        rank, stop, turns = np.zeros((3, len(paths)), np.int8)
        within = np.zeros(len(paths), bool)
        for number, (kind, met) in enumerate(zip(paths.kinds.T, paths.objects.T, strict=True)):
            turned = (kind != int(Interaction.NONE)) & (kind != int(Interaction.TRANSMISSION))
            mirror = kind == int(Interaction.SPECULAR)
            own = turned * (np.int8(2) * road_user.take(met) + np.int8(2) - mirror)
            # Of equals, a later mirror wins and a later scatterer does not.
            stop = np.maximum(stop, np.int8(number) * (own + mirror > rank))
            rank = np.maximum(rank, own)
            optics = kind == int(Interaction.OPTICS)
            turns += turned & ~(optics & within)
            within = optics
        owner = paths.objects.T.take(_flat(stop, np.arange(len(paths)), paths))
        return cls(owner, stop, turns == 1)

    def diffuse(self, paths: Paths, which: Ints) -> Bools:
        """(which,) whether those paths' objects scatter them diffusely."""
        kinds = paths.kinds.T.take(_flat(self.stop.take(which), which, paths))
        return np.asarray(kinds == int(Interaction.DIFFUSE))

    def in_place(self, paths: Paths, which: Ints, sensor: Sensor) -> Bools:
        """(which,) whether those paths show their objects at their true range and azimuth.

        A bounce off the road on the way mostly does, and so makes no ghost.
        """
        found = self.direct.take(which)
        others = which[~found]
        stops = _flat(self.stop.take(others), others, paths)
        x, y, z = paths.points.T.reshape(3, -1).take(stops, axis=1)
        late = paths.delay.take(others) * (SPEED_OF_LIGHT / 2) - np.sqrt(x**2 + y**2 + z**2)
        there = late < sensor.waveform.range_resolution
        for way in (paths.departure, paths.arrival):
            ahead, left = way.T[:2].take(others, axis=1)
            there &= abs(left * x - ahead * y) < SAME_AZIMUTH * (ahead * x + left * y)
        found[~found] = there
        return found


def _flat(stop: Ints, path: Ints, paths: Paths) -> Ints:
    """Indices in a record's column-major arrays, which gather much faster than pairs of them."""
    return stop.astype(np.intp) * len(paths) + path

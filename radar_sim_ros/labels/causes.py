"""Which object each path is an echo of, and whether the echo appears at that object's position."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.propagation.path_arrays import Bounces, Waves
from radar_sim_ros.propagation.paths import Interaction
from radar_sim_ros.scene.model import CLASSES, ROAD_USERS
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT

PRIORITY = np.where(np.isin(CLASSES, ROAD_USERS), 6, 4)
"""Of each class. A specular reflection ranks one lower."""
OWN_PRIORITY = 2
AZIMUTH_TOLERANCE = 0.03
"""Radians."""


@dataclass(frozen=True, eq=False)
class Causes:
    """The object to which each path is attributed. All arrays are (paths,)."""

    owner: Any
    """The object's index, or -1 for rain and the radar's covers."""
    in_place: Any
    """Whether the path appears at its object's true range and azimuth. If not, it is a ghost.

    A path of one bounce does, and the bounces within a corner reflector count as one. So do most
    paths with an extra bounce off the road.
    """
    diffuse: Any
    """Whether its object scatters it diffusely."""

    @classmethod
    def of(
        cls,
        waves: Waves,
        bounces: Bounces,
        sensor: Sensor,
        class_ids: Ints,
        own: Collection[int] = (),
        device: Device = HOST,
    ) -> "Causes":
        """Attribute each path to the first object that scatters it, or else the last to reflect it.

        Road users take priority over other objects. So an echo of the road or a rail that is
        reflected by a car, and has the car's Doppler shift, is a ghost of the car. The radar's
        `own` objects rank last, so the ghost between its vehicle and another belongs to the other.
        """
        priority = np.append(0, PRIORITY[class_ids])
        priority[[index + 1 for index in own]] = OWN_PRIORITY
        causes = cls(*(device.empty(len(waves), dtype) for dtype in (np.int32, bool, bool)))
        arguments = waves, bounces, device.put(priority), sensor.waveform.range_resolution, causes
        device.run(_attribute, len(waves), *arguments)
        return causes


def _attribute(
    path: Value, waves: Waves, bounces: Bounces, priority: Array, range_bin: Value, causes: Causes
) -> None:
    """`priority` begins with that of no object."""

    def owner_at(vertex: Any) -> Any:
        owner = bounces.objects[vertex, path]
        return ops.where((owner >= 0) & (owner + 1 < priority.shape[0]), owner, -1)

    best, chosen, count, after_optics = Variable(0), Variable(0), Variable(0), Variable(False)
    for vertex in ops.loop(bounces.kinds.shape[0]):
        ops.break_if((kind := bounces.kinds[vertex, path]) == Interaction.NONE)
        # At equal rank, the last specular reflection wins, but the first scatterer.
        wins = (own := priority[owner_at(vertex) + 1]) > best
        chosen.set(ops.where(wins, vertex, chosen))
        best.set(ops.where(wins, own - (kind == Interaction.SPECULAR), best))
        count += ~(after_optics & (kind == Interaction.OPTICS))
        after_optics.set(kind == Interaction.OPTICS)
    causes.owner[path] = owner_at(chosen)
    causes.diffuse[path] = bounces.kinds[chosen, path] == Interaction.DIFFUSE
    causes.in_place[path] = True
    ops.skip_if(count == 1)
    x, y, _ = point = bounces.point(chosen, path)
    matches = waves.delay[path] * (SPEED_OF_LIGHT / 2) - ops.sqrt(ops.dot(point, point)) < range_bin
    for directions in (waves.departure, waves.arrival):
        ahead, left = directions.column(path, 2)
        matches &= abs(left * x - ahead * y) < AZIMUTH_TOLERANCE * (ahead * x + left * y)
    causes.in_place[path] = matches

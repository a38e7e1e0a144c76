"""Seeded traffic on a lane."""

import math
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from pydantic import Field

from radar_sim_ros.base.settings import Fraction, Settings
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.road.edge import body_shape

MIN_GAP = 1.0
"""Metres between the bumpers of two vehicles."""
HEADWAY = 0.8
"""Seconds that a moving vehicle keeps behind the one ahead, at the start."""


class Traffic(Settings):
    """The `traffic` key of a road."""

    density: float = Field(default=15.0, ge=0, le=200)
    """Vehicles on a kilometre of a lane that flows."""
    speed: float = Field(default=12.0, ge=0.5, le=70)
    """The mean of a lane that flows, in m/s."""
    queues: Fraction = 0.0
    """The chance that a lane holds a queue instead."""
    heavy: Fraction = 0.06
    """The share of trucks and buses."""
    oncoming: bool = True


class Vehicle(NamedTuple):
    asset: str
    distance: float
    """Metres along the lane at time zero. It is negative for one that enters later."""
    speed: float
    offset: float
    """Metres to the left of the lane's middle."""


def flow(
    keys: Traffic, random: Random, length: float, lane_width: float, feed: float
) -> Iterator[Vehicle]:
    """Yield moving vehicles from the lane's end backwards. More enter it for `feed` seconds."""
    if not keys.density:
        return
    mean = keys.speed * random.uniform(0.85, 1.15)
    tail, ahead = length, math.inf
    while True:
        asset, offset = _body(keys, random, lane_width)
        size, speed = ASSETS[asset].size[0], mean * random.uniform(0.88, 1.12)
        least = MIN_GAP + HEADWAY * speed
        spare = random.expovariate(1) * max(1000 / keys.density - size - least, 0.5)
        gap = spare + least * (ahead < math.inf)
        if ahead < math.inf:
            # It must not catch up before the one ahead has left the lane.
            speed = min(speed, ahead + (gap - MIN_GAP) * ahead / (length - tail))
        tail, ahead = tail - gap - size, speed
        if tail + size / 2 + speed * feed < 0:
            return
        yield Vehicle(asset, tail + size / 2, speed, offset)


def queue(
    keys: Traffic, random: Random, head: float, reach: float, lane_width: float, speed: float
) -> Iterator[Vehicle]:
    """Yield vehicles at short gaps, over `reach` metres back from `head`."""
    tail = head
    while True:
        asset, offset = _body(keys, random, lane_width)
        size = ASSETS[asset].size[0]
        if tail - size < max(head - reach, 0):
            return
        yield Vehicle(asset, tail - size / 2, speed, offset)
        tail -= size + MIN_GAP + random.gammavariate(2, 0.7)


def _body(keys: Traffic, random: Random, lane_width: float) -> tuple[str, float]:
    heavy = random.random() < keys.heavy and lane_width >= 3
    asset = random.choice(("truck", "truck", "bus")) if heavy else body_shape(random)
    play = max(lane_width - ASSETS[asset].size[1] - 0.8, 0) / 2
    return asset, random.triangular(-play, play)

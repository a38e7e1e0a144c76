"""Split a radar's frames where its settings were changed, as the node's parameters allow."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Ints

Settings = dict[str, Any]


class Period(NamedTuple):
    """Frames that differ in nothing but their weather."""

    positions: slice
    settings: Settings
    weather: tuple[Settings, ...]
    """For each frame."""


def periods(
    messages: Sequence[tuple[int, Settings]], stamps: Ints, logged: Ints
) -> Iterator[Period]:
    """Assign frames to the `messages` of a settings topic, each given with its log time.

    A recorder may log a message after its first frame, so that is found by its stamp. Log times
    tell apart the runs of a clock that was reset.
    """
    owners = np.zeros(len(stamps), int)
    for number, (time, settings) in enumerate(messages[1:], 1):
        first = int(np.searchsorted(logged, time))
        if len(same := np.flatnonzero(stamps == settings["from_stamp_ns"])):
            first = same[np.abs(logged[same] - time).argmin()]
        owners[first:] = number
    kept = [
        {k: v for k, v in s.items() if k not in ("from_stamp_ns", "weather")} for _, s in messages
    ]
    start = 0
    for settings, numbers in groupby(owners.tolist(), kept.__getitem__):
        weather = tuple(messages[number][1]["weather"] for number in numbers)
        yield Period(slice(start, start + len(weather)), settings, weather)
        start += len(weather)

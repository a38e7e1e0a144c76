"""The distributions by which two sets of frames are compared, and the distances between them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Floats, Records
from radar_sim_ros.clouds.cloud import Cloud, Clouds, inside
from radar_sim_ros.clouds.motion import MOVING, aliasing_limit, ground_speeds
from radar_sim_ros.processing.cloud import aliased

BANDS = 4
BOX_MARGIN = 0.5
NEIGHBOURHOOD = 1.0
FLOOR_PERCENTILE = 1
LEAST_OBJECTS = 5
"""A class is compared only in the bands that hold this many of its objects."""
DECIMALS = 2
"""Values are rounded, so that two radars whose steps barely differ are not far apart."""


@dataclass(frozen=True)
class Measure:
    """What a distribution is of."""

    name: str
    unit: str = ""
    band: tuple[float, float] | None = None
    """Metres; None is every range."""
    category: str | None = None

    @property
    def title(self) -> str:
        return (
            f"{self.category}: " * bool(self.category)
            + self.name
            + f", {self.unit}" * bool(self.unit)
        )

    @property
    def where(self) -> str:
        return f"{self.band[0]:g}-{self.band[1]:g} m" if self.band else "all"


Distributions = Mapping[Measure, Floats]
Sample = tuple[Measure, Any]


@dataclass(frozen=True, eq=False)
class Pair:
    """One measure's distribution in the measured frames and in others."""

    measure: Measure
    measured: Floats
    other: Floats

    @property
    def distances(self) -> tuple[float, float]:
        """The largest gap between the cumulative distributions, and the area between them.

        These are the Kolmogorov-Smirnov distance, from 0 to 1, and the Wasserstein distance.
        """
        both = [np.sort(values.round(DECIMALS)) for values in (self.measured, self.other)]
        steps = np.unique(np.concatenate(both))
        one, other = (np.searchsorted(values, steps, "right") / len(values) for values in both)
        gaps = abs(one - other)
        return float(gaps.max()), float(gaps[:-1] @ np.diff(steps))


def paired(measured: Distributions, other: Distributions) -> list[Pair]:
    """Pair the measures that both have, with each one's bands together."""
    titles = list(dict.fromkeys(measure.title for measure in measured))
    shared = sorted(
        (measure for measure in measured if measure in other),
        key=lambda m: (m.category or "", titles.index(m.title), m.band or (-1, -1)),
    )
    return [Pair(measure, measured[measure], other[measure]) for measure in shared]


def mean_distance(pairs: Sequence[Pair]) -> float:
    return float(np.mean([pair.distances[0] for pair in pairs]))


def default_edges(reach: float) -> list[float]:
    """The edges of about `BANDS` bands of a round width, from zero to `reach` metres."""
    widths = np.outer(10.0 ** np.arange(-2, 6), [1, 2, 2.5, 5]).ravel()
    width = float(widths[np.argmin(abs(np.log(widths * BANDS / max(reach, 0.01))))])
    return [round(width * n, 6) for n in range(max(round(reach / width), 1) + 1)]


def level_floor(levels: Floats) -> float:
    """The level from which a radar's levels are counted, so that their reference cancels."""
    known = levels[np.isfinite(levels)]
    return float(np.percentile(known, FLOOR_PERCENTILE)) if len(known) else np.nan


def collected(samples: Iterator[Sample]) -> Distributions:
    """Join each measure's samples. NaN is no sample."""
    parts = defaultdict(list)
    for measure, values in samples:
        parts[measure].append(np.ravel(values).astype(float))
    joined = {measure: np.concatenate(values) for measure, values in parts.items()}
    known = {measure: values[np.isfinite(values)] for measure, values in joined.items()}
    return {m: v for m, v in known.items() if len(v) >= (LEAST_OBJECTS if m.category else 1)}


def cloud_distributions(clouds: Clouds, edges: Sequence[float]) -> Distributions:
    floor = level_floor(clouds.points["level"])
    limit = aliasing_limit([frame.points for frame in clouds.frames])
    bands = list(pairwise(edges))
    return collected(s for frame in clouds.frames for s in _samples(frame, bands, floor, limit))


def _samples(
    frame: Cloud, bands: list[tuple[float, float]], floor: float, limit: float | None
) -> Iterator[Sample]:
    points = frame.points
    level, speed = points["level"] - floor, abs(ground_speeds(points, limit))
    moves = np.where(np.isnan(speed), np.nan, speed > min(MOVING, (limit or np.inf) / 4))
    places = np.column_stack([points["x"], points["y"]])
    neighbours = KDTree(places).query_ball_point(places, NEIGHBOURHOOD, return_length=True) - 1
    for band in (None, *bands):
        near, far = band or (0, np.inf)
        own = (near <= points["range"]) & (points["range"] < far)
        yield Measure("points a frame", "", band), own.sum()
        if own.any():
            yield Measure("level", "dB", band), level[own]
            yield Measure("peak level", "dB", band), level[own].max()
            yield Measure(f"neighbours within {NEIGHBOURHOOD:g} m", "", band), neighbours[own]
            yield Measure("share that moves", "", band), moves[own].mean()
    yield Measure("range", "m"), points["range"]
    yield Measure("azimuth", "deg"), np.degrees(points["azimuth"])
    yield Measure("elevation", "deg"), np.degrees(points["elevation"])
    yield Measure("speed over the ground", "m/s"), speed
    for box in () if frame.boxes is None else frame.boxes:
        distance, own = np.hypot(box["x"], box["y"]), inside(points, box, BOX_MARGIN)
        for band in bands:
            if own.any() and band[0] <= distance < band[1]:
                for name, unit, value in _of_object(points[own], level[own], moves[own], limit):
                    yield Measure(name, unit, band, str(box["class"])), value


def _of_object(
    points: Records, level: Floats, moves: Floats, limit: float | None
) -> Iterator[tuple[str, str, Any]]:
    rates = points["velocity"] - points["velocity"][np.argmax(np.nan_to_num(level))]
    yield "points on an object", "", len(points)
    yield "peak level", "dB", level.max()
    yield "Doppler span", "m/s", np.ptp(aliased(rates, limit) if limit else rates)
    yield "share that moves", "", moves.mean()

"""What a radar's firmware does to its detections: scale, threshold, limit, round and cap them."""

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints, Records
from radar_sim_ros.processing.angles import unit_vectors
from radar_sim_ros.processing.settings import ByRange, Interval, ProcessingSettings

CANDIDATE_MARGIN_DB = 3.0
CANDIDATE_MARGIN = 1.0
"""Metres. A cell's level and range may change by these margins once its speed is known."""


def at_range(table: ByRange, distance: Floats) -> Floats:
    """Interpolate (range, dB) pairs linearly, and hold the end values beyond them."""
    ranges, levels = zip(*table, strict=True)
    return np.asarray(np.interp(distance, ranges, levels))


def reported(found: Records, settings: ProcessingSettings) -> Records:
    """Return the detections that the radar reports, by falling level.

    In `found`, `intensity` is the SNR in dB, and the position is not read.
    """
    found, steps, view = found.copy(), settings.steps, settings.field_of_view
    found["intensity"] += at_range(settings.level_offset_db, found["range"])
    for name, step in (
        ("intensity", steps.level_db),
        ("rcs", steps.rcs_db),
        ("velocity", steps.velocity),
        ("range", steps.range),
        ("azimuth", np.radians(steps.azimuth_deg)),
        ("elevation", np.radians(steps.elevation_deg)),
    ):
        if step:
            found[name] = _rounded(found[name], step)
    position = found["range"] * unit_vectors(found["azimuth"], found["elevation"]).T
    found["x"], found["y"], found["z"] = _rounded(position, steps.position)

    wanted = np.ones(len(found), bool)
    for name, interval in vars(view).items():
        if interval:
            values = found[name.removesuffix("_deg")]
            wanted &= _within(np.degrees(values) if name.endswith("_deg") else values, interval)
    if settings.min_level_db:
        wanted &= found["intensity"] >= np.float32(at_range(settings.min_level_db, found["range"]))
    rows = wanted.nonzero()[0]
    rows = rows[_kept(found["intensity"][rows], found["range"][rows], settings)]
    return found.take(rows[(-found["intensity"][rows]).argsort(kind="stable")])


def candidates(snr_db: Floats, distance: Floats, settings: ProcessingSettings) -> Ints:
    """Return which cells may be reported, so that no angles are estimated for the others."""
    level, view = snr_db + at_range(settings.level_offset_db, distance), settings.field_of_view
    wanted = _within(distance, view.range, CANDIDATE_MARGIN + settings.steps.range)
    if settings.min_level_db:
        margin = CANDIDATE_MARGIN_DB + settings.steps.level_db
        wanted &= level + margin >= at_range(settings.min_level_db, distance)
    cells = np.flatnonzero(wanted)
    if settings.min_level_db or any(vars(view).values()):
        return cells  # Some of them may yet be dropped, so it is too early for the cap.
    return cells[_kept(level[cells], distance[cells], settings)]


def _kept(level: Floats, distance: Floats, settings: ProcessingSettings) -> Ints:
    """Return the indices, rising, of the detections that fit under the cap."""
    if len(level) <= settings.max_detections:
        return np.arange(len(level))
    rank = distance if settings.keep == "nearest" else -level
    return np.sort(np.argsort(rank, kind="stable")[: settings.max_detections])


def _rounded(values: Floats, step: float) -> Floats:
    return np.rint(values / step) * step if step else values


def _within(values: Floats, interval: Interval | None, margin: float = 0.0) -> Bools:
    low, high = interval or (-np.inf, np.inf)
    return (values >= low - margin) & (values <= high + margin)

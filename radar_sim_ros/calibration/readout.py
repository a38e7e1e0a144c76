"""The settings that clouds show directly, with no simulation."""

import numpy as np
from scipy.fft import next_fast_len
from scipy.optimize import linprog
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Floats, Records
from radar_sim_ros.calibration.fit import Fit
from radar_sim_ros.calibration.steps import step_of
from radar_sim_ros.clouds.cloud import Clouds
from radar_sim_ros.clouds.motion import aliasing_limit
from radar_sim_ros.errors import UserError

ADJACENT_SHARE = 0.5
"""Clouds hold cells if this share of their points has another in the next cell."""
SAME_DIRECTION = np.radians(5)
SAME_CELL = 0.4
BIN_FACTOR = 2.5
"""A step within this factor of the sensor's bin is taken for the real radar's bin."""
SAME_STEP = 2e-3
SHARED_CELLS = 0.02
"""Rounding alone may put this share of the points in another's cell."""
LEAST_CAP = 16
ENVELOPE_BINS = 64
FLAT_DB = 1.5
"""A threshold that varies less than this over range is taken as constant."""


def read_off(clouds: Clouds, start: Fit, knots: Floats) -> Fit:
    """Set the steps, peak grouping, the waveform's bins and aliasing, the cap and the threshold."""
    frames, points = [frame.points for frame in clouds.frames], clouds.points
    fit = start.with_processing(steps=_steps(points))
    if np.isfinite(points["velocity"]).all():
        fit = _with_aliasing(_with_range_bins(_with_grouping(fit, frames)), frames)
    else:
        fit = fit.noting("The clouds have no range rates, so grouping and aliasing are not fitted.")
    return _with_cap(fit, frames).with_processing(min_level_db=_threshold(points, knots))


def hats(distance: Floats, knots: Floats) -> Floats:
    """(points, knots) the weights that interpolate linearly between `knots`."""
    return np.column_stack([np.interp(distance, knots, own) for own in np.eye(len(knots))])


def by_range(knots: Floats, decibels: Floats) -> list[list[float]]:
    """Write decibels at `knots` as a setting."""
    pairs = np.column_stack([knots, decibels]).round(2)
    return [[0.0, float(pairs[0, 1])]] if not np.ptp(pairs[:, 1]) else pairs.tolist()


def _steps(points: Records) -> dict[str, float]:
    # Rounded positions blur the angles of near points.
    far = points[points["range"] >= np.median(points["range"])]
    across = step_of(points["x"]), step_of(points["y"])
    return {
        "range": step_of(points["range"]),
        "velocity": step_of(points["velocity"]),
        "azimuth_deg": step_of(np.degrees(far["azimuth"])),
        "elevation_deg": step_of(np.degrees(far["elevation"])),
        "position": across[0] if np.isclose(*across, rtol=0.01) else 0.0,
        "level_db": step_of(points["level"]),
    }


def _is_bin(step: float, resolution: float) -> bool:
    return 1 / BIN_FACTOR < step / resolution < BIN_FACTOR


def _with_grouping(fit: Fit, frames: list[Records]) -> Fit:
    """Peaks are never in adjacent range-Doppler cells, and cells over a threshold mostly are."""
    sensor, steps = fit.sensor, fit.processing.steps
    resolutions = sensor.waveform.range_resolution, sensor.velocity_resolution
    bins = [
        step if _is_bin(step, resolution) else max(step, resolution)
        for step, resolution in zip((steps.range, steps.velocity), resolutions, strict=True)
    ]
    adjacent = shared = 0
    for points in filter(len, frames):
        cells = np.column_stack([points["range"], points["velocity"]]) / bins
        places = np.column_stack([cells, points["azimuth"] / SAME_DIRECTION])
        near, same = (_neighbours(places, reach) for reach in (1.2, SAME_CELL))
        adjacent += int(np.sum(near > same))
        shared += int(np.sum(_neighbours(cells, SAME_CELL) > 1))
    total = sum(map(len, frames))
    most = 1 if shared < SHARED_CELLS * total else max(fit.processing.targets_per_cell, 2)
    grouping = bool(adjacent < ADJACENT_SHARE * total)
    return fit.with_processing(peak_grouping=grouping, targets_per_cell=most)


def _neighbours(places: Floats, reach: float) -> np.ndarray:
    return np.asarray(KDTree(places).query_ball_point(places, reach, np.inf, return_length=True))


def _with_range_bins(fit: Fit) -> Fit:
    """If cells are reported, the range step is a bin. The sensor keeps its reach and filters."""
    waveform, frontend = fit.sensor.waveform, fit.sensor.frontend
    step, resolution = fit.processing.steps.range, waveform.range_resolution
    if fit.processing.peak_grouping or not step or abs(resolution / step - 1) < SAME_STEP:
        return fit
    if not _is_bin(step, resolution):
        return fit.noting(
            f"The clouds hold cells at steps of {step:g} m, and the sensor's range bins are "
            f"{resolution:.3g} m. Check its waveform."
        )
    scale = resolution / step
    samples = next_fast_len(int(0.999 * waveform.samples * scale))
    sampling = {"samples": samples, "sample_rate": samples / waveform.sampling_time}
    keys: dict[str, object] = {"waveform": sampling | {"slope": waveform.slope * scale}}
    if frontend:
        highpass = [round(corner * scale) for corner in frontend.highpass]
        lowpass = frontend.lowpass and round(frontend.lowpass * scale)
        keys["frontend"] = {"highpass": highpass, "lowpass": lowpass}
    return fit.with_sensor(**keys)


def _with_aliasing(fit: Fit, frames: list[Records]) -> Fit:
    rates = abs(np.concatenate([points["velocity"] for points in frames]))
    sensor, step, fastest = fit.sensor, fit.processing.steps.velocity, rates.max()
    plain, unfolded = sensor.max_velocity, sensor.slots * sensor.max_velocity
    tolerance = max(0.6 * step, 0.02 * plain)
    if (limit := aliasing_limit(frames)) is None:
        if fastest > unfolded + tolerance:
            return _with_limit(fit.with_processing(unfold_velocity=True), fastest / sensor.slots)
        if fastest > plain + tolerance:
            return fit.with_processing(unfold_velocity=True)
        return fit.noting(
            "The clouds do not show range rates folding, so the sensor keeps its limit."
        )
    unfolds = sensor.slots > 1 and abs(limit - unfolded) < sensor.slots * tolerance
    fit = fit.with_processing(unfold_velocity=unfolds)
    if not unfolds and abs(limit - plain) > tolerance:
        fit = _with_limit(fit, limit)
    if not fit.processing.peak_grouping and _is_bin(step, fit.sensor.velocity_resolution):
        chirps = round(2 * fit.sensor.max_velocity / step)
        return _with_waveform(fit, {"chirps": chirps}, f"Doppler bins of {step:g} m/s")
    return fit


def _with_limit(fit: Fit, limit: float) -> Fit:
    waveform, scale = fit.sensor.waveform, fit.sensor.max_velocity / limit
    key = "burst_interval" if waveform.burst_interval else "chirp_interval"
    interval = float(f"{getattr(waveform, key) * scale:.5g}")
    return _with_waveform(fit, {key: interval}, f"a max_velocity of {limit:.3g} m/s")


def _with_waveform(fit: Fit, keys: dict[str, float], need: str) -> Fit:
    try:
        return fit.with_sensor(waveform=keys)
    except UserError as error:
        cause = str(error).rpartition(": ")[2]
        return fit.noting(f"The clouds need {need}, which the waveform cannot give: {cause}.")


def _with_cap(fit: Fit, frames: list[Records]) -> Fit:
    """A cap shows as more frames at the highest count than at the few counts below it."""
    counts = np.array([len(points) for points in frames])
    most = int(counts.max())
    full = [points for points in frames if len(points) == most]
    just_under = int(np.sum((most - 4 <= counts) & (counts < most)))
    if most < LEAST_CAP or len(full) < max(3, just_under):
        return fit.with_processing(max_detections=max(fit.processing.max_detections, 2 * most))
    every = np.concatenate(frames)
    # A frame lacks either the far points that other frames have, or the weak ones.
    lacks_far, lacks_weak = (
        np.mean(len(values) - np.searchsorted(np.sort(values), ends, "right"))
        for values, ends in (
            (every["range"], [points["range"].max() for points in full]),
            (-every["level"], [-points["level"].min() for points in full]),
        )
    )
    nearest = lacks_far > lacks_weak + len(frames)
    return fit.with_processing(max_detections=most, keep="nearest" if nearest else "strongest")


def _threshold(points: Records, knots: Floats) -> list[list[float]]:
    """Return the highest line, straight between `knots`, that passes under all the levels."""
    ordered = points[np.argsort(points["range"])]
    parts = np.array_split(ordered, min(ENVELOPE_BINS, len(ordered)))
    lowest = np.array([part[np.argmin(part["level"])] for part in parts])
    weights, least = hats(lowest["range"], knots), float(lowest["level"].min())
    bounds = least, float(lowest["level"].max())
    line = linprog(-weights.sum(axis=0), weights, lowest["level"], bounds=bounds).x
    flat = np.percentile(weights @ line, 90) - least < FLAT_DB
    return by_range(knots, np.full(len(knots), least) if flat else line)

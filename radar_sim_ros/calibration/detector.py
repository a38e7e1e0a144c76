"""Fit a detector's settings and the sensitivity to unlabelled clouds.

A point's level is its SNR plus an offset, so clouds show only the sum of the sensitivity and that
offset. The two are separated by taking the threshold, at the range where it is lowest, to be as low
as the CFAR's false-alarm rate allows.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import ndimage, special

from radar_sim_ros.base.arrays import Complexes, Floats, Records
from radar_sim_ros.base.power import mean_power
from radar_sim_ros.base.text import pluralise
from radar_sim_ros.calibration.fit import Fit
from radar_sim_ros.calibration.levels import LevelMatcher
from radar_sim_ros.calibration.readout import by_range, read_off
from radar_sim_ros.calibration.scenes import Scenes, digitised
from radar_sim_ros.clouds.cloud import Cloud, Clouds, from_detections
from radar_sim_ros.errors import UserError
from radar_sim_ros.processing.demodulation import Demodulator
from radar_sim_ros.processing.floor import NoiseFloor
from radar_sim_ros.processing.maps import decibels, range_axis
from radar_sim_ros.processing.processor import make_processor
from radar_sim_ros.processing.reporting import at_range, reported
from radar_sim_ros.processing.settings import FieldOfView, Steps
from radar_sim_ros.processing.spectrum import RangeDopplerFft

LEAST_POINTS, LEAST_FRAMES = 200, 3
KNOT_PERCENTILES = (1, 15, 40, 70, 97)
POINTS_A_KNOT = 200
PASSES = 3
SETTLED_DB = 1.0
SPARE_DB = 5.0
"""Points are detected this far under the threshold, so that it can be moved without detecting."""
CFAR_MARGIN_DB = 1.0
MAX_SENSITIVITY_DB = 30.0
UNSEEN_POINTS = 10
UNSEEN_SHARE = 0.005
"""A limit is set where the simulation puts this many points and this share beyond them."""
EVERYWHERE = {"range": (0, 100_000), "azimuth_deg": (-180, 180), "elevation_deg": (-90, 90)}
POOR_MATCH = 1.5
"""A factor between simulated and measured counts that is worth a note."""

Progress = Callable[[Sequence[int], str], Iterable[int]]


@dataclass(frozen=True, eq=False)
class CloudCalibration:
    start: Fit
    fit: Fit
    before: Clouds
    after: Clouds


def calibrate_clouds(
    measured: Clouds, scenes: Scenes, frames: int, level_is_snr: bool, progress: Progress
) -> CloudCalibration:
    """Trace `frames` frames of `scenes` once, and process their echoes until the fit settles."""
    points = measured.points
    if len(measured.frames) < LEAST_FRAMES:
        raise UserError(
            f"the clouds are {pluralise(len(measured.frames), 'frame')}; give at least "
            f"{LEAST_FRAMES}, or name a table's column of frames, as in --columns frame=time"
        )
    if len(points) < LEAST_POINTS:
        raise UserError(f"the clouds hold {len(points)} points; give at least {LEAST_POINTS}")
    if not np.isfinite(points["level"]).all():
        raise UserError("the points need levels; name their column, as in --columns level=snr")
    start, knots = Fit(scenes.radar.sensor, scenes.radar.processing), _knots(points["range"])
    if (reach := start.sensor.waveform.max_range) < knots[-1]:
        raise UserError(
            f"the clouds reach {points['range'].max():.4g} m, and the scenario's sensor "
            f"{reach:.4g} m; raise its sample_rate and samples, or check the clouds' units"
        )
    fit = read_off(measured, _with_all_in_view(start, points), knots)
    with TemporaryDirectory() as folder:
        echoes, before = _Echoes(Path(folder), fit, progress), []
        traced = scenes.traced(frames)
        for index in progress(range(frames), "Simulating"):
            frame = next(traced)
            cube = frame.echoes(fit.sensor)
            echoes.add(cube)
            cube = cube if fit.sensor == start.sensor else frame.echoes(start.sensor)
            before += _detected([cube], start, index)
        fit = _fit_levels(measured, echoes, fit, knots, level_is_snr)
        return CloudCalibration(start, fit, _clouds(before), _clouds(echoes.detected(fit)))


class _Echoes:
    """Cubes without noise. They are kept on disk, since an imaging radar's are large."""

    def __init__(self, folder: Path, fit: Fit, progress: Progress) -> None:
        self._folder, self._tx_power, self._progress = folder, fit.sensor.tx_power, progress
        self.frames = 0

    def add(self, cube: Complexes) -> None:
        np.save(self._folder / f"{self.frames}.npy", cube)
        self.frames += 1

    def cubes(self, fit: Fit) -> Iterator[Complexes]:
        for index in self._progress(range(self.frames), "Fitting"):
            cube = np.load(self._folder / f"{index}.npy")
            cube *= np.float32((fit.sensor.tx_power / self._tx_power) ** 0.5)
            yield cube

    def detected(self, fit: Fit) -> list[Records]:
        return _detected(self.cubes(fit), fit)


def _detected(echoes: Iterable[Complexes], fit: Fit, first: int = 0) -> list[Records]:
    processor = make_processor(fit.sensor, fit.processing)
    cubes = (digitised(cube, fit.sensor, index) for index, cube in enumerate(echoes, first))
    return [processor.detect(processor.spectrum(cube)) for cube in cubes]


def _clouds(found: list[Records]) -> Clouds:
    return Clouds([Cloud(n, from_detections(own)) for n, own in enumerate(found)], "simulated")


def _knots(distance: Floats) -> Floats:
    """The ranges between which the threshold and the level's offset are straight."""
    many = len(distance) >= POINTS_A_KNOT * len(KNOT_PERCENTILES)
    ranges = np.percentile(distance, KNOT_PERCENTILES if many else KNOT_PERCENTILES[::4])
    return np.unique([float(f"{value:.2g}") for value in ranges])


def _fit_levels(
    measured: Clouds, echoes: _Echoes, start: Fit, knots: Floats, level_is_snr: bool
) -> Fit:
    """`total` is the sensitivity plus the level's offset, in dB at each knot."""
    points, extents = measured.points, _extents(measured.points)
    viewed = start.with_processing(field_of_view=extents).processing
    matcher = LevelMatcher(points, len(measured.frames), knots, viewed)
    per_row = 4 * max(len(frame.points) for frame in measured.frames)
    total = matcher.first_guess(*_strongest_cells(echoes, start, per_row), echoes.frames)
    basis = np.ones((len(knots), 1)) if level_is_snr else np.eye(len(knots))
    if level_is_snr:
        total[:] = np.median(total)
    for _ in range(PASSES):
        fit, total = _split(start, knots, total, level_is_snr)
        found = echoes.detected(_lenient(fit))
        correction, errors = matcher.correction(found, total, basis)
        total += correction
        if abs(correction).max() < SETTLED_DB:
            break
    fit = _split(start, knots, total, level_is_snr)[0]
    shift = start.with_processing(level_offset_db=by_range(knots, correction)).processing
    simulated = _clouds([reported(own, shift) for own in found]).points
    if limits := _limits(extents, simulated, len(points), start.processing.field_of_view):
        fit = fit.with_processing(field_of_view=limits).noting(
            "The field of view ends where the measured points do. Widen it if only the measured "
            "scenes end there."
        )
    return _with_notes(fit, start, knots, errors, level_is_snr)


def _strongest_cells(echoes: _Echoes, fit: Fit, count: int) -> tuple[Floats, Floats]:
    """Return the range and SNR of each frame's strongest cells or peaks at all ranges.

    These have no noise, so they show how many points any sensitivity would give.
    """
    sensor, distances, levels = fit.sensor, [], []
    fft = RangeDopplerFft(sensor, fit.processing)
    shape = NoiseFloor(sensor, fft, fit.processing.cfar.false_alarm_rate).shape
    noise = sensor.noise_power * fft.noise_gain * shape / Demodulator(sensor).averaging
    for cube in echoes.cubes(fit):
        power = mean_power(
            fft(cube / np.float32(sensor.adc_scale * (1 + sensor.waveform.real) ** 0.5))
        )
        if fit.processing.peak_grouping:
            power = power * (power == ndimage.maximum_filter(power, 3, mode="wrap"))
        kept = max(4 * count // len(power), 4)
        strongest = np.sort(power, axis=1)[:, -kept:]
        rows, columns = np.nonzero(strongest)
        distances.append(range_axis(sensor)[rows])
        levels.append(decibels(strongest[rows, columns] / noise[rows]))
    if not sum(map(len, levels)):
        raise UserError("the scenario's radar receives no echo; give a scene like the measured one")
    return np.concatenate(distances), np.concatenate(levels).astype(float)


def _split(start: Fit, knots: Floats, total: Floats, level_is_snr: bool) -> tuple[Fit, Floats]:
    """Divide `total` between sensitivity and offset. Also return it, less what noise forbids."""
    sensor, settings = start.sensor, start.processing
    assert settings.min_level_db
    channels = sensor.round_channels
    over_noise = special.gammainccinv(channels, settings.cfar.false_alarm_rate) / channels
    least_snr = 10 * np.log10(over_noise * Demodulator(sensor).averaging) + CFAR_MARGIN_DB
    highest = 0 * knots if level_is_snr else at_range(settings.min_level_db, knots) - least_snr
    gain = float(np.clip(np.max(total - highest), -MAX_SENSITIVITY_DB, MAX_SENSITIVITY_DB))
    offsets = highest if level_is_snr else np.minimum(total - gain, highest)
    fit = start.with_sensor(tx_power_dbm=round(sensor.tx_power_dbm + gain, 2))
    return fit.with_processing(level_offset_db=by_range(knots, offsets)), gain + offsets


def _lenient(fit: Fit) -> Fit:
    """The same detector with a lower threshold, and no steps or cap."""
    lower = [(distance, level - SPARE_DB) for distance, level in fit.processing.min_level_db or ()]
    cells = fit.sensor.waveform.range_bins * fit.sensor.rounds
    return fit.with_processing(min_level_db=lower, steps=Steps(), max_detections=cells)


def _coordinates(points: Records) -> dict[str, Floats]:
    angles = {f"{name}_deg": np.degrees(points[name]) for name in ("azimuth", "elevation")}
    return {"range": points["range"], **angles}


def _extents(points: Records) -> dict[str, Any]:
    """The intervals that hold all the points, rounded outwards."""
    return {
        name: (np.floor(10 * values.min() - 1e-3) / 10, np.ceil(10 * values.max() + 1e-3) / 10)
        for name, values in _coordinates(points).items()
        if np.ptp(values)
    }


def _with_all_in_view(fit: Fit, points: Records) -> Fit:
    """Widen the field of view only as far as the measured points lie beyond it."""
    coordinates = _coordinates(points)
    for name, (low, high) in _extents(points).items():
        if view := getattr(fit.processing.field_of_view, name):
            values = coordinates[name].round(3)  # A point on a limit is within it.
            beyond = values.min() < view[0], values.max() > view[1]
            if any(beyond):
                wider = np.where(beyond, (low, high), view).tolist()
                fit = fit.with_processing(field_of_view={name: wider}).noting(
                    f"Measured points lie outside the scenario's field_of_view.{name}, so it is "
                    "widened to hold them."
                )
    return fit


def _limits(
    extents: dict[str, Any], simulated: Records, measured: int, view: FieldOfView
) -> dict[str, Any]:
    """Narrow `view` to those ends of the measured `extents` that the simulation clearly exceeds."""
    limits, least = {}, max(UNSEEN_SHARE, UNSEEN_POINTS / measured) * len(simulated)
    coordinates = _coordinates(simulated)
    for name, (low, high) in extents.items():
        values = coordinates[name]
        exceeded = np.array([np.sum(values < low), np.sum(values > high)]) > least
        if exceeded.any():
            ends = getattr(view, name) or EVERYWHERE[name]
            limits[name] = np.where(exceeded, (low, high), ends).tolist()
    return limits


def _with_notes(fit: Fit, start: Fit, knots: Floats, errors: Floats, level_is_snr: bool) -> Fit:
    gain = fit.sensor.tx_power_dbm - start.sensor.tx_power_dbm
    fit = fit.noting(
        f"Sensitivity is {gain:+.1f} dB, written as tx_power_dbm. Clouds cannot tell that from "
        "antenna gain, noise figure or a scene that reflects more."
    )
    if not level_is_snr:
        fit = fit.noting(
            "Nor can they tell sensitivity from the level's offset, so the lowest threshold is put "
            "just over the noise. If the levels are SNR in one channel, give --snr."
        )
    if abs(gain) > MAX_SENSITIVITY_DB - 0.1:
        fit = fit.noting("That is the limit of the fit. Check the sensor, and the scene's extent.")
    poor = [
        f"{np.exp(own[0]):.2g} at {knot:g} m"
        for knot, own in zip(knots, errors, strict=True)
        if abs(own[0]) > np.log(POOR_MATCH)
    ]
    if poor:
        fit = fit.noting(
            "No setting matches both the number of points and their levels, so the scenes differ. "
            f"Simulated points over measured: {', '.join(poor)}."
        )
    return fit

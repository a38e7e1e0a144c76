"""Micro-Doppler: power over time and range rate, within a range gate."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.processing.maps import PowerMap
from radar_sim_ros.processing.processor import Processor
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.sensor import Sensor, load_sensor

Gate = tuple[float, float]
"""The minimum and maximum range, in metres."""

EVERY_RANGE = (-math.inf, math.inf)
MIN_WINDOW = 4
ENOUGH_COLUMNS = 400
"""Windows overlap by more than half only until the picture has this many."""
MAX_COLUMNS = 2000
HIGH_DUTY_CYCLE = 0.5
"""A radar that chirps for this share of its frame period is drawn without the pauses."""


@dataclass(frozen=True, eq=False)
class Spectrogram:
    power_db: Floats
    """(times, range rates) of the strongest cell in the gate, on the scale of the maps."""
    time: Floats
    """(times,) s of simulation time at the middle of each window, ascending."""
    range_rate: Floats
    """(range rates,) m/s."""
    reach: float
    """The half-width of a column, in seconds."""

    def on_even_grid(self) -> tuple[Floats, tuple[float, float]]:
        """(columns, range rates), NaN where nothing was recorded, and the seconds they span."""
        start, end = self.time[0] - self.reach, self.time[-1] + self.reach
        step = (end - start) / MAX_COLUMNS
        grid = start + step * (np.arange(MAX_COLUMNS) + 0.5)
        nearest = np.searchsorted((self.time[1:] + self.time[:-1]) / 2, grid)
        image = self.power_db[nearest]
        image[np.abs(self.time[nearest] - grid) > self.reach * 1.001] = np.nan
        # With more columns than grid cells, take the maximum, so that brief echoes still show.
        np.fmax.at(image, ((self.time - start) / step).astype(int), self.power_db)
        return image, (float(start), float(end))


def gated(power: PowerMap, gate: Gate) -> PowerMap:
    rows = (gate[0] <= power.range) & (power.range <= gate[1])
    if not rows.any():
        raise UserError(
            f"--range {gate[0]:g} {gate[1]:g} holds no range bin; the {len(rows)} bins run from "
            f"{power.range[0]:.3g} to {power.range[-1]:.3g} m"
        )
    return PowerMap(power.power_db[rows], power.range[rows], power.columns)


def has_high_duty_cycle(sensor: Sensor) -> bool:
    return sensor.frame_duration * sensor.waveform.frame_rate >= HIGH_DUTY_CYCLE


def frame_spectrogram(frames: Iterable[Frame], sensor: Sensor, gate: Gate) -> Spectrogram:
    """One column for each range-Doppler map."""
    middle = sensor.frame_duration / 2
    maps = ((f.stamp / 1e9 + middle, f.range_doppler) for f in frames if f.range_doppler)
    return _collect(maps, gate, 0.5 / sensor.waveform.frame_rate)


def chirp_spectrogram(
    frames: Iterable[Frame],
    count: int,
    sensor: Sensor,
    settings: ProcessingSettings,
    gate: Gate,
    window: int,
) -> Spectrogram:
    """A short-time Fourier transform over `window` chirps of each of `count` cubes.

    Each window is processed as the frame of a radar with that many chirps, so it has the maps'
    scale and MIMO decoding. None spans two frames, since chirps are not evenly spaced there.
    """
    chirps = sensor.waveform.chirps
    if not MIN_WINDOW <= window <= chirps:
        raise UserError(f"--window {window}: give from {MIN_WINDOW} to a frame's {chirps} chirps")
    try:
        short = _with_chirps(sensor, window)
    except UserError as error:
        raise UserError(f"--window {window}: {error}") from None
    processor = Processor(short, settings)
    rows = short.cube_shape[1]
    spare = sensor.cube_shape[1] - rows
    steps = min(spare, max(math.ceil(2 * spare / rows), ENOUGH_COLUMNS // count))
    starts = np.linspace(0, spare, steps + 1).round().astype(int)

    def maps() -> Iterator[tuple[float, PowerMap]]:
        for frame in frames:
            if frame.adc is None:
                continue
            for start in starts:
                spectrum = processor.spectrum(frame.adc[:, start : start + rows])
                offset = start * sensor.chirp_period + short.frame_duration / 2
                yield frame.stamp / 1e9 + offset, processor.range_doppler(spectrum)

    pause = 1 / sensor.waveform.frame_rate - spare * sensor.chirp_period
    return _collect(
        maps(), gate, (pause if has_high_duty_cycle(sensor) else rows * sensor.chirp_period) / 2
    )


def default_window(sensor: Sensor) -> int:
    """Return the first count from half a frame's chirps that fits the MIMO code, or 0."""
    chirps = sensor.waveform.chirps
    for window in range(max(math.ceil(chirps / 2), MIN_WINDOW), chirps):
        with suppress(UserError):
            return _with_chirps(sensor, window).waveform.chirps
    return 0


def _with_chirps(sensor: Sensor, chirps: int) -> Sensor:
    values = sensor.model_dump(mode="json")
    values["waveform"]["chirps"] = chirps
    return load_sensor(values)


def _collect(maps: Iterable[tuple[float, PowerMap]], gate: Gate, reach: float) -> Spectrogram:
    """Take the strongest range cell. A sum over range would bury weak echoes in noise."""
    times, columns = [], []
    for time, power in maps:
        times.append(time)
        columns.append(gated(power, gate).power_db.max(axis=0))
    if not times:
        raise UserError("none of the chosen frames holds what the spectrogram is made from")
    return Spectrogram(np.array(columns), np.array(times), power.columns, reach)

"""What `radar-sim info` says of a sensor."""

import json
import math
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.antennas import LEAST_APERTURE
from radar_sim_ros.sensor.sources import Subframe


@dataclass(frozen=True)
class Figure:
    name: str
    value: float | str | None
    unit: str = ""


def describe(subframes: list[Subframe], as_json: bool) -> str:
    """The figures of a sensor or of each sub-frame, as aligned lines or as one JSON object."""
    tables = [_figures(subframe.sensor) for subframe in subframes]
    if len(tables) > 1:
        for number, (table, subframe) in enumerate(zip(tables, subframes, strict=True)):
            table[:0] = Figure("subframe", number), Figure("time_offset", subframe.time_offset, "s")
    if as_json:
        objects = [{figure.name: figure.value for figure in table} for table in tables]
        return json.dumps({"subframes": objects} if len(objects) > 1 else objects[0], indent=2)
    return "\n\n".join(
        "\n".join(f"{figure.name:<26}{_shown(figure)}" for figure in table) for table in tables
    )


def _shown(figure: Figure) -> str:
    if figure.value is None:
        return "none"
    number = f"{figure.value:.5g}" if isinstance(figure.value, float) else figure.value
    return f"{number} {figure.unit}".rstrip()


def _figures(sensor: Sensor) -> list[Figure]:
    waveform, antennas, frontend = sensor.waveform, sensor.antennas, sensor.frontend
    return [
        Figure("range_resolution", waveform.range_resolution, "m"),
        Figure("max_range", waveform.max_range, "m"),
        Figure("passband_range", _passband_range(sensor), "m"),
        Figure("velocity_resolution", sensor.velocity_resolution, "m/s"),
        Figure("max_velocity", sensor.max_velocity, "m/s"),
        Figure("azimuth_resolution_deg", _angular_resolution(sensor, axis=1), "deg"),
        Figure("elevation_resolution_deg", _angular_resolution(sensor, axis=2), "deg"),
        Figure("channels", sensor.channels),
        Figure("virtual_channels", sensor.virtual_channels),
        Figure("transmitters", len(antennas.tx)),
        Figure("receivers", len(antennas.rx)),
        Figure("mimo", waveform.mimo),
        Figure("code_length", sensor.round_length),
        Figure("adc", waveform.adc),
        Figure("samples", waveform.samples),
        Figure("chirps", waveform.chirps),
        Figure("start_frequency", waveform.start_frequency, "Hz"),
        Figure("slope", waveform.slope, "Hz/s"),
        Figure("sample_rate", waveform.sample_rate, "Hz"),
        Figure("chirp_interval", waveform.chirp_interval, "s"),
        Figure("burst_interval", waveform.burst_interval, "s"),
        Figure("bandwidth", waveform.bandwidth, "Hz"),
        Figure("wavelength", waveform.wavelength, "m"),
        Figure("frame_rate", waveform.frame_rate, "Hz"),
        Figure("frame_duration", sensor.frame_duration, "s"),
        Figure("tx_power_dbm", sensor.tx_power_dbm, "dBm"),
        Figure("antenna_gain_dbi", antennas.pattern.boresight_gain_dbi, "dBi"),
        Figure("polarization", antennas.polarization),
        Figure("noise_figure_db", frontend.noise_figure_db if frontend else None, "dB"),
        Figure("gain_db", frontend.gain_db if frontend else None, "dB"),
        Figure("adc_bits", frontend.adc_bits if frontend else None),
        Figure("adc_scale", sensor.adc_scale, "sqrt(W)"),
        Figure("snr_at_10_m_db", _snr_db(sensor, 10.0), "dB"),
        Figure("cube_bytes", 8 * math.prod(sensor.cube_shape), "B"),
        Figure("dca1000_lanes", sensor.dca1000.lanes if sensor.dca1000 else None),
        Figure("dca1000_swap_iq", sensor.dca1000.swap_iq if sensor.dca1000 else None),
    ]


def _passband_range(sensor: Sensor) -> float:
    """The farthest range that the filters pass within 3 dB of their best."""
    beat = np.linspace(0, sensor.waveform.band, 10_001)
    power = abs(sensor.response(beat)) ** 2
    return float(beat[power >= power.max() / 2][-1] / sensor.waveform.beat_per_metre)


def _snr_db(sensor: Sensor, distance: float) -> float:
    """Of 1 m^2 on the boresight, in one virtual channel over a frame, with no window or filter."""
    waveform, gain = sensor.waveform, 10 ** (sensor.antennas.pattern.boresight_gain_dbi / 10)
    echo = sensor.tx_power * (gain * waveform.wavelength) ** 2 / ((4 * np.pi) ** 3 * distance**4)
    echo *= max(float(abs(sensor.array_factor(np.eye(3)[0]))) ** 2, 1e-20)
    sent = sensor.rounds * np.count_nonzero(sensor.code[:, 0])
    return 10 * math.log10(echo * waveform.samples * sent / sensor.noise_power)


def _angular_resolution(sensor: Sensor, axis: int) -> float | None:
    """Degrees at boresight: wavelength / (N d), for N places a mean step d apart along the axis."""
    places = np.unique(np.round(sensor.antennas.virtual[:, axis] / sensor.waveform.wavelength, 3))
    if np.ptp(places) < LEAST_APERTURE:
        return None
    return min(180.0, math.degrees((len(places) - 1) / (len(places) * np.ptp(places))))

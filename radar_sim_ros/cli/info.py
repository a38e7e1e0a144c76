"""`radar-sim info`: a sensor's resolution, limits and array."""

import json
import math
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.antennas import LEAST_APERTURE
from radar_sim_ros.sensor.sources import Subframe


@dataclass(frozen=True)
class Quantity:
    name: str
    value: float | str | None
    unit: str = ""


def describe(subframes: list[Subframe], as_json: bool) -> str:
    """Return the quantities of each sub-frame, as aligned lines or as one JSON object."""
    tables = [_quantities(subframe.sensor) for subframe in subframes]
    if len(tables) > 1:
        for number, (table, subframe) in enumerate(zip(tables, subframes, strict=True)):
            table[:0] = (
                Quantity("subframe", number),
                Quantity("time_offset", subframe.time_offset, "s"),
            )
    if as_json:
        objects = [{quantity.name: quantity.value for quantity in table} for table in tables]
        return json.dumps({"subframes": objects} if len(objects) > 1 else objects[0], indent=2)
    return "\n\n".join(
        "\n".join(f"{quantity.name:<26}{_format(quantity)}" for quantity in table)
        for table in tables
    )


def _format(quantity: Quantity) -> str:
    if quantity.value is None:
        return "none"
    number = f"{quantity.value:.5g}" if isinstance(quantity.value, float) else quantity.value
    return f"{number} {quantity.unit}".rstrip()


def _quantities(sensor: Sensor) -> list[Quantity]:
    waveform, antennas, frontend = sensor.waveform, sensor.antennas, sensor.frontend
    return [
        Quantity("range_resolution", waveform.range_resolution, "m"),
        Quantity("max_range", waveform.max_range, "m"),
        Quantity("passband_range", _passband_range(sensor), "m"),
        Quantity("velocity_resolution", sensor.velocity_resolution, "m/s"),
        Quantity("max_velocity", sensor.max_velocity, "m/s"),
        Quantity("azimuth_resolution_deg", _angular_resolution(sensor, axis=1), "deg"),
        Quantity("elevation_resolution_deg", _angular_resolution(sensor, axis=2), "deg"),
        Quantity("channels", sensor.channels),
        Quantity("virtual_channels", sensor.virtual_channels),
        Quantity("transmitters", len(antennas.tx)),
        Quantity("receivers", len(antennas.rx)),
        Quantity("mimo", waveform.mimo),
        Quantity("code_length", sensor.round_length),
        Quantity("adc", waveform.adc),
        Quantity("samples", waveform.samples),
        Quantity("chirps", waveform.chirps),
        Quantity("start_frequency", waveform.start_frequency, "Hz"),
        Quantity("slope", waveform.slope, "Hz/s"),
        Quantity("sample_rate", waveform.sample_rate, "Hz"),
        Quantity("chirp_interval", waveform.chirp_interval, "s"),
        Quantity("burst_interval", waveform.burst_interval, "s"),
        Quantity("bandwidth", waveform.bandwidth, "Hz"),
        Quantity("wavelength", waveform.wavelength, "m"),
        Quantity("frame_rate", waveform.frame_rate, "Hz"),
        Quantity("frame_duration", sensor.frame_duration, "s"),
        Quantity("tx_power_dbm", sensor.tx_power_dbm, "dBm"),
        Quantity("antenna_gain_dbi", antennas.pattern.boresight_gain_dbi, "dBi"),
        Quantity("polarization", antennas.polarization),
        Quantity("noise_figure_db", frontend.noise_figure_db if frontend else None, "dB"),
        Quantity("gain_db", frontend.gain_db if frontend else None, "dB"),
        Quantity("adc_bits", frontend.adc_bits if frontend else None),
        Quantity("adc_scale", sensor.adc_scale, "sqrt(W)"),
        Quantity("snr_at_10_m_db", _snr_db(sensor, 10.0), "dB"),
        Quantity("cube_bytes", 8 * math.prod(sensor.cube_shape), "B"),
        Quantity("dca1000_lanes", sensor.dca1000.lanes if sensor.dca1000 else None),
        Quantity("dca1000_swap_iq", sensor.dca1000.swap_iq if sensor.dca1000 else None),
    ]


def _passband_range(sensor: Sensor) -> float:
    """Return the farthest range at which the IF filters are within 3 dB of their peak."""
    beat = np.linspace(0, sensor.waveform.band, 10_001)
    power = abs(sensor.response(beat)) ** 2
    return float(beat[power >= power.max() / 2][-1] / sensor.waveform.beat_per_metre)


def _snr_db(sensor: Sensor, distance: float) -> float:
    """Return the SNR of a 1 m^2 target on the boresight, in one virtual channel.

    The radar equation, Pt G^2 wavelength^2 / ((4 pi)^3 R^4), is integrated coherently over a frame,
    with no window or filter.
    """
    waveform, gain = sensor.waveform, 10 ** (sensor.antennas.pattern.boresight_gain_dbi / 10)
    echo = sensor.tx_power * (gain * waveform.wavelength) ** 2 / ((4 * np.pi) ** 3 * distance**4)
    echo *= max(float(abs(sensor.array_factor(np.eye(3)[0]))) ** 2, 1e-20)
    sent = sensor.rounds * np.count_nonzero(sensor.code[:, 0])
    return 10 * math.log10(echo * waveform.samples * sent / sensor.noise_power)


def _angular_resolution(sensor: Sensor, axis: int) -> float | None:
    """Return wavelength / (N d) in degrees, for N virtual elements at a mean spacing d."""
    positions = np.unique(
        np.round(sensor.antennas.virtual[:, axis] / sensor.waveform.wavelength, 3)
    )
    if np.ptp(positions) < LEAST_APERTURE:
        return None
    return min(180.0, math.degrees((len(positions) - 1) / (len(positions) * np.ptp(positions))))

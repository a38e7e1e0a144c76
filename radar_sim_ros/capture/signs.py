"""The signs that a board's wiring gives to the channels of a capture."""

import numpy as np

from radar_sim_ros.base.arrays import Complexes
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor import Sensor


def inverted_antennas(sensor: Sensor) -> str:
    """Check the sensor's `capture_signs`, and name the inverted antennas, counting from 1."""
    if (signs := sensor.capture_signs) is None:
        return ""
    names = []
    for kind, given, antennas in (
        ("tx", signs.tx, sensor.antennas.tx),
        ("rx", signs.rx, sensor.antennas.rx),
    ):
        if given and len(given) != len(antennas):
            raise UserError(
                f"the sensor's capture_signs.{kind} has {len(given)} signs for {len(antennas)} "
                "antennas; give one for each"
            )
        names += [f"{kind} {number}" for number, sign in enumerate(given, 1) if sign < 0]
    if -1 in signs.tx and sensor.waveform.mimo == "ddm":
        raise UserError("an inverted transmitter cannot be undone in ddm; remove capture_signs.tx")
    return " and ".join(names)


def with_signs_applied(cube: Complexes, sensor: Sensor) -> Complexes:
    """Invert the antennas that `capture_signs` marks. Doing it twice restores the cube."""
    if (signs := sensor.capture_signs) is None:
        return cube
    slots = cube.reshape(*cube.shape[:2], sensor.slots, -1) * np.array(signs.rx or 1, "f4")
    if -1 in signs.tx and sensor.waveform.mimo == "bpm":
        slots = _with_bpm_signs(slots, signs.tx, sensor)
        slots = slots.real + 0j if sensor.waveform.real else slots
        # Whole numbers stay whole, so that they still count as ADC counts.
        slots = np.round(slots) if (cube == np.round(cube)).all() else slots
    elif -1 in signs.tx:
        slots *= np.array(signs.tx, "f4")[:, None]
    return slots.reshape(cube.shape).astype(cube.dtype, copy=False)


def _with_bpm_signs(slots: Complexes, signs: tuple[int, ...], sensor: Sensor) -> Complexes:
    """Decode the transmitters, invert some, and encode them again.

    The chirps of a round are sent at different times, so each Doppler bin's phase is removed first.
    """
    code, waveform = sensor.code.real, sensor.waveform
    mixing = code * signs @ code.T / len(code)
    doppler = np.fft.fftfreq(slots.shape[1], sensor.chirp_period)
    delays = np.arange(len(code)) * waveform.chirp_interval
    motion = np.exp(2j * np.pi * np.outer(doppler, delays))[..., None]
    return np.fft.ifft(mixing @ (np.fft.fft(slots, axis=1) / motion) * motion, axis=1)

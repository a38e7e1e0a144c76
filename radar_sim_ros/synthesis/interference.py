"""Interference from another FMCW radar."""

import numpy as np

from radar_sim_ros.base.arrays import Complexes, phasor
from radar_sim_ros.base.device import Device
from radar_sim_ros.scene.motion import State
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.frontend import Interferer, watts
from radar_sim_ros.sensor.pattern import angles_of


def heard_from(sensor: Sensor, time_offset: float, pose: State, listener: State) -> Interferer:
    """Describe a simulated radar as an interferer at `listener`. It transmits while it samples."""
    waveform, line = sensor.waveform, pose.position - listener.position
    toward = -line[None] @ pose.rotation
    gain = sensor.antennas.pattern.gain(*angles_of(toward))[0]
    if sensor.antennas.tx_elements:
        gain *= abs(sensor.array_factor(toward / (np.linalg.norm(line) or 1))[0]) ** 2
    power = gain * sensor.transmitters_on
    return Interferer(
        position=tuple(line @ listener.rotation),
        eirp_dbm=sensor.tx_power_dbm + 10 * np.log10(max(power, 1e-20)),
        start_frequency=waveform.start_frequency,
        slope=waveform.slope,
        ramp_time=waveform.sampling_time,
        chirp_interval=waveform.chirp_interval + sensor.pause / sensor.slots,
        chirps=waveform.chirps * sensor.slots,
        frame_rate=waveform.frame_rate,
        time_offset=time_offset,
    )


def add_interference(
    cube: Complexes,
    sensor: Sensor,
    other: Interferer,
    stamp: int,
    rng: np.random.Generator,
    device: Device,
) -> None:
    """Add to `cube` (samples, chirps, slots, rx), in sqrt(W), for a frame at `stamp` nanoseconds.

    The mixer gives the difference of the two chirps, which passes while it is within the IF band:
    a burst if the slopes differ, and a false echo if they agree. The oscillators are independent,
    so each pair of chirps has a phase of its own.
    """
    waveform, (samples, chirps, slots, _) = sensor.waveform, cube.shape
    period = 1 / other.frame_rate
    fast = np.arange(samples)[:, None] / waveform.sample_rate
    start = (stamp / 1e9 - other.time_offset) % period - other.delay
    sent = np.arange(chirps * slots)
    time = (start + sent * waveform.chirp_interval + sent // slots * sensor.pause + fast) % period
    number, time_in_chirp = np.divmod(time, other.chirp_interval)
    beat = waveform.start_frequency - other.start_frequency + waveform.slope * fast
    beat = beat - other.slope * time_in_chirp
    lowest = -waveform.band if waveform.real else 0
    transmitting = (number < other.chirps) & (time_in_chirp < other.ramp_time)
    sample, chirp = np.nonzero(transmitting & (beat >= lowest) & (beat < waveform.band))

    own_time, their_time = fast[sample, 0], time_in_chirp[sample, chirp]
    cycles = (waveform.start_frequency + waveform.slope * own_time / 2) * own_time
    cycles -= (other.start_frequency + other.slope * their_time / 2) * their_time
    pairs, pair = np.unique(chirp + 1j * number[sample, chirp], return_inverse=True)
    burst = phasor(cycles + rng.random(len(pairs))[pair])
    burst *= sensor.response(abs(beat[sample, chirp]))
    places = tuple(device.put(np.stack([sample, chirp // slots, chirp % slots])))
    cube[places] += device.put(burst[:, None] * _at_receivers(sensor, other))


def _at_receivers(sensor: Sensor, other: Interferer) -> Complexes:
    """(rx,) sqrt(W), by Friis' equation for a plane wave of the antennas' own polarisation."""
    wavelength, distance = sensor.waveform.wavelength, np.linalg.norm(other.position)
    direction = np.array(other.position) / distance
    gain = sensor.antennas.pattern.gain(*angles_of(direction[None]))
    amplitude = np.sqrt(watts(other.eirp_dbm) * gain) * wavelength / (4 * np.pi * distance)
    return np.asarray(amplitude * phasor(-(np.array(sensor.antennas.rx) @ direction) / wavelength))

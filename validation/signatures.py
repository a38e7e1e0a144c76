"""What a radar measures of one object: its RCS from every side, and its micro-Doppler."""

from dataclasses import dataclass

import numpy as np
from scipy.signal.windows import blackmanharris

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.pipeline.rcs import RcsRange, View, mean_dbsm
from validation.ranges import RADAR, SENSOR, Keys, simulator, to_rcs

DISTANCE, RADAR_HEIGHT = 30.0, 0.6
ONE_CHANNEL = {"pattern": "isotropic", "tx": [[0, 0, 0]], "rx": [[0, 0, 0]]}


def _radar(distance: float, height: float, **waveform: float) -> Keys:
    sensor = SENSOR | {"antennas": ONE_CHANNEL, "waveform": waveform}
    return {"sensor": sensor, "position": [-distance, 0, height], "outputs": ["adc"]}


@dataclass(frozen=True)
class Pattern:
    aspect_deg: Floats
    """The radar's bearing from the object's nose."""
    dbsm: Floats

    @property
    def median(self) -> float:
        return float(np.median(self.dbsm))

    @property
    def mean(self) -> float:
        return mean_dbsm(self.dbsm)

    def near(self, *aspects_deg: float, within_deg: float = 10) -> float:
        """The median about these aspects, which one narrow flash cannot raise."""
        off = (self.aspect_deg[:, None] - aspects_deg + 180) % 360 - 180
        return float(np.median(self.dbsm[np.abs(off).min(axis=1) <= within_deg]))


def rcs_pattern(item: Keys, step_deg: float = 5, nose_deg: float = 0) -> Pattern:
    """Measure as `radar-sim rcs` does. `nose_deg` is the way the object faces in its own frame."""
    bench, aspects = RcsRange(item, RADAR), np.arange(0, 360, step_deg)
    elevation_deg = np.degrees(np.arcsin((RADAR_HEIGHT - bench.size[2] / 2) / DISTANCE))
    views = [View(DISTANCE, nose_deg + aspect, elevation_deg) for aspect in aspects]
    return Pattern(aspects, np.array([*bench.dbsm(views)]))


@dataclass(frozen=True)
class Spectrogram:
    time: Floats
    speed: Floats
    """m/s towards the radar."""
    power: Floats
    """(time, speed) m^2, summed over range."""

    @property
    def line(self) -> Floats:
        """(time,) the speed of the strongest echo."""
        return self.speed[self.power.argmax(axis=1)]

    def rhythm(self, values: Floats) -> float:
        """The strongest frequency in `values` (time,), Hz."""
        spectrum = np.abs(np.fft.rfft((values - values.mean()) * np.hanning(len(values)), 4096))
        return float(np.fft.rfftfreq(4096, self.time[1])[spectrum.argmax()])

    def span(self, floor_db: float = -35) -> Floats:
        """(2, time): the least and greatest speeds within `floor_db` of the mean total power."""
        seen = self.power > self.power.sum(axis=1).mean() * 10 ** (floor_db / 10)
        return np.array([(self.speed[row].min(), self.speed[row].max()) for row in seen]).T


def spectrogram(
    item: Keys, speed: float, frames: int, rate: float, aspect_deg: float = 0, distance: float = 6
) -> Spectrogram:
    """One Doppler spectrum a frame, of an object that comes at the radar, `aspect_deg` off.

    The radar keeps pace so that the range and aspect hold, and its own speed is taken out.
    """
    heading = np.radians(180 - aspect_deg)
    motion = {"velocity": [speed * np.cos(heading), speed * np.sin(heading), 0]}
    # Range rates of 3.5 times the speed, each way, do not alias.
    interval = 3.9e-3 / (4 * 3.5 * speed)
    sweep = {"samples": 64, "sample_rate": 8e6, "slope": 42e12}
    radar = _radar(distance, 0.5, **sweep, chirps=128, chirp_interval=interval, frame_rate=rate)
    placed = item | motion | {"rpy_deg": [0, 0, np.degrees(heading)]}
    sim = simulator(placed, radar=radar | motion, rays=1000, fov_deg=[40, 30])
    sensor = sim.scenario.radar().sensor
    cubes = np.array([frame.adc[..., 0] for frame in sim.frames(frames)], complex)

    window = blackmanharris(cubes.shape[2])
    spectra = np.fft.fftshift(np.fft.fft(cubes * window), axes=2)
    power = np.mean(np.abs(spectra) ** 2, axis=1) / (len(window) * window @ window)
    doppler = np.fft.fftshift(np.fft.fftfreq(len(window), interval))
    closing = -speed * np.cos(heading) - doppler * sensor.waveform.wavelength / 2
    rcs = to_rcs(sim, power / sensor.tx_power, distance)
    return Spectrogram(np.arange(frames) / rate, closing, rcs)

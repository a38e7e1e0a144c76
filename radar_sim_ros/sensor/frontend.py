"""The receiver, from the antenna port to the ADC's numbers."""

from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.settings import Fraction, Positive, Settings, Vector
from radar_sim_ros.sensor.sparse import SparseSettings
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT, RadioFrequency

THERMAL_NOISE_DENSITY = 1.380649e-23 * 290.0
"""kT at 290 K, in W/Hz."""

IfFrequency = Annotated[float, Field(ge=1e3, le=1e10)]


def watts(dbm: float) -> float:
    return 1e-3 * 10 ** (dbm / 10)


class Leakage(Settings):
    """The signal that couples straight from a transmitter into a receiver."""

    isolation_db: float = Field(gt=0, le=200)
    range: float = Field(default=0.04, ge=0, le=10)
    """Metres at which it appears."""


class PhaseNoise(Settings):
    """A phase-locked oscillator: flat within its loop's bandwidth, then 20 dB down a decade."""

    dbc_per_hz: float = Field(ge=-200, le=-60)
    """At an offset of 1 MHz."""
    bandwidth: IfFrequency = 1e6

    def density(self, offset: Floats) -> Floats:
        """L(f): power in 1 Hz on one side of the carrier, over the carrier's."""
        at_reference = 10 ** (self.dbc_per_hz / 10) * (1 + (1e6 / self.bandwidth) ** 2)
        return at_reference / (1 + (offset / self.bandwidth) ** 2)


class Interferer(Settings):
    """Another FMCW radar, received along the line of sight."""

    position: Vector
    """Metres, in this radar's frame."""
    eirp_dbm: float = Field(default=25.0, ge=-400, le=200)
    """Its power times its gain towards this radar."""
    start_frequency: RadioFrequency
    slope: float
    """Hz/s; negative for falling chirps."""
    ramp_time: Positive
    chirp_interval: Positive
    chirps: int = Field(default=2**31, ge=1)
    """Chirps per frame; by default it never pauses."""
    frame_rate: float = Field(default=10.0, ge=1e-3)
    time_offset: float = 0.0
    """The simulation time at which one of its frames starts."""

    @model_validator(mode="after")
    def _check_values(self) -> "Interferer":
        if not any(self.position):
            raise ValueError("position: cannot be the radar's own origin")
        if self.ramp_time > self.chirp_interval * (1 + 1e-9):
            raise ValueError("ramp_time is longer than chirp_interval; both are in seconds")
        if self.slope and not 1e6 <= abs(self.slope) * self.ramp_time <= self.start_frequency:
            raise ValueError("slope is in Hz/s (21 MHz/us is 21e12), and ramp_time in seconds")
        return self

    @property
    def delay(self) -> float:
        return float(np.linalg.norm(self.position)) / SPEED_OF_LIGHT


class Frontend(SparseSettings):
    """By default, a receiver of unit gain that adds white thermal noise and nothing else."""

    stored_if_set = ("channel_gain_db", "channel_phase_deg")

    noise_figure_db: float = Field(default=15.0, ge=0, le=100)
    """In the filters' passband."""
    late_noise_share: Fraction = 0.0
    """The share of that noise that is added after the filters."""
    gain_db: float = Field(default=0.0, ge=-100, le=200)
    highpass: tuple[IfFrequency, ...] = Field(default=(), max_length=8)
    """The corner of each first-order stage, Hz."""
    lowpass: IfFrequency | None = None
    """The highest beat frequency that the analogue chain passes in full, Hz."""
    passband: float = Field(default=1.0, ge=0.1, le=1)
    """The flat share of the low-pass filter's band. The rest is a raised-cosine roll-off."""
    leakage: Leakage | None = None
    phase_noise: PhaseNoise | None = None
    gain_error_db: float = Field(default=0.0, ge=0, le=10)
    phase_error_deg: float = Field(default=0.0, ge=0, le=180)
    """Standard deviations over the transmitters and receivers."""
    channel_gain_db: tuple[Annotated[float, Field(ge=-100, le=100)], ...] | None = None
    channel_phase_deg: tuple[float, ...] | None = None
    """Known errors of each virtual channel, `tx * n_rx + rx`. The random ones add to them."""
    adc_bits: int | None = Field(default=None, ge=2, le=16)
    full_scale_dbm: float = Field(default=10.0, ge=-200, le=100)
    """The tone, after the gain, that just clips."""
    interferers: tuple[Interferer, ...] = Field(default=(), max_length=64)
    mutual_interference: bool = False
    """Whether the scenario's other radars are interferers too."""

    def highpass_response(self, beat: Floats) -> Complexes:
        """The product of j f / (corner + j f)."""
        j_beat = 1j * beat.astype(np.float32)
        response = np.ones_like(j_beat)
        for corner in self.highpass:
            response *= j_beat / (corner + j_beat)
        return response

    def edge(self, band: float) -> float:
        """The beat frequency from which the filters pass nothing."""
        return min(band, self.lowpass / self.passband if self.lowpass else band)

    def response(self, beat: Floats, band: float) -> Complexes:
        """Both filters' gain, for an ADC that holds beat frequencies from 0 up to `band`."""
        edge = self.edge(band)
        fall = (edge - beat).astype(np.float32) / max(edge * (1 - self.passband), 1e-9)
        lowpass = np.sin(np.clip(fall, 0, 1) * np.float32(np.pi / 2)) ** 2 * (beat >= 0)
        return self.highpass_response(beat) * lowpass

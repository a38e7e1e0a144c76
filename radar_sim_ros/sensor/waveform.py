"""The FMCW chirp sequence."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    AfterValidator,
    Field,
    field_validator,
    model_validator,
)

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Positive
from radar_sim_ros.sensor.mimo import Scheme
from radar_sim_ros.sensor.sparse import SparseSettings

SPEED_OF_LIGHT = 299_792_458.0


def _in_hertz(value: float) -> float:
    if not 1e9 <= value <= 1e12:
        hint = f"; for {value:g} GHz write {value:g}e9" if 1 <= value <= 1000 else ""
        raise ValueError(f"{value:g} is not a radar frequency in Hz (1e9 to 1e12){hint}")
    return value


RadioFrequency = Annotated[float, AfterValidator(_in_hertz)]


class Waveform(SparseSettings):
    """Linear up-chirps, and how they are sampled."""

    stored_if_set = ("burst_interval",)

    start_frequency: RadioFrequency
    """Hz, at the first ADC sample."""
    slope: Positive
    """Hz/s."""
    sample_rate: Positive
    """Samples per second."""
    samples: int = Field(ge=2)
    """Per chirp."""
    chirps: int = Field(ge=1)
    """Per transmitter and frame; in BPM, per code word."""
    chirp_interval: Positive
    """Seconds from one chirp's start to the next, whichever transmitter sends it."""
    burst_interval: Positive | None = None
    """Seconds between two chirps of one channel, if a pause follows each round of chirps."""
    frame_rate: float = Field(default=10.0, ge=1e-3)
    """Frames per second."""
    mimo: Scheme = "tdm"
    ddm_bands: int | None = Field(default=None, ge=2, le=256)
    """The parts into which DDM divides the Doppler axis, the empty ones included."""
    adc: Literal["complex", "complex2x", "real"] = "complex"
    """`complex2x` is complex, with the image band in the upper half of its spectrum."""

    @field_validator("mimo", "adc", mode="before")
    @classmethod
    def _lower_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_sampling(self) -> "Waveform":
        if self.sampling_time > self.chirp_interval * (1 + 1e-9):
            raise ValueError(
                f"{self.samples} samples at a sample_rate of {self.sample_rate:g} Hz take "
                f"{self.sampling_time:g} s, more than the chirp_interval of "
                f"{self.chirp_interval:g} s"
            )
        if not 1e6 <= self.bandwidth <= self.start_frequency:
            raise ValueError(
                f"a slope of {self.slope:g} sweeps {self.bandwidth:g} Hz while sampling, outside "
                "1 MHz to the start_frequency; slope is in Hz/s (21 MHz/us is 21e12)"
            )
        return self

    @property
    def sampling_time(self) -> float:
        """Seconds for which one chirp is sampled."""
        return self.samples / self.sample_rate

    @property
    def bandwidth(self) -> float:
        """Hz swept while sampling."""
        return self.slope * self.sampling_time

    @property
    def centre_frequency(self) -> float:
        """Hz, half way from the first sample to the last."""
        return self.start_frequency + self.slope * (self.samples - 1) / (2 * self.sample_rate)

    @property
    def wavelength(self) -> float:
        """Metres, at the centre frequency."""
        return SPEED_OF_LIGHT / self.centre_frequency

    @property
    def range_resolution(self) -> float:
        """Metres per range bin: c / 2B."""
        return SPEED_OF_LIGHT / (2 * self.bandwidth)

    @property
    def real(self) -> bool:
        return self.adc == "real"

    @property
    def band(self) -> float:
        """Hz: the ADC holds beat frequencies from 0 up to this."""
        return self.sample_rate if self.adc == "complex" else self.sample_rate / 2

    @property
    def range_bins(self) -> int:
        return self.samples if self.adc == "complex" else (self.samples + 1) // 2

    @property
    def beats(self) -> Floats:
        """(range bins,) Hz."""
        return np.arange(self.range_bins) / self.sampling_time

    @property
    def max_range(self) -> float:
        """Metres at which the beat frequency leaves the ADC's band."""
        return self.band / self.beat_per_metre

    @property
    def beat_per_metre(self) -> float:
        """Hz: 2 S / c."""
        return 2 * self.slope / SPEED_OF_LIGHT

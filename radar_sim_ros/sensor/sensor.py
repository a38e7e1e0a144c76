"""A whole sensor, and the figures that follow from it."""

from typing import Any

import numpy as np
from pydantic import (
    Field,
    field_serializer,
    field_validator,
    model_validator,
)

from radar_sim_ros.base.arrays import Complexes, Floats, phasor
from radar_sim_ros.base.settings import unknown
from radar_sim_ros.sensor import mimo
from radar_sim_ros.sensor.antennas import Antennas
from radar_sim_ros.sensor.frontend import THERMAL_NOISE_DENSITY, Frontend, watts
from radar_sim_ros.sensor.raw_format import CaptureSigns, RawFormat
from radar_sim_ros.sensor.sparse import SparseSettings
from radar_sim_ros.sensor.waveform import Waveform

MAX_CUBE_BYTES = 512 * 2**20
MAX_ARRAY_SIZE = 2**19
"""Elements times area in square wavelengths, which sets the memory of the angle search."""
NEAR_FIELD = 0.5
"""Metres: the nearest targets that matter."""


class Sensor(SparseSettings):
    """All that is needed to synthesise or process one radar's cubes."""

    stored_if_set = ("dca1000", "capture_signs")

    waveform: Waveform
    antennas: Antennas
    tx_power_dbm: float = Field(default=12.0, ge=-100, le=100)
    frontend: Frontend | None = Frontend()
    """None is the ideal front end, which adds no noise."""
    dca1000: RawFormat | None = None
    capture_signs: CaptureSigns | None = None

    @field_validator("frontend", mode="before")
    @classmethod
    def _named_frontend(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return {} if value is None else value
        if value.lower() != "ideal":
            raise ValueError(
                unknown("front end", value, ["ideal", "{noise_figure_db, gain_db, ...}"])
            )
        return None

    @field_serializer("frontend")
    def _name_frontend(self, value: Frontend | None) -> Any:
        return value or "ideal"

    @model_validator(mode="after")
    def _check_burst_interval(self) -> "Sensor":
        waveform = self.waveform
        if waveform.burst_interval and waveform.mimo == "ddm":
            raise ValueError("burst_interval is for tdm and bpm; ddm needs evenly spaced chirps")
        if self.slots * waveform.chirp_interval > self.chirp_period * (1 + 1e-9):
            raise ValueError(
                f"{self.slots} chirps at a chirp_interval of {waveform.chirp_interval:g} s take "
                f"longer than the burst_interval of {self.chirp_period:g} s"
            )
        return self

    @model_validator(mode="after")
    def _check_mimo_code(self) -> "Sensor":
        waveform, count, length = self.waveform, len(self.antennas.tx), self.round_length
        if waveform.mimo == "bpm" and count.bit_count() != 1:
            raise ValueError(f"bpm needs 2, 4, 8... transmitters, and antennas.tx has {count}")
        if waveform.mimo == "ddm" and length <= count:
            raise ValueError(
                f"ddm_bands: {count} transmitters need at least {count + 1}, since an empty band "
                "tells them apart"
            )
        if waveform.mimo == "ddm" and waveform.chirps % length:
            lower = waveform.chirps // length * length
            raise ValueError(
                f"{waveform.chirps} chirps do not divide into the {length} bands of ddm; use "
                f"{f'{lower} or ' if lower else ''}{lower + length}"
            )
        return self

    @model_validator(mode="after")
    def _check_cube_size_and_duration(self) -> "Sensor":
        samples, chirps, channels = self.cube_shape
        size = 8 * samples * chirps * channels
        if size > MAX_CUBE_BYTES:
            raise ValueError(
                f"a cube of {samples} samples x {chirps} chirps x {channels} channels takes "
                f"{size >> 20} MiB of memory, and the limit is {MAX_CUBE_BYTES >> 20} MiB"
            )
        if chirps * self.chirp_period * self.waveform.frame_rate > 1 + 1e-9:
            raise ValueError(
                f"{chirps} chirps from each of {len(self.antennas.tx)} transmitters at a "
                f"chirp_interval of {self.waveform.chirp_interval:g} s take "
                f"{chirps * self.chirp_period:g} s, more than one frame at a frame_rate of "
                f"{self.waveform.frame_rate:g}"
            )
        return self

    @model_validator(mode="after")
    def _check_array_size(self) -> "Sensor":
        _, width, height = np.ptp(self.antennas.virtual, axis=0)
        elements = len(self.antennas.tx) + len(self.antennas.rx)
        if elements * width * height > MAX_ARRAY_SIZE * self.waveform.wavelength**2:
            raise ValueError(
                f"antennas: a virtual array {width:g} m wide and {height:g} m high has too many "
                "beams to hold in memory; positions are in metres"
            )
        return self

    @model_validator(mode="after")
    def _check_channel_errors(self) -> "Sensor":
        for key in ("channel_gain_db", "channel_phase_deg"):
            values = getattr(self.frontend, key, None)
            if values is not None and len(values) != self.virtual_channels:
                raise ValueError(
                    f"frontend.{key}: has {len(values)} values; give one for each of the "
                    f"{self.virtual_channels} virtual channels"
                )
        return self

    @property
    def round_length(self) -> int:
        """Chirps after which the MIMO code repeats."""
        return mimo.round_length(self.waveform.mimo, len(self.antennas.tx), self.waveform.ddm_bands)

    @property
    def code(self) -> Complexes:
        """(round_length, transmitters): each one's weight in each chirp of a round."""
        return mimo.code(self.waveform.mimo, len(self.antennas.tx), self.round_length)

    @property
    def rounds(self) -> int:
        """Repeats of the MIMO code in a frame."""
        return self.waveform.chirps * self.slots // self.round_length

    @property
    def slots(self) -> int:
        """How many chirps in a row the cube holds side by side, as channels."""
        return 1 if self.waveform.mimo == "ddm" else len(self.antennas.tx)

    @property
    def channels(self) -> int:
        """The cube's channels, indexed `slot * n_rx + rx`. In TDM a slot is a transmitter."""
        return self.slots * len(self.antennas.rx)

    @property
    def round_channels(self) -> int:
        """A spectrum's channels: each receiver in each chirp of a round."""
        return self.round_length * len(self.antennas.rx)

    @property
    def transmitters_on(self) -> int:
        """The number of transmitters that send in any one chirp."""
        return int(np.count_nonzero(self.code[0]))

    @property
    def virtual_channels(self) -> int:
        return len(self.antennas.tx) * len(self.antennas.rx)

    @property
    def channel_gains(self) -> Complexes:
        """(tx, rx) each virtual channel's known error, as a factor on its echoes."""
        frontend, none = self.frontend or Frontend(), (0.0,) * self.virtual_channels
        gain = 10 ** (np.array(frontend.channel_gain_db or none) / 20)
        turn = np.exp(1j * np.radians(frontend.channel_phase_deg or none))
        return np.asarray((gain * turn).reshape(len(self.antennas.tx), -1))

    @property
    def large_array(self) -> bool:
        """Whether near targets are within Fraunhofer's distance, 2 D^2 / wavelength."""
        reach = np.linalg.norm([*self.antennas.tx, *self.antennas.rx], axis=1).max()
        return bool(2 * (2 * reach) ** 2 / self.waveform.wavelength > NEAR_FIELD)

    @property
    def cube_shape(self) -> tuple[int, int, int]:
        """(samples, chirps, channels)."""
        return self.waveform.samples, self.waveform.chirps, self.channels

    @property
    def chirp_period(self) -> float:
        """Seconds between two chirps of one channel."""
        return self.waveform.burst_interval or self.slots * self.waveform.chirp_interval

    @property
    def pause(self) -> float:
        """Seconds for which the radar is silent after each round of chirps."""
        return self.chirp_period - self.slots * self.waveform.chirp_interval

    @property
    def round_steps(self) -> float:
        """Chirp intervals from one round's start to the next. With a pause it need not be whole."""
        return self.round_length + self.pause / self.waveform.chirp_interval

    @property
    def frame_duration(self) -> float:
        """Seconds from a frame's first sample to its last."""
        waveform = self.waveform
        last_chirp = waveform.chirps * self.chirp_period - waveform.chirp_interval - self.pause
        return last_chirp + (waveform.samples - 1) / waveform.sample_rate

    @property
    def max_velocity(self) -> float:
        """Range rates alias beyond plus or minus this many m/s: wavelength / (4 chirp period)."""
        return self.waveform.wavelength / (4 * self.chirp_period)

    @property
    def velocity_resolution(self) -> float:
        """m/s per Doppler bin."""
        return 2 * self.max_velocity / self.waveform.chirps

    def array_factor(self, directions: Floats) -> Complexes:
        """(directions,) the field of a transmitter's `tx_elements` together, over one element's."""
        elements = np.array(self.antennas.tx_elements or [(0, 0, 0, 0)], float, like=directions)
        path_offsets = directions @ elements[:, :3].T / self.waveform.wavelength
        return phasor(elements[:, 3] / 360 - path_offsets).sum(axis=-1)

    @property
    def tx_power(self) -> float:
        """Watts, of each transmitter that is on."""
        return watts(self.tx_power_dbm)

    @property
    def noise_power(self) -> float:
        """k T F fs in watts: the passband's noise density times the sample rate.

        For the ideal front end, this is k T fs, the reference for SNR.
        """
        figure_db = self.frontend.noise_figure_db if self.frontend else 0.0
        return THERMAL_NOISE_DENSITY * 10 ** (figure_db / 10) * self.waveform.sample_rate

    @property
    def quantised(self) -> bool:
        """Whether the cube holds whole ADC counts."""
        return bool(self.frontend and self.frontend.adc_bits)

    @property
    def adc_scale(self) -> float:
        """sqrt(W) at the antenna port for one unit of the cube."""
        if self.frontend is None:
            return 1.0
        unit = 1.0
        if self.frontend.adc_bits:
            # A real tone peaks at root two times its rms.
            peak = (watts(self.frontend.full_scale_dbm) * (1 + self.waveform.real)) ** 0.5
            unit = peak / 2 ** (self.frontend.adc_bits - 1)
        return float(unit * 10 ** (-self.frontend.gain_db / 20))

    def response(self, beat: Floats) -> Complexes:
        """The IF filters' complex gain at beat frequencies in Hz."""
        return (self.frontend or Frontend()).response(beat, self.waveform.band)

    @property
    def noise_shape(self) -> Floats:
        """(range bins,) the thermal noise's density over its value in the passband."""
        if self.frontend is None:
            return np.ones(self.waveform.range_bins)
        late, early = self.frontend.late_noise_share, abs(self.response(self.waveform.beats)) ** 2
        return late + (1 - late) * early.astype(float)

"""Whole paths inside a kernel, and their way out into a `Paths` record."""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.lanes import taken
from radar_sim_ros.propagation.legs import Leg, Setting, Stop
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT


@dataclass
class Echoes:
    amplitude: mi.Complex2f
    """In Sionna's sign convention, without the phase of the length."""
    length: mi.Float64
    rate: mi.Float
    departure: mi.Vector3f
    arrival: mi.Vector3f
    stops: tuple[Stop, ...]
    valid: mi.Bool

    @classmethod
    def at(
        cls,
        setting: Setting,
        out: Leg,
        turn: Stop,
        velocity: mi.Vector3f,
        back: Leg,
        coupling: mi.Complex2f,
    ) -> "Echoes":
        """Two legs that meet at `turn`. The amplitude is wavelength / (4 pi) times `coupling`."""
        length = out.length + back.length
        amplitude = coupling * (setting.stage.wavelength / (4 * dr.pi))
        # The comparison is false for NaN, which a collapsed face of a deforming mesh can give.
        wanted = (mi.Float(length) <= setting.longest) & (dr.abs(amplitude) > 0)
        return cls(
            amplitude=amplitude,
            length=length,
            rate=out.rate_to(velocity) + back.rate_to(velocity),
            departure=out.departure,
            arrival=back.departure,
            stops=(*out.stops, turn, *reversed(back.stops)),
            valid=out.valid & back.valid & wanted,
        )

    def record(self, lanes: mi.UInt32) -> Paths:
        """These lanes, on the host."""
        if not len(lanes):
            return Paths.concatenate([])
        own = taken(self, lanes)

        def fetch(arrays: list[mi.Float], dtype: type) -> np.ndarray:
            rows: np.ndarray = np.empty((len(arrays), len(lanes)), dtype)
            for row, array in zip(rows, arrays, strict=True):
                row[:] = array.numpy()
            return rows.T

        amplitude = np.empty(len(lanes), np.complex64)
        amplitude.real, amplitude.imag = own.amplitude.real.numpy(), -own.amplitude.imag.numpy()
        points = fetch([stop.point[axis] for axis in range(3) for stop in own.stops], np.float32)
        return Paths(
            amplitude=amplitude,
            delay=fetch([own.length], np.float64)[:, 0] / SPEED_OF_LIGHT,
            range_rate=fetch([own.rate], np.float32)[:, 0] / 2,
            departure=fetch(list(own.departure), np.float32),
            arrival=fetch(list(own.arrival), np.float32),
            kinds=fetch([stop.kind for stop in own.stops], np.uint8),
            objects=fetch([stop.owner for stop in own.stops], np.int32),
            points=points.reshape(len(lanes), len(own.stops), 3, order="F"),
        )

"""Within a kernel, what a wave gives in each chirp of a round and in each receiver."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import phasor
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value
from radar_sim_ros.base.device import Device
from radar_sim_ros.processing.beamformer import Beamformer
from radar_sim_ros.sensor import Sensor

DERIVATIVE_STEP = 0.01
"""The finite-difference step for a response's derivative, in beam spacings."""


@dataclass(frozen=True, eq=False)
class Responses:
    """A response is a row of complex128: the chirps, the transmitters and then the receivers.

    A plane wave's snapshot is the outer product of its chirps and its receivers.
    """

    elements: Any
    """(transmitters and then receivers, 3) in wavelengths."""
    code: Any
    """(chirps, transmitters), or None if the transmitters take turns."""
    phases: Any
    """(ambiguities, chirps) what each ambiguity leaves after motion compensation."""
    receivers: Any
    steps: Any
    """(axes, 2) the beams' spacing along each axis that the array can measure."""
    limits: Any
    energy: Any
    """In the snapshot of a wave of 1 sqrt(W) in each virtual channel."""

    @classmethod
    def of(cls, sensor: Sensor, beams: Beamformer, device: Device) -> "Responses":
        antennas, length, put = sensor.antennas, sensor.round_length, device.put
        coded, numbers = sensor.waveform.mimo != "tdm", np.arange(length)
        return cls(
            put(np.array(antennas.tx + antennas.rx) / sensor.waveform.wavelength),
            put(np.ascontiguousarray(sensor.code, complex)) if coded else None,
            put(phasor(np.outer(numbers, numbers) / length).astype(complex)),
            len(antennas.rx),
            put(np.diag(beams.steps)[beams.steps > 0]),
            tuple(beams.limits.tolist()),
            beams.signature_energy,
        )

    @property
    def length(self) -> Any:
        """The chirps of a round."""
        return self.phases.shape[0]

    def scratch(self, items: int, count: int, device: Device) -> Any:
        """Return room for `count` responses for each item of a kernel."""
        return device.scratch(items, (count, self.length + len(self.elements)), np.complex128)

    def chirps(self, responses: Array) -> Array:
        """Return that part of one response or of several."""
        return responses.transposed.between(0, self.length).transposed

    def rx(self, responses: Array) -> Array:
        size = responses.shape[-1]
        return responses.transposed.between(size - self.receivers, size).transposed

    def write(
        self, own: Array, cosines: list[Any], ambiguity: Any, curvature: Any = None, rx: bool = True
    ) -> None:
        """`curvature` is one over twice the distance of the wave's source, in wavelengths."""
        toward, elements = direction(*cosines), own.after(self.length)
        for number in ops.loop(self.elements.shape[0] - (0 if rx else self.receivers)):
            along = ops.dot(toward, place := self.elements[number].first(3))
            bent = 0 if curvature is None else bend(place, toward) * curvature
            elements[number] = ops.phasor(bent - along)
        for chirp in ops.loop(self.length):
            own[chirp] = self._coded(elements, chirp) * self.phases[ops.integer(ambiguity), chirp]

    def moved(self, cosines: list[Any], axis: Value, steps: Any) -> list[Any]:
        """Return direction cosines after so many `steps` along an axis."""
        return [own + steps * self.steps[axis, n] for n, own in enumerate(cosines)]

    def move(self, cosines: Array, axis: Value, steps: Value) -> None:
        """Move a direction by at most a beam's spacing, and keep it within the limits."""
        moved = zip(
            self.moved(cosines.first(2), axis, ops.clip(steps, -1, 1)), self.limits, strict=True
        )
        cosines[()] = [ops.clip(own, -limit, limit) for own, limit in moved]

    def _coded(self, transmitters: Array, chirp: Value) -> Any:
        if self.code is None:
            return transmitters[chirp]
        total = ops.complex_sum()
        for tx in ops.loop(self.code.shape[1]):
            total += self.code[chirp, tx] * transmitters[tx]
        return total


def bend(place: list[Any], toward: list[Any]) -> Any:
    """Return |p|^2 - (p . u)^2. Times a wave's curvature, it is the cycles that that adds at p."""
    along = ops.dot(toward, place)
    return ops.dot(place, place) - along * along


def direction(left: Any, up: Any) -> list[Any]:
    """Return the forward unit vector that has these direction cosines."""
    return [ops.sqrt(ops.maximum(1 - left * left - up * up, 0)), left, up]

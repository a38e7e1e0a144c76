"""Within a kernel, fit a few plane waves to a snapshot by least squares."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Floats, phasor
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Complex, Value, Variable
from radar_sim_ros.base.device import Device
from radar_sim_ros.processing.settings import MAX_TARGETS_PER_CELL
from radar_sim_ros.sensor import Sensor

DIAGONAL_LOADING = 1e-5
"""Keeps the systems solvable when two waves start from the same direction."""
DERIVATIVE_STEP = 0.01
"""The finite-difference step for a signature's derivative, in beam spacings."""
MAX_SIGNATURES = 3 * MAX_TARGETS_PER_CELL
"""Each wave has its own, and one a small step away along each axis."""
LEFT, UP, AMBIGUITY, POWER = range(4)
"""A wave's fields: its direction cosines, its Doppler ambiguity, and W in a virtual channel."""


@dataclass(frozen=True, eq=False)
class Fitter:
    """A wave's signature is the product of its response in each chirp of a round and in each
    receiver. So an inner product of two takes only as many terms as there are of both."""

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
    """Of a signature."""

    @classmethod
    def of(
        cls, sensor: Sensor, steps: Floats, limits: Floats, energy: float, device: Device
    ) -> "Fitter":
        antennas, length, put = sensor.antennas, sensor.round_length, device.put
        return cls(
            put(np.array(antennas.tx + antennas.rx) / sensor.waveform.wavelength),
            None
            if sensor.waveform.mimo == "tdm"
            else put(np.ascontiguousarray(sensor.code, complex)),
            put(phasor(np.outer(np.arange(length), np.arange(length)) / length).astype(complex)),
            len(antennas.rx),
            put(np.diag(steps)[steps > 0]),
            tuple(limits.tolist()),
            energy,
        )

    def scratch(self, items: int, device: Device) -> Any:
        """Return the working memory of so many fits: for each signature, its response in each
        chirp, and then at each element."""
        shape = MAX_SIGNATURES, len(self.phases) + len(self.elements)
        return device.scratch(items, shape, np.complex128)

    def fit(
        self,
        snapshot: Array,
        waves: Array,
        count: Any,
        refinements: int,
        residual: Array,
        factors: Array,
    ) -> tuple[Value, Value]:
        """Refine the first `count` `waves` by Gauss-Newton steps, and write their power.

        Return the energy of the `residual`, and the largest inner product of two signatures.
        """
        gram = ops.local(np.complex128, MAX_SIGNATURES + 1, MAX_SIGNATURES + 1)
        overlap = Variable(ops.double(0))
        for step in ops.loop(refinements + 1):
            axes = ops.where(step < refinements, self.steps.shape[0], 0)
            self._signatures(waves, count, axes, factors)
            self._gram(snapshot, factors, size := count * (1 + axes), gram)
            _take_differences(gram, count, axes)
            overlap.set(0)
            for wave in ops.loop(count):
                gram[wave, wave] *= 1 + DIAGONAL_LOADING
                for other in ops.loop(wave):
                    overlap.set(ops.maximum(overlap, gram[wave, other].power))
            scale = 1 / ops.sqrt(gram[size, size].real)
            _gauss_jordan(gram, 0, count, size)
            if refinements:
                with ops.when(axes > 0):
                    self._move(gram, waves, count, axes, scale)
        for wave in ops.loop(count):
            waves[wave, POWER] = gram[wave, count].power
        energy, first_rx = Variable(ops.double(0)), factors.shape[1] - self.receivers
        for chirp in ops.loop(self.phases.shape[0]):
            for rx in ops.loop(self.receivers):
                explained, channel = ops.complex_sum(), chirp * self.receivers + rx
                for wave in ops.loop(count):
                    explained += (
                        gram[wave, count] * factors[wave, chirp] * factors[wave, first_rx + rx]
                    )
                residual[channel] = left = snapshot[channel] - explained
                energy += left.power
        return energy, ops.sqrt(overlap)

    def _signatures(self, waves: Array, count: Value, axes: Value, factors: Array) -> None:
        """Write those of the waves, and then of the waves moved along each of the `axes`."""
        chirps = self.phases.shape[0]
        for axis in ops.loop(1 + axes):
            offsets = [Variable(ops.double(0)) for _ in (LEFT, UP)]
            with ops.when(axis > 0):
                for offset, step in zip(offsets, self.steps[axis - 1].first(2), strict=True):
                    offset.set(DERIVATIVE_STEP * step)
            for wave in ops.loop(count):
                own = factors[axis * count + wave]
                toward = direction(waves[wave, LEFT] + offsets[0], waves[wave, UP] + offsets[1])
                for element in ops.loop(self.elements.shape[0]):
                    own[chirps + element] = ops.phasor(
                        -ops.dot(toward, self.elements[element].first(3))
                    )
                phases = self.phases[ops.integer(waves[wave, AMBIGUITY])]
                for chirp in ops.loop(chirps):
                    own[chirp] = self._coded(own.after(chirps), chirp) * phases[chirp]

    def _coded(self, transmitters: Array, chirp: Value) -> Any:
        if self.code is None:
            return transmitters[chirp]
        total = ops.complex_sum()
        for tx in ops.loop(self.code.shape[1]):
            total += self.code[chirp, tx] * transmitters[tx]
        return total

    def _gram(self, snapshot: Array, factors: Array, size: Value, gram: Array) -> None:
        """Write the inner products of `size` signatures and, last, the snapshot."""
        chirps, first_rx = self.phases.shape[0], factors.shape[1] - self.receivers
        for row in ops.loop(size):
            own, total = factors[row], ops.complex_sum()
            for column in ops.loop(row):
                other = factors[column]
                at_rx = _inner(own.after(first_rx), other.after(first_rx), self.receivers)
                gram[row, column] = product = _inner(own, other, chirps) * at_rx
                gram[column, row] = product.conj()
            at_rx = _inner(own.after(first_rx), own.after(first_rx), self.receivers)
            gram[row, row] = _inner(own, own, chirps) * at_rx
            for chirp in ops.loop(chirps):
                heard = snapshot.after(chirp * self.receivers)
                total += own[chirp].conj() * _inner(own.after(first_rx), heard, self.receivers)
            gram[row, size], gram[size, row] = total, total.conj()
        gram[size, size] = _inner(snapshot, snapshot, snapshot.shape[0])

    def _move(self, gram: Array, waves: Array, count: Value, axes: Value, scale: Value) -> None:
        """Take a step of at most a beam's spacing, once the amplitudes have been eliminated."""
        size, slopes = count * (1 + axes), ops.local(np.complex128, MAX_SIGNATURES + 1)
        # Each slope is scaled by its wave's amplitude, and all by the snapshot's size.
        for axis in ops.loop(1, 1 + axes):
            for wave in ops.loop(count):
                slopes[axis * count + wave] = gram[wave, size] * (scale / DERIVATIVE_STEP)
        slopes[size] = Complex(scale, 0)
        for row in ops.loop(count, size):
            for column in ops.loop(count, size + 1):
                # Diagonal loading adds the amplitudes to the residual, so subtract them again.
                overcount = ops.complex_sum()
                for wave in ops.loop(count):
                    overcount += gram[wave, row].conj() * gram[wave, column]
                left = gram[row, column] - overcount * (DIAGONAL_LOADING * self.energy)
                normal = (left * slopes[column] * slopes[row].conj()).real
                gram[row, column] = Complex(normal + DIAGONAL_LOADING * (row == column), 0)
        _gauss_jordan(gram, count, size, size)
        for axis in ops.loop(axes):
            for wave in ops.loop(count):
                move = ops.clip(gram[(1 + axis) * count + wave, size].real, -1, 1)
                for field, limit in zip((LEFT, UP), self.limits, strict=True):
                    moved = waves[wave, field] + move * self.steps[axis, field]
                    waves[wave, field] = ops.clip(moved, -limit, limit)


def direction(left: Any, up: Any) -> list[Any]:
    """Within a kernel, return the forward unit vector that has these direction cosines."""
    return [ops.sqrt(ops.maximum(1 - left * left - up * up, 0)), left, up]


def _inner(a: Array, b: Array, count: Value) -> Complex:
    total = ops.complex_sum()
    for index in ops.loop(count):
        own = a[index]
        total += Complex(ops.double(own.real), -ops.double(own.imag)) * b[index]
    return total


def _take_differences(gram: Array, count: Value, axes: Value) -> None:
    """Subtract each wave's signature from those that are a step away, in the columns and rows."""
    for matrix in (gram, gram.transposed):
        for axis in ops.loop(1, 1 + axes):
            for wave in ops.loop(count):
                for column in ops.loop(count * (1 + axes) + 1):
                    matrix[axis * count + wave, column] -= matrix[wave, column]


def _gauss_jordan(system: Array, first: Any, end: Value, last: Value) -> None:
    """Eliminate the unknowns from `first` to `end`, in the rows from `first` to before `last`.

    In the later columns, up to `last`, their rows then hold the solutions, and the other rows their
    Schur complement.
    """
    for unknown in ops.loop(first, end):
        pivot, scale = system[unknown], 1 / system[unknown, unknown].real
        for column in ops.loop(unknown + 1, last + 1):
            pivot[column] *= scale
        for row in ops.loop(first, last):
            ops.skip_if(row == unknown)
            factor = system[row, unknown]
            for column in ops.loop(unknown + 1, last + 1):
                system[row, column] -= factor * pivot[column]

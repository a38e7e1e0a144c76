"""Remove a near wave's curvature across a large array: (|p|^2 - (p . u)^2) / 2 R at element p."""

from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import Device
from radar_sim_ros.processing.beamformer import Beamformer, likeliest
from radar_sim_ros.processing.responses import bend, direction
from radar_sim_ros.sensor import Sensor

MIN_FOCUS_RANGE = 0.2
"""Metres."""
MAX_FOCUS_ERROR = 1 / 32
"""Cycles, at any element."""


def curvature_at(distance: Floats, wavelength: float) -> Floats:
    """Return one over twice the distance in wavelengths."""
    return wavelength / (2 * np.maximum(distance, MIN_FOCUS_RANGE))


class Focuser:
    """For TDM, where each channel has one transmitter."""

    def __init__(self, sensor: Sensor, beams: Beamformer, device: Device) -> None:
        self._beams, self._device, self._wavelength = beams, device, sensor.waveform.wavelength
        ends = sensor.antennas.tx, sensor.antennas.rx
        self._ends = tuple(device.put(np.array(own) / self._wavelength) for own in ends)

    def __call__(
        self, snapshots: Complexes, distance: Floats, in_beam: Floats
    ) -> tuple[Complexes, Floats]:
        """Return the snapshots focused on their strongest waves, and what the beams find in them.

        `distance` is on the host.
        """
        device, count = self._device, len(snapshots)
        scale = device.put(curvature_at(distance, self._wavelength))
        focused, again = device.empty(snapshots.shape, np.complex64), device.zeros(count, bool)
        arguments = snapshots, self._ends, scale, focused, again
        # Take u as the boresight first, and search again only where that is too coarse.
        device.run(_focus, count, None, *arguments)
        found = self._beams(focused, in_beam)
        device.run(_focus, count, found, *arguments)
        cells = device.candidates(again)
        found[cells] = self._beams(focused.take(cells, axis=0), in_beam.take(cells))
        return focused, found


def _focus(
    cell: Value,
    found: Array | None,
    snapshots: Array,
    ends: tuple[Array, Array],
    scale: Array,
    focused: Array,
    again: Array,
) -> None:
    toward: list[Any] = [1.0, 0.0, 0.0]
    if found is not None:
        toward, error = direction(*found[cell, likeliest(found[cell])].first(2)), Variable(0.0)
        for elements in ends:
            for number in ops.loop(elements.shape[0]):
                along = ops.dot(toward, own := elements[number].first(3))
                error.set(ops.maximum(error, abs(along * along - own[0] * own[0])))
        ops.skip_if(error * scale[cell] <= MAX_FOCUS_ERROR)
        again[cell] = True

    def cycles(element: Array) -> Any:
        return -bend(element.first(3), toward) * scale[cell]

    for tx in ops.loop(ends[0].shape[0]):
        sent = cycles(ends[0][tx])
        for rx in ops.loop(receivers := ends[1].shape[0]):
            turn, channel = ops.phasor(sent + cycles(ends[1][rx])), tx * receivers + rx
            focused[cell, channel] = snapshots[cell, channel] * turn

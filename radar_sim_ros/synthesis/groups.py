"""Divide a trace's paths into groups, each of which takes one transform for each channel."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, Ints, phasor
from radar_sim_ros.base.device import Device
from radar_sim_ros.propagation.path_arrays import Bounces, Waves
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT
from radar_sim_ros.synthesis import path_tones
from radar_sim_ros.synthesis.cpu import CpuSum
from radar_sim_ros.synthesis.gpu import GpuSum
from radar_sim_ros.synthesis.grid import Grid, Sampling, grid_for
from radar_sim_ros.synthesis.path_tones import BRIEF, LASTING, RATE_UNIT, Output, Sweep
from radar_sim_ros.synthesis.tones import Tone, Tones

BAND_BINS = 4000
"""The most Doppler bins in one transform, which bounds its memory."""
BAND_CURVATURE = 3e-3
"""The most cycles for S tau' (band's width) (block's length)^2, which bounds the dropped term."""
MAX_TONES = 2**19
"""The most tones of brief paths in one transform, which bounds its memory."""
OnDevice = tuple[Waves, Bounces | None]


class Sum(Protocol):
    """Steps 1 to 3 of the transform, for one group of tones."""

    channels_at_once: int

    def __call__(self, channels: Floats) -> Complexes:
        """Return (samples, period, channels), for a table with a row for each of `Channels`."""


@dataclass(frozen=True, eq=False)
class Group:
    sum: Sum
    factor: Complexes
    """(samples, chirps) what the transform's result is multiplied by."""
    brief: bool = False
    """Whether the result needs an FFT over the chirps."""


class Groups:
    """Groups the paths that are within the IF band. An `explicit` array sees curved wavefronts."""

    def __init__(self, sensor: Sensor, sampling: Sampling, explicit: bool, device: Device) -> None:
        self._sensor, self._sampling, self._device = sensor, sampling, device
        self._explicit, self._sweep = explicit, Sweep.of(sensor, device)
        self._grid = grid_for(sampling)
        self._correction = device.put(self._grid.correction.astype(np.complex64))

    def __call__(self, paths: Paths) -> Iterator[Group]:
        device, waves = self._device, Waves.of(paths, self._device)
        if self._sensor.antennas.tx_elements:
            factor = self._sensor.array_factor(waves.departure.T)
            waves = replace(waves, amplitude=waves.amplitude * factor)
        own = waves, Bounces.of(paths, device) if self._explicit else None
        kinds, extremes = device.empty(len(waves), np.uint8), device.put(np.full(2, -(2**62)))
        device.run(path_tones.survey, len(waves), waves, self._sweep, kinds, extremes)
        below, above = device.get(extremes).tolist()
        if -below <= above:
            yield from self._bands(own, kinds, -below * RATE_UNIT, above * RATE_UNIT)
        if paths.span is not None:
            yield from self._brief(own, np.flatnonzero(device.get(kinds) == BRIEF), paths.span)

    def _bands(self, paths: OnDevice, kinds: Ints, low: float, high: float) -> Iterator[Group]:
        """Yield the paths that last for all chirps, in groups of similar rate."""
        sweep, duration = self._sweep, self._sampling.chirps * self._sampling.period
        fastest = max(-low, high)
        curvature = sweep.slope * fastest * duration**2 / BAND_CURVATURE
        per_band = max(sweep.carrier * duration / BAND_BINS, curvature)
        if max(high - low, fastest) * per_band < 1:
            yield self._band(paths, kinds, None, low, high, 0.0)
            return
        indices = np.flatnonzero(kinds == LASTING)
        rate = paths[0].range_rate.take(indices).astype(float) * (2 / SPEED_OF_LIGHT)
        band = ((rate - low) * per_band).astype(int)
        for number in self._device.get(np.unique(band)).tolist():
            ends = low + number / per_band, min(low + (number + 1) / per_band, high)
            own = indices.take(np.flatnonzero(band == number))
            yield self._band(paths, kinds, own, *ends, sum(ends) / 2)

    def _band(
        self,
        paths: OnDevice,
        kinds: Ints,
        indices: Ints | None,
        low: float,
        high: float,
        reference: float,
    ) -> Group:
        sampling, sweep, grid, factor = self._sampling, self._sweep, self._grid, self._correction
        # A tone's Doppler also has the term -S tau tau'.
        fastest = max(-low, high)
        margin = (sweep.edge + sweep.carrier * fastest) * fastest
        lowest = ((low - reference) * sweep.carrier - margin) * sampling.period
        highest = ((high - reference) * sweep.carrier + margin) * sampling.period
        if reference:
            walk = reference * sampling.period * sampling.time
            cycles = (sweep.carrier * sampling.stretch - sweep.slope * walk / 2) * walk
            factor = factor * self._device.put(phasor(cycles))
        count = len(kinds if indices is None else indices)
        arguments = kinds, indices, reference, sampling.period, grid.mean_square_time
        own = self._sum(path_tones.lasting_tones, count, paths, grid, (lowest, highest), arguments)
        return Group(own, factor)

    def _brief(self, paths: OnDevice, indices: Ints, span: Floats) -> Iterator[Group]:
        """Yield a tone for each path at `indices`, in each chirp of its `span`."""
        sampling, put = self._sampling, self._device.put
        grid, chirps = grid_for(replace(sampling, sweep=0.0, tick=0.0)), sampling.chirps
        times = (np.arange(chirps) - (chirps - 1) / 2) * sampling.period
        first, end = np.searchsorted(times, span[indices].T)
        counts = np.maximum(end - first, 0)
        chirp = (first - np.cumsum(counts) + counts).repeat(counts) + np.arange(counts.sum())
        chosen = np.stack([indices.repeat(counts), chirp])
        middles = put(sampling.time[sampling.samples // 2] * sampling.period)
        factor = put(grid.correction / chirps * phasor(np.arange(chirps) * (chirps // 2) / chirps))
        for start in range(0, len(chirp), MAX_TONES):
            own = put(chosen[:, start : start + MAX_TONES])
            count, arguments = own.shape[1], (own, middles)
            summed = self._sum(path_tones.brief_tones, count, paths, grid, (-0.5, 0.5), arguments)
            yield Group(summed, factor, brief=True)

    def _sum(
        self,
        kernel: Callable[..., None],
        count: int,
        paths: OnDevice,
        grid: Grid,
        doppler: tuple[float, float],
        arguments: tuple[Any, ...],
    ) -> Sum:
        """Run a `kernel` that writes tones within the limits `doppler`, in cycles a chirp."""
        device, curved = self._device, self._explicit
        first, last = (math.floor(own * grid.period) for own in doppler)
        table = device.empty((count, Tone.fields(curved)), np.float32)
        tones = Tones(table, curved, first - 1, last - first + 3)
        output = Output(tones, grid.rows, grid.period)
        device.run(kernel, count, paths, self._sweep, output, *arguments)
        return GpuSum(grid, tones, device) if device.is_gpu else CpuSum(grid, tones)

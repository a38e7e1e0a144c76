"""Lower bounds on each stage's time: its library calls alone, without our code."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import finufft
import numpy as np
import scipy.fft

from radar_sim_ros.base.arrays import Complexes
from radar_sim_ros.base.backend import dr
from radar_sim_ros.base.thread_pool import thread_pool
from radar_sim_ros.pipeline.tracer import Tracer
from radar_sim_ros.propagation.geometry.caster import Segment
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.scenario.scenario import Radar
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.synthesis.transform import TOLERANCE, UPSAMPLING


def bare_casting(
    tracer: Tracer, radar: Radar, snapshot: Snapshot
) -> tuple[Paths, Callable[[], None]]:
    """A snapshot's paths, and a function that only casts their rays again.

    It leaves out the casts that follow a segment on through slabs.
    """
    casts: list[Callable[[], Any]] = []

    def record(method: Callable[..., Any], segment: Segment, *rest: Any, **options: Any) -> Any:
        dr.eval(segment)
        casts.append(partial(method, replace(segment), *rest, **options))
        return casts[-1]()

    recorder = copy(snapshot.caster)
    recorder.first_hit = partial(record, snapshot.caster.first_hit)
    recorder.is_clear = partial(record, snapshot.caster.is_clear)
    paths = tracer.solve(radar, replace(snapshot, caster=recorder))

    def cast_again() -> None:
        for cast in casts:
            cast()
        dr.sync_thread()

    return paths, cast_again


def bare_nufft(paths: Paths, sensor: Sensor) -> Callable[[], Complexes]:
    """FINUFFT's type-1 transform for each channel, which has neither range walk nor squint."""
    waveform = sensor.waveform
    beat = paths.delay * waveform.slope / waveform.sample_rate
    doppler = paths.range_rate * (2 * sensor.chirp_period / waveform.wavelength)
    points = [(2 * np.pi * (cycles % 1)).astype(np.float32) for cycles in (beat, doppler)]
    options = {"eps": TOLERANCE, "upsampfac": UPSAMPLING, "nthreads": 1, "spread_sort": 0}

    def channel(_: int) -> Complexes:
        return finufft.nufft2d1(*points, paths.amplitude, sensor.cube_shape[:2], **options)

    pool = thread_pool()
    return lambda: np.stack(list(pool.map(channel, range(sensor.channels))), axis=2)


def bare_ffts(cube: Complexes) -> Complexes:
    return scipy.fft.fft2(cube, axes=(0, 1))

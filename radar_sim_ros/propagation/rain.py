"""Rain's volume clutter, as scatterers that each stand for the drops in a part of the beam."""

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import (
    hash_combine,
    kernel,
    struct,
    table,
    uniform,
    upload_indices,
)
from radar_sim_ros.propagation.device_paths import NO_OWNER, Echoes
from radar_sim_ros.propagation.geometry.caster import Caster
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.propagation.legs import (
    DIFFUSE,
    PathVertex,
    SolverContext,
    segment_between,
    trace_leg,
)
from radar_sim_ros.propagation.optics.points import co_polar
from radar_sim_ros.propagation.raindrops import FALL_SPEEDS, reflectivities
from radar_sim_ros.propagation.transmission import Walk, walk
from radar_sim_ros.scene.weather import Weather
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.pattern import Pattern

DROPS = 2**16
"""The number of scatterers in a frame."""
NEAREST = 0.1
"""Metres. There is no rain nearer to the radar than this."""
NEAR_BINS = 20
"""The scatterers per metre fall as 1 / (range + this many range bins), as far rain is weak."""
FLATTENING = 0.5
"""Directions and sizes are sampled by this power of their echo. The edges of the Doppler spectrum
then hold many weak scatterers, where a few strong ones would be detected as targets."""
GRID_STEPS = 256
"""The steps in azimuth and in elevation over which the beam is sampled."""
CIRCULAR_SHARE = 0.01
"""The share of rain's echo that a circularly polarised radar receives. Spheres would give none."""
ROOF_HEIGHT = 200.0
"""Metres. It does not rain under a surface that is up to this far above."""


@struct
class _Samples:
    """Equally likely directions and drop sizes, `DROPS` of each."""

    directions: mi.Float
    """Four per row: a direction, and the solid angle if the whole beam were like it."""
    sizes: mi.Float
    """Two per row: a fall speed, and the RCS per volume if all the rain were like it."""


@struct
class _Drops:
    point: mi.Vector3d
    velocity: mi.Vector3f
    strength: mi.Complex2f
    """The coupling for unit fields, with the spreading loss of both legs."""


class Rain:
    """The drops are drawn anew for each frame, and move steadily through its traces."""

    def __init__(
        self, weather: Weather, sensor: Sensor, fov_deg: tuple[float, float], seed: int
    ) -> None:
        self._wind, self._seed, self._middle = weather.wind, seed, sensor.frame_duration / 2
        by_size = reflectivities(weather, sensor.waveform.centre_frequency)
        share = CIRCULAR_SHARE if sensor.antennas.jones[1].imag else 1
        directions, solid_angles = _beam_samples(sensor.antennas.pattern, fov_deg)
        sizes, counts = _sample(by_size)
        rows = [directions, solid_angles], [FALL_SPEEDS[sizes], by_size[sizes] * counts * share]
        self._samples = _Samples(*(table(np.column_stack(own), mi.Float) for own in rows))
        self._lanes = upload_indices(np.arange(DROPS))

    def echoes(self, context: SolverContext, snapshot: Snapshot) -> list[Echoes]:
        radar, instant, caster = snapshot.radar, snapshot.instant, snapshot.caster
        drift, up = np.array([self._wind - radar.velocity, (0, 0, 1)]) @ radar.rotation
        motion = table([*drift, instant.elapsed / 1e9 - self._middle, *up, 0], mi.Float)
        key = table(np.array([self._seed, instant.radar, instant.stamp], np.int64), mi.UInt64)
        return [_echoes(context, *_draw(context, caster, self._samples, motion, key, self._lanes))]


def _sample(power: Floats) -> tuple[Ints, Floats]:
    """Return `DROPS` indices into `power`, and the inverse of each one's probability."""
    weights = power**FLATTENING + np.finfo(float).tiny
    marks = (np.arange(DROPS) + 0.5) / DROPS * weights.sum()
    chosen = np.searchsorted(np.cumsum(weights), marks)
    return chosen, weights.sum() / weights[chosen]


def _beam_samples(pattern: Pattern, fov_deg: tuple[float, float]) -> tuple[Floats, Floats]:
    """Return directions, densest where the gain is high, and their inverse density in sr."""
    width = np.radians(fov_deg)
    cells = np.indices((GRID_STEPS, GRID_STEPS)).reshape(2, -1).T
    azimuth, elevation = (((cells + 0.5) / GRID_STEPS - 0.5) * width).T
    chosen, counts = _sample(pattern.gain(azimuth, elevation) ** 2 * np.cos(elevation))
    within = np.random.default_rng(0).random((DROPS, 2))
    azimuth, elevation = (((cells[chosen] + within) / GRID_STEPS - 0.5) * width).T
    level = np.cos(elevation)
    directions = level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)
    cell_angles = level * width.prod() / GRID_STEPS**2
    return np.column_stack(directions), cell_angles * counts


@kernel
def _draw(
    context: SolverContext,
    caster: Caster,
    samples: _Samples,
    motion: mi.Float,
    key: mi.UInt64,
    lane: mi.UInt32,
) -> tuple[_Drops, Walk, mi.Bool]:
    """Return the drops, the walk to them from the radar, and whether they have no roof above."""
    own = hash_combine(0, *(dr.gather(mi.UInt64, key, mi.UInt32(n)) for n in range(3)), lane)
    radial, angular, size, phase = (uniform(hash_combine(own, n)) for n in range(4))
    offset = NEAR_BINS * context.range_bin
    span = dr.maximum(dr.log((context.max_length / 2 + offset) / (NEAREST + offset)), 0)
    shifted = (NEAREST + offset) * dr.exp((mi.Float(lane) + radial) / DROPS * span)
    distance, depth = shifted - offset, shifted * span / DROPS
    sample = dr.gather(mi.Vector4f, samples.directions, mi.UInt32(angular * DROPS))
    fall_speed, reflectivity = dr.gather(mi.Vector2f, samples.sizes, mi.UInt32(size * DROPS))

    drift, up = (dr.gather(mi.Vector4f, motion, mi.UInt32(n)) for n in range(2))
    middle, velocity = sample.xyz * distance, drift.xyz - fall_speed * up.xyz
    amplitude = dr.sqrt(reflectivity * sample.w * depth / (4 * dr.pi)) / distance
    drops = _Drops(
        mi.Vector3d(middle) + mi.Vector3d(velocity * drift.w),
        velocity,
        dr.exp(mi.Complex2f(0, dr.two_pi * phase)) * amplitude,
    )
    sight = segment_between(mi.Vector3f(0), middle, mi.Bool(True))
    overhead = segment_between(middle, middle + ROOF_HEIGHT * up.xyz, mi.Bool(True))
    return drops, walk(context, caster, sight), caster.is_clear(overhead)


@kernel
def _echoes(context: SolverContext, drops: _Drops, sight: Walk, unroofed: mi.Bool) -> Echoes:
    leg = trace_leg(context, (), drops.point, passage=sight.passage)
    leg.valid &= sight.clear & unroofed
    vertex = PathVertex(mi.UInt32(DIFFUSE), mi.UInt32(NO_OWNER), mi.Vector3f(drops.point))
    coupling = drops.strength * co_polar(context, leg, leg)
    return Echoes.at(context, leg, vertex, drops.velocity, leg, coupling).kept()

"""The path solver of one radar."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.atmosphere import specific_loss
from radar_sim_ros.propagation.covers import Covers
from radar_sim_ros.propagation.crossings import FIRST_CAPACITY, Crossings, CrossingsFullError
from radar_sim_ros.propagation.device.kernels import table, upload
from radar_sim_ros.propagation.device.lockstep import run
from radar_sim_ros.propagation.device.threads import single_threaded
from radar_sim_ros.propagation.facets import facet_echoes
from radar_sim_ros.propagation.fields import Antenna, Slabs
from radar_sim_ros.propagation.finishing import Finisher
from radar_sim_ros.propagation.fluctuation import Fluctuation
from radar_sim_ros.propagation.geometry.world import Roles, Snapshot, World
from radar_sim_ros.propagation.legs import SolverContext
from radar_sim_ros.propagation.optics.echoes import Optics, all_echoes
from radar_sim_ros.propagation.optics.reflectors import REFLECTOR_PROBES, find_reflectors
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.propagation.rain import Rain
from radar_sim_ros.propagation.rotor_paths import (
    RotorTracer,
    with_rotors_tagged,
    without_rotor_echoes,
)
from radar_sim_ros.propagation.sbr.lattice import Lattice
from radar_sim_ros.propagation.sbr.search import RaySearch
from radar_sim_ros.propagation.settings import SolverSettings
from radar_sim_ros.scene.catalogue import ALWAYS_OPAQUE, resolve_material
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.weather import Weather
from radar_sim_ros.sensor import Sensor

WIDEST_ANGLE_BIN = 0.25
"""Radians. Even a radar that resolves no angle gets scatterers enough for bins this wide."""


def _angle_bin(sensor: Sensor) -> float:
    """Return the radians that the virtual array resolves along its greatest extent."""
    extent = np.linalg.norm(np.ptp(sensor.antennas.tx, axis=0) + np.ptp(sensor.antennas.rx, axis=0))
    return 1 / max(float(extent) / sensor.waveform.wavelength, 1 / WIDEST_ANGLE_BIN)


class Solver:
    crossing_rows = FIRST_CAPACITY
    """All solvers of the process share it, or each of a data set's would trace its frame twice."""

    def __init__(
        self,
        world: World,
        sensor: Sensor,
        settings: SolverSettings,
        materials: Mapping[str, Material],
        seed: int,
        weather: Weather,
        covers: Covers | None,
    ) -> None:
        self._world, self._settings, self._waveform = world, settings, sensor.waveform
        pattern = sensor.antennas.pattern
        fov_deg = settings.fov_deg or pattern.coverage_deg
        self._max_range = settings.max_range or sensor.waveform.max_range
        frequency = sensor.waveform.centre_frequency
        resolved = [
            resolve_material(weather.wetted(m, materials), materials, frequency)
            for m in world.materials
        ]
        self._slabs = Slabs.of(tuple(resolved), sensor.waveform)
        opaque = [
            n for n, m in enumerate(world.materials) if m in ALWAYS_OPAQUE and m not in materials
        ]
        losses = Crossings.losses_of(self._slabs, sensor.waveform.wavelength, opaque)
        self._losses = table(losses, mi.Float)
        self._sheets_transmit, self._thin_solids = np.isfinite(losses[:, 0]).any(), losses[:, 2]
        antenna = Antenna.of(sensor.antennas, fov_deg)
        self._antenna = replace(antenna, covers=covers.tables()) if covers else antenna
        half_span = sensor.frame_duration / 2 / settings.trace_count(sensor.waveform.chirps)
        self._scales = {
            "max_length": upload(2 * self._max_range, mi.Float),
            "range_bin": upload(sensor.waveform.range_resolution, mi.Float),
            "bins": table([sensor.velocity_resolution, _angle_bin(sensor)], mi.Float),
            "half_span": upload(half_span, mi.Float),
            "exact_wavelength": upload(sensor.waveform.wavelength, mi.Float64),
        }
        self._reflector_probes = Lattice(fov_deg, REFLECTOR_PROBES).last_batch
        self._seed = upload(seed, mi.UInt64)
        self._search = RaySearch(settings, fov_deg, antenna, self._seed)
        chirps = -(-sensor.waveform.chirps // settings.trace_count(sensor.waveform.chirps))
        self._optics = Optics(settings, Fluctuation(seed, chirps, sensor.max_velocity))
        loss_db_km = specific_loss(weather, frequency, sensor.antennas.jones[0] ** 2)
        self._finisher = Finisher(loss_db_km, pattern, fov_deg, covers.waves() if covers else None)
        rains = weather.rain_mm_h and weather.rain_clutter
        self._rain = Rain(weather, sensor, fov_deg, seed) if rains else None
        self._rotor_tracer = RotorTracer(sensor, chirps, settings.diffuse, self._seed)
        self._rotor_span = 2 * half_span if settings.method == "rays" and chirps > 1 else 0.0

    def snapshot(
        self, states: Sequence[State], time: float, radar: State, roles: Roles
    ) -> Snapshot:
        """Pose the scene in this radar's frame, given the world states of the objects and radar."""
        scales = self._waveform.wavelength, self._max_range
        with single_threaded():
            return self._world.snapshot(states, time, radar, *scales, roles, self._rotor_span)

    def solve(self, snapshot: Snapshot) -> Paths:
        if snapshot.rotors:
            snapshot = with_rotors_tagged(snapshot)
        solids_transmit = self._thin_solids[list(self._world.solid_materials)].any()
        if not (self._settings.transmission and (self._sheets_transmit or solids_transmit)):
            return self._solve(snapshot, None)
        while True:
            try:
                return self._solve(snapshot, Crossings.blank(self._losses, self.crossing_rows))
            except CrossingsFullError as full:
                Solver.crossing_rows = 2 * full.rows

    def _solve(self, snapshot: Snapshot, crossings: Crossings | None) -> Paths:
        context = SolverContext(
            snapshot.scene, self._slabs, self._antenna, crossings, snapshot.carriers, **self._scales
        )
        # Rays and optics share the reflectors, which are found only if one of them needs them.
        reflectors = cache(
            partial(find_reflectors, context, snapshot.caster, self._reflector_probes)
        )
        stages, parts = [self._optics.echoes(context, snapshot, reflectors)], []
        if self._settings.method != "rays":
            parts += facet_echoes(context, snapshot)
        elif snapshot.has_surfaces:
            stages.insert(0, self._search.echoes(context, snapshot, reflectors))
        parts += run(all_echoes(stages))
        if self._rain:
            parts += self._rain.echoes(context, snapshot)
        to_paths = partial(self._finisher.paths, crossings=crossings)
        paths = to_paths(parts, near_echoes=True)
        if not snapshot.rotors:
            return paths
        brief = self._rotor_tracer.trace(context, snapshot, self._optics, reflectors(), to_paths)
        return Paths.concatenate([without_rotor_echoes(paths), *brief])

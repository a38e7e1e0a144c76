"""Measure an object's radar cross-section in free space, from many aspects or distances."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.pipeline.tracer import Tracer
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.scenario.scenario import Scenario, load_scenario
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.motion import State
from radar_sim_ros.sensor import Sensor, Waveform

MOUNT = "rcs_radar"
"""The frame that carries the radar around the object."""
RAYS = 10_000
"""The field of view is fitted to the object, so few rays are needed."""
FLOOR_DBSM = -100.0
"""The level that is reported if no echo returns."""


class View(NamedTuple):
    """The radar's place, seen from the centre of the object's bounding box."""

    distance: float
    aspect_deg: float = 0.0
    """The bearing from the x axis, towards y."""
    elevation_deg: float = 0.0


class RcsRange:
    """One object at rest, and a radar with one isotropic antenna that can look at it from anywhere.

    `item` has the keys of an entry in a scenario's `objects`. Only the band and polarisation of
    `sensor` are used.
    """

    def __init__(self, item: Mapping[str, Any], sensor: Sensor) -> None:
        self._item, self._waveform = {"name": "object", **item}, sensor.waveform
        origin = [[0, 0, 0]]
        self._sensor = {
            "waveform": sensor.waveform.model_dump(
                include={"start_frequency", "slope", "sample_rate", "samples", "chirp_interval"}
            )
            | {"chirps": 2, "frame_rate": 1e-3},
            "antennas": {"tx": origin, "rx": origin, "polarization": sensor.antennas.polarization},
        }
        scenario = self._scenario([{"name": "radar"}])
        self._models = load_models(scenario.objects, scenario.materials, scenario.source)
        if any(link.endless for model in self._models for link in model.links):
            raise UserError("an endless ground has no RCS; give it a size, or leave it out")
        poses = dict.fromkeys(scenario.required_frames, State())
        corners = np.concatenate(
            [
                scenario.locate(part.name, poses).to_parent(np.array([*product(*model.bounds.T)]))
                for part, model in zip(scenario.objects, self._models, strict=True)
            ]
        )
        self.size: Floats = np.ptp(corners, axis=0)
        """(3,) m, of the bounding box."""
        self._centre = corners.min(axis=0) + self.size / 2
        self._radius = float(np.linalg.norm(self.size)) / 2

    def paths(self, views: Sequence[View]) -> Iterator[Paths]:
        """Trace the object from each view in turn."""
        distances = sorted({view.distance for view in views})
        if distances[0] <= self._radius:
            raise UserError(
                f"the object reaches {self._radius:.3g} m from its centre, so measure it from "
                f"further away than {distances[0]:g} m"
            )
        scenario = self._scenario([self._radar(*numbered) for numbered in enumerate(distances)])
        tracer = Tracer(scenario, self._models)
        radars = dict(zip(distances, scenario.radars, strict=True))
        for distance, aspect_deg, elevation_deg in views:
            angles = aspect_deg + 180, elevation_deg
            rotation = Rotation.from_euler("ZY", angles, degrees=True).as_matrix()
            pose = State(self._centre - distance * rotation[:, 0], rotation)
            yield tracer.trace(radars[distance], 0, {MOUNT: pose})

    def dbsm(self, views: Sequence[View]) -> Iterator[float]:
        """Yield the RCS from each view in turn."""
        return (rcs_dbsm(paths, self._waveform) for paths in self.paths(views))

    def _radar(self, number: int, distance: float) -> dict[str, Any]:
        width_deg = min(2.2 * math.degrees(math.asin(self._radius / distance)), 180)
        solver = {
            "rays": RAYS,
            "fov_deg": [max(width_deg, 1)] * 2,
            # Long enough for a path that crosses the object and comes back.
            "max_range": distance + 3 * self._radius + 1,
        }
        return {"name": f"radar_{number}", "solver": solver}

    def _scenario(self, radars: Sequence[Mapping[str, Any]]) -> Scenario:
        mounted = [{"sensor": self._sensor, "frame": MOUNT, **radar} for radar in radars]
        return load_scenario(
            {"objects": [self._item], "radars": mounted, "weather": {"air_loss": False}}
        )


def rcs_dbsm(paths: Paths, waveform: Waveform) -> float:
    """Return the RCS that gives `paths` between isotropic antennas, averaged over the chirp.

    Each path is referred to its own range. Echoes from different range bins add in power.
    """
    if not len(paths):
        return FLOOR_DBSM
    delay = paths.delay - paths.delay.min()
    steps = max(math.ceil(4 * waveform.bandwidth * delay.max()), 16)
    step = waveform.bandwidth / steps
    lowest = waveform.centre_frequency - (waveform.bandwidth - step) / 2
    field = paths.amplitude * paths.range**2 * np.exp(2j * np.pi * lowest * delay)
    advance, power = np.exp(2j * np.pi * step * delay), 0.0
    for _ in range(steps):
        power += abs(field.sum()) ** 2 / steps
        field *= advance
    rcs = power * (4 * np.pi) ** 3 / waveform.wavelength**2
    return 10 * math.log10(max(rcs, 10 ** (FLOOR_DBSM / 10)))


def mean_dbsm(dbsm: Floats) -> float:
    """Return the mean of the cross-sections in square metres, as dBsm."""
    return 10 * math.log10(np.mean(10 ** (dbsm / 10)))

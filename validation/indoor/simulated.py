"""Turn a simulated data set into RadarHD's images. The lidar's come from the scene's triangles."""

from pathlib import Path

import numpy as np

from radar_sim_ros import Dataset, load_scenario
from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.plots.scene_view import scene_view_at
from radar_sim_ros.processing.angles import unit_vectors
from radar_sim_ros.scene.loading import load_models
from validation.indoor.radarhd import (
    LIDAR_AZIMUTHS,
    LIDAR_HALF_HEIGHT,
    View,
    lidar_image,
    radar_image,
)

LIDAR_ELEVATIONS = (-17, -12, -8, -5, -3, -1.5, 0, 1.5, 3, 5, 8, 12, 17)
"""Degrees. They are assumed, and cover the kept height from 1 m on."""
UNSEEN_BY_LIDAR = ("glass", "point scatterers")
MISALIGNMENT = 0.6
"""The lidar's image is taken up to this many metres along the way from the radar's, because the
measured ones are up to a second apart."""


def simulated_views(
    folder: Path, misalignment: float = MISALIGNMENT, correction: Complexes | float = 1
) -> list[View]:
    """Read a data set of cubes, in whose scenes only the radar moves.

    `correction` multiplies the channels.
    """
    dataset, random, views = Dataset(folder), np.random.default_rng(0), []
    for sequence in dataset.sequences:
        triangles = _triangles(sequence.folder(folder) / "scenario.yaml")
        for frame in dataset.recording(sequence):
            forward = frame.pose.velocity / np.linalg.norm(frame.pose.velocity)
            place = frame.pose.position + random.uniform(-misalignment, misalignment) * forward
            local = (triangles - place) @ frame.pose.rotation
            chirp = frame.adc[:, 0] * correction
            views.append(View(radar_image(chirp), lidar_image(lidar_returns(local))))
    return views


def _triangles(path: Path) -> Floats:
    scenario = load_scenario(path)
    scene = scene_view_at(scenario, load_models(scenario.objects, scenario.materials, str(path)), 0)
    seen = ~np.isin(scene.materials, UNSEEN_BY_LIDAR)[scene.material_indices]
    return scene.vertices[scene.triangles[seen]]


def lidar_returns(triangles: Floats) -> Floats:
    """Return the first hits (points, 3) of beams from the origin on triangles (triangles, 3, 3)."""
    low, high = triangles.min(axis=1), triangles.max(axis=1)
    near = (high[:, 0] > 0) & (low[:, 2] < LIDAR_HALF_HEIGHT) & (high[:, 2] > -LIDAR_HALF_HEIGHT)
    corners = triangles[near]
    # A beam meets a triangle if it is a positive mix of the corners; the weights sum to 1 / range.
    weights = np.linalg.inv(corners[np.abs(np.linalg.det(corners)) > 1e-9]).astype(np.float32)
    points = []
    for elevation in np.radians(LIDAR_ELEVATIONS):
        azimuths = np.radians(LIDAR_AZIMUTHS[1::2])
        beams = unit_vectors(azimuths, np.full_like(azimuths, elevation)).astype(np.float32)
        a, b, c = (beams @ weights[:, :, corner].T for corner in range(3))
        nearness = ((a + b + c) * ((a >= 0) & (b >= 0) & (c >= 0))).max(axis=1, initial=0)
        points.append(beams[nearness > 0] / nearness[nearness > 0, None])
    return np.concatenate(points, dtype=float)

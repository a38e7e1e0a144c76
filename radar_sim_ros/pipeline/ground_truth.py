"""A frame's ground truth, from its scene and its paths."""

from functools import cached_property
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Ints, Records
from radar_sim_ros.base.device import Device
from radar_sim_ros.frame import Origin
from radar_sim_ros.labels.causes import Causes
from radar_sim_ros.labels.echoes import EchoModel, Places
from radar_sim_ros.labels.extents import Extents
from radar_sim_ros.labels.masks import Masks
from radar_sim_ros.labels.points import PointLabeller, compensated_velocity
from radar_sim_ros.pipeline.posed_scene import PosedScene
from radar_sim_ros.propagation.path_arrays import Bounces, Waves
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.scenario.scenario import Radar

OCCLUSION_LEVELS = (0.1, 0.5)
"""The hidden shares at which an object's `occlusion_level` becomes 1 and 2."""


class Labeller:
    """The tables that one radar's ground truth needs, which are kept from frame to frame."""

    def __init__(self, radar: Radar, device: Device) -> None:
        self.model = model = EchoModel(radar.sensor, radar.processing, device)
        self.points = PointLabeller(model, radar.processing.steps)
        self.extents, self.masks = Extents(model), Masks(model)


class GroundTruth:
    """One frame's labels, point labels and masks. Its methods may run side by side."""

    def __init__(self, labeller: Labeller, scene: PosedScene, paths: Paths) -> None:
        self._labeller, self._scene, radar = labeller, scene, scene.radar
        self._class_ids, self._ids = scene.objects.class_ids, scene.objects.ids
        duration = len(radar.blocks[scene.traces // 2]) * radar.sensor.chirp_period
        paths, device = paths.averaged(duration), labeller.model.device
        waves, bounces = Waves.of(paths, device), Bounces.of(paths, device)
        own = scene.layout.own
        self.causes = Causes.of(waves, bounces, radar.sensor, self._class_ids, own, device)
        self._echoes = labeller.model(waves, self.causes, len(self._class_ids))

    def points(self, found: Records) -> Records:
        """Label each detection with the object that caused it, and remove the radar's motion."""
        radar, pose = self._scene.radar, self._scene.layout.radar
        points = self._labeller.points(found, self._echoes, self._class_ids)
        points["object_id"] = self._ids[points["object_id"]]
        limit = radar.sensor.max_velocity
        limit *= radar.sensor.slots if radar.processing.unfold_velocity else 1
        own_velocity = pose.velocity @ pose.rotation
        points["compensated_velocity"] = compensated_velocity(points, own_velocity, limit)
        return points

    def labels(self) -> Records:
        """Label the objects that are visible or within the radar's `label_range`."""
        scene, objects = self._scene, self._scene.objects
        indices = objects.labelled(scene.radar, scene.layout)
        labels = objects.boxes(indices, scene.layout, scene.stamp / 1e9)
        self._labeller.extents.fill(labels, self._echoes, np.asarray(indices, int))
        labels["occlusion"] = hidden = objects.occlusion[indices]
        levels = np.digitize(hidden, OCCLUSION_LEVELS)
        labels["occlusion_level"] = np.where(np.isnan(hidden), -1, levels)
        gap = np.linalg.norm(labels["center"], axis=1) - np.linalg.norm(labels["size"], axis=1) / 2
        return labels[(gap <= scene.radar.label_range) | labels["visible"]]

    def range_doppler_mask(self) -> Ints:
        """Return (2, range, range rate): each cell's object id and `Origin`."""
        return self._with_ids(self._labeller.masks.range_doppler(self._on_host, self._class_ids))

    def range_azimuth_mask(self) -> Ints:
        """Return (2, range, azimuth): each cell's object id and `Origin`."""
        return self._with_ids(self._labeller.masks.range_azimuth(self._on_host, self._class_ids))

    @cached_property
    def _on_host(self) -> Places:
        return self._echoes.places.fetched(self._labeller.model.device)

    def _with_ids(self, mask: Ints) -> Ints:
        mask[0] = self._ids[mask[0]]
        return mask


def finish_labels(scene: PosedScene, products: dict[str, Any]) -> dict[int, str]:
    """Count each label's points, if a frame's products have both. Return the labels' names."""
    if (labels := products.get("labels")) is None:
        return {}
    if (points := products.get("points")) is not None:
        ids = np.sort(points["object_id"][points["origin"] != Origin.MULTIPATH])
        first, after = (np.searchsorted(ids, labels["id"], side) for side in ("left", "right"))
        # Scenery's ghosts count as clutter too, and are all that it has if it is not visible.
        labels["point_count"] = (after - first) * labels["visible"]
    return scene.objects.names(labels["id"])

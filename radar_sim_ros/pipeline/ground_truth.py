"""A frame's ground truth, from its scene and its paths."""

from typing import Any

from radar_sim_ros.base.arrays import Records
from radar_sim_ros.labels.causes import Causes
from radar_sim_ros.labels.extents import Extents
from radar_sim_ros.labels.points import label_points
from radar_sim_ros.pipeline.posed_scene import PosedScene
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.scenario.scenario import Radar


class Labeller:
    """The tables that one radar's ground truth needs, which are kept from frame to frame."""

    def __init__(self, radar: Radar) -> None:
        self.extents = Extents(radar.sensor, radar.processing)


class GroundTruth:
    """One frame's labels. Its methods may run side by side."""

    def __init__(self, labeller: Labeller, scene: PosedScene, paths: Paths) -> None:
        self._labeller, self._scene, radar = labeller, scene, scene.radar
        chirps = radar.blocks[scene.traces // 2]
        self._paths = paths.averaged(len(chirps) * radar.sensor.chirp_period)
        self.causes = Causes.of(paths, scene.objects.class_ids, scene.layout.own)

    def points(self, found: Records) -> Records:
        """Label each detection with the object that caused it."""
        objects, sensor = self._scene.objects, self._scene.radar.sensor
        points = label_points(found, self._paths, self.causes, sensor, objects.class_ids)
        return objects.identify(points)

    def labels(self) -> Records:
        """Return the boxes, with the extent of each object's echo."""
        scene = self._scene
        echoes = self._labeller.extents(self._paths, self.causes, len(scene.objects.class_ids))
        return scene.objects.labels(scene.layout, echoes, scene.radar.label_range)


def finish_labels(scene: PosedScene, products: dict[str, Any]) -> dict[int, str]:
    """Return the names of the labels among a frame's finished products, by id."""
    return scene.objects.names(products["labels"]["id"]) if "labels" in products else {}

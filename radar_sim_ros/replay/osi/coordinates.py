"""Line a trace up with the scenario's OpenDRIVE map, which keeps its own coordinates."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from radar_sim_ros.scene.importers.opendrive.network import Offset
from radar_sim_ros.scene.importers.opendrive.paving import in_traffic
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import SceneObject

ESMINI_OFFSET = "offset x="
"""esmini moves a map by its `<offset>`, and then names that in `proj_string`."""


def trace_frame(truth: Any, road_map: SceneObject) -> State:
    """Return the pose of a trace's coordinates in the world, given its first message."""
    network = road_map.network()
    x, y, z, heading = network.offset or Offset(0, 0, 0, 0)
    if ESMINI_OFFSET in truth.proj_string:
        # It shifts before it turns. The formulae of both standards turn first.
        in_map = (_placed(0, 0, 0, heading) @ _placed(x, y, z, 0)).inverse()
    elif truth.HasField("proj_frame_offset") and (network.offset or network.has_projection):
        at, yaw = truth.proj_frame_offset.position, truth.proj_frame_offset.yaw
        in_map = _placed(x, y, z, heading).inverse() @ _placed(at.x, at.y, at.z, yaw)
    else:
        return State()
    # The two may differ in their projections and still share their coordinates, as OSI asks.
    bases = [item.base for item in truth.moving_object]
    feet = [(n.position.x, n.position.y, n.position.z - n.dimension.height / 2) for n in bases]
    frame, places = road_map.start @ in_map, np.reshape(feet, (-1, 3))
    fits_as_is = not is_on_map(frame.to_parent(places), road_map) and is_on_map(places, road_map)
    return State() if fits_as_is else frame


def is_on_map(points: ArrayLike, road_map: SceneObject) -> bool:
    """Return whether any of these points of the world is in one of the map's traffic lanes."""
    own = road_map.start.inverse().to_parent(np.reshape(points, (-1, 3))) / road_map.scale
    return bool(in_traffic(road_map.network(), own[np.isfinite(own).all(axis=1)]).any())


def _placed(x: float, y: float, z: float, yaw: float) -> State:
    return State(np.array([x, y, z], float), Rotation.from_euler("z", yaw).as_matrix())

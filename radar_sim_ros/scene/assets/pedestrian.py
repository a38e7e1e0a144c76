"""A person on foot."""

import math

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.assets import gait
from radar_sim_ros.scene.assets.figure import LOWER_BODY, UPPER_BODY, HumanMesh
from radar_sim_ros.scene.assets.skeleton import HEIGHT
from radar_sim_ros.scene.model import ArrayLink, Link, Progress

SIZE = (0.26, 0.54, HEIGHT)


def pedestrian(size: Floats) -> tuple[Link, ...]:
    """Return a walking body. `size` is its bounding box when standing still.

    A box that is deep for its height thickens the torso and does not lengthen the stride.
    """
    depth, width, height = size / np.array(SIZE)
    stride_scale = float(min(depth, height))
    figure = HumanMesh(UPPER_BODY + LOWER_BODY, girth=depth / stride_scale)
    # A row for each vertex, since NumPy is slow to broadcast along a short axis.
    scale = np.full_like(figure.posed(*gait.pose(0, 0, 0)), (stride_scale, width, height))
    # A leg swings like a pendulum, whose period grows with the square root of its length.
    time_scale = math.sqrt(height)

    def walk(progress: Progress) -> Floats:
        time, distance = progress.time / time_scale, progress.distance / stride_scale
        speed = progress.speed * (time_scale / stride_scale)
        if isinstance(speed, np.ndarray):
            return scale * gait.walkers(figure, time, distance, speed)
        return scale * figure.posed(*gait.pose(time, distance, speed))

    return (ArrayLink(figure.surfaces(walk(Progress(0, 0, 0))), deformation=walk),)

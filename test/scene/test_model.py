import numpy as np
import pytest

from radar_sim_ros.scene.model import MAX_CURVATURE, Progress
from radar_sim_ros.scene.motion import State


@pytest.mark.parametrize(
    ("speed", "yaw_rate", "curvature"),
    [(10, 0.5, 0.05), (-2, -0.2, 0.1), (0, 1, 0), (0.1, -3, -MAX_CURVATURE)],
)
def test_curvature_is_yaw_rate_over_speed_and_bounded(speed, yaw_rate, curvature):
    state = State(velocity=np.array([speed, 0, 0]), angular_velocity=np.array([0, 0, yaw_rate]))
    assert Progress.of(state, 0.0).advanced(1.0).curvature == pytest.approx(curvature)

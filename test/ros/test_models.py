"""The node on real ROS 2 follows the models of an SDF world."""

import re

import numpy as np
import pytest
from poses.test_link_poses import park  # noqa: F401
from poses.test_scheduler import FRONT

from radar_sim_ros import load_scenario
from radar_sim_ros.messages.topics import CLOCK


def test_the_node_follows_a_model_and_names_the_link_that_has_no_poses(ros, park):  # noqa: F811
    objects = [park, {"name": "floor", "asset": "ground"}]
    scenario, labels = {"objects": objects, "radars": [FRONT]}, "/radar/front/labels"
    rover = {"name": "rover", "asset": "box", "position": [6, 0, 0], "velocity": [1, 0, 0]}
    gazebo = load_scenario({"world_frame": "park", "objects": [rover], "radars": [FRONT]})
    ros.listen(scenario)
    ros.launch(scenario, player="false")
    ros.connect()
    ros.play(gazebo, range(0, 1200, 20))
    ros.while_running(lambda: ros.play(gazebo, [1180], [CLOCK]) or len(ros.heard[labels]) == 12)
    ros.press_ctrl_c()
    assert ros.finish() == 0
    assert "no pose of 'rover/arm/paddle' has come" in ros.errors
    assert re.search(r"WARN.*'front' is in the surface of the ground 'floor'", ros.errors)
    centres = [message.labels[2].center.x for message in ros.heard[labels]]
    assert centres == pytest.approx(6 + np.arange(12) / 10)

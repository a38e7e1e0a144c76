"""The tutorial's effect, processor, output and input adapter, in the running node."""

import numpy as np
import pytest
from messages import senders as send
from test_extensions import write_examples

from radar_sim_ros import Simulator
from radar_sim_ros.base.settings import read_yaml
from radar_sim_ros.messages.topics import CLOCK, Topic


def test_the_node_runs_a_scenarios_code(ros, tmp_path, monkeypatch):
    from radar_sim_ros.ros.middleware import RosFactory

    write_examples(tmp_path)
    monkeypatch.chdir(tmp_path)
    scripted, mocap = (read_yaml(tmp_path / f"{name}.yaml") for name in ("extended", "mocap"))
    plugins, objects = ["mine.py", "mocap.py"], [*scripted["objects"][:2], *mocap["objects"]]
    scenario = scripted | {"plugins": plugins, "inputs": mocap["inputs"], "objects": objects}
    ros.listen(scenario)
    ros.launch(scenario, player="false")
    make, cart = RosFactory(), send.moving([10, -1, 0.5], [2, 0, 0])
    topic = Topic("/mocap/cart", "geometry_msgs/msg/PointStamped")
    poses, clock = (
        ros.node.create_publisher(type(make(t.type)), t.name, 100) for t in (topic, CLOCK)
    )
    ros.while_running(lambda: "publishing" in ros.errors and poses.get_subscription_count())
    for time in range(0, 180_000_000, 10_000_000):
        point = make.point(cart(time).position)
        poses.publish(make(topic.type, header=make.header(time, "map"), point=point))
    profiles, clouds = ros.heard["/radar/front/range_profile"], ros.heard["/radar/front/points"]
    now = make(CLOCK.type, clock=make.time(170_000_000))
    ros.while_running(lambda: clock.publish(now) or len(profiles) == len(clouds) == 2)

    expected = Simulator(scripted).frame(1)
    profile = np.frombuffer(profiles[1].data, profiles[1].dtype)
    assert profiles[1].axes == ["range"]
    assert profile == pytest.approx(expected.arrays["range_profile"], abs=0.1)
    assert clouds[1].width == len(expected.points)

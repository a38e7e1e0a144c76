"""The steps of the robot tutorial that need ROS 2."""

import re
import subprocess

import numpy as np
from docs.pages import FILE_NAME, blocks, commands

PAGE = "docs/tutorials/robot.md"


def test_the_tutorials_radar_follows_the_robot_and_finds_the_post(ros, tmp_path):
    from sensor_msgs_py.point_cloud2 import read_points

    for _, text in blocks(PAGE):
        if name := FILE_NAME.match(text):
            (tmp_path / name[1]).write_text(text)
    drive, launch, subscriber = commands(*blocks(PAGE)[-1])
    clouds = ros.hear("/radar/front/points", "sensor_msgs/msg/PointCloud2")
    log = tmp_path / "subscriber.txt"
    # These two end with the test's private process namespace.
    subprocess.Popen(drive, cwd=tmp_path)
    with log.open("w") as errors:
        subprocess.Popen(subscriber, stderr=errors)
    ros.start(*launch)
    ros.while_running(lambda: len(clouds) >= 3 and re.search(r"nearest: \d", log.read_text()))

    cloud = clouds[-1]
    assert cloud.header.frame_id == "radar_link"
    time = cloud.header.stamp.sec + cloud.header.stamp.nanosec / 1e9
    post = np.array([6 - 0.3 - (1 + np.sin(time)), -1])
    points = read_points(cloud)
    point = points[points["object_id"] == 3][0]
    assert abs(point["range"] - (np.hypot(*post) - 0.05)) < 0.1
    assert abs(point["velocity"] + np.cos(time) * post[0] / np.hypot(*post)) < 0.1

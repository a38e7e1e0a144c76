"""Scenarios for the tests on real ROS 2, and comparing what they give."""

import dataclasses
import subprocess
import sys

import numpy as np
from recording.bags import read_bag
from rosbags.rosbag2 import Reader, Writer

from radar_sim_ros import Recording
from radar_sim_ros.frame import POINT
from radar_sim_ros.recording.bag_writer import BagWriter

ADC, LABELS = "/radar/front/adc", "/radar/front/labels"
EGO = {"name": "ego", "asset": "car", "velocity": [3, 0.5, 0], "angular_velocity": [0, 0, 0.2]}
FRONT = {"name": "front", "sensor": "awr1843", "parent": "ego", "position": [2.3, 0, 0.5]}
OTHERS = [
    {"name": "lead", "asset": "car", "position": [12, 1, 0], "velocity": [5, 0, 0]},
    {"name": "walker", "asset": "pedestrian", "position": [9, -2, 0], "velocity": [1.2, 0, 0]},
    {"name": "pole", "asset": "pole", "position": [14, 5, 0]},
]
STREET = {"duration": 0.6, "objects": [EGO, *OTHERS], "radars": [FRONT], "solver": {"rays": 20000}}
POLE = {"objects": OTHERS[2:], "radars": [{"name": "front", "sensor": "awr1843"}]}
"""Quick to load, and without a duration."""
PROCESSED = 2e-3
"""In m, rad, m/s or dB: what a few samples that differ by one count do to a weak return."""


def offline(scenario, folder, live=None):
    """The messages of an offline run. Given the bag of a `live` run, its cubes are held to the
    offline ones and then processed in their place, so that one count does not carry into a map."""
    from radar_sim_ros.simulator import Simulator

    simulator = Simulator(scenario)
    with BagWriter(folder, simulator.scenario) as bag:
        for frame in simulator.frames():
            if live and frame.adc is not None:
                adc = Recording(live).select(frame.radar)[frame.index].adc
                assert_same_counts(adc.view("f4"), frame.adc.view("f4"))
                scene = simulator.pose(frame.index, frame.radar)
                frame = simulator.process(scene, simulator.trace(scene), adc)
            bag.write(frame)
    topics = read_bag(folder).items()
    return {
        name: messages
        for name, messages in topics
        if name.count("/") > 2 and "settings" not in name
    }


def assert_same(found, expected, atol=1e-5):
    """Compare a message of rclpy or of `rosbags` with one of `rosbags`, field by field."""
    kind = getattr(expected, "__msgtype__", "")
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, atol)
    elif kind:
        atol = PROCESSED if kind.endswith(("RadarMap", "RadarDetections")) else atol
        for name in (field.name for field in dataclasses.fields(expected)):
            if name == "data":
                assert_same_data(kind, bytes(found.data), expected.data)
            elif name.islower() and not name.startswith("_"):
                assert_same(getattr(found, name), getattr(expected, name), atol)
    elif isinstance(expected, float | np.ndarray):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=atol)
    else:
        assert found == expected


def assert_same_counts(found, expected):
    """A pose that differs in its last digit can tip a few samples over to the next count."""
    assert abs(found - expected).max() <= 1
    assert np.mean(found != expected) < 1e-3


def assert_same_data(kind, found, expected):
    if kind.endswith("RadarCube"):
        assert_same_counts(np.frombuffer(found, "<i2").astype(int), expected.view("<i2"))
    elif kind.endswith("PointCloud2"):
        found, expected = np.frombuffer(found, POINT), expected.view(POINT)
        for name in POINT.names:
            assert_same(found[name], expected[name], PROCESSED)
    else:
        np.testing.assert_allclose(np.frombuffer(found, "u1"), expected.astype(int), atol=1)


def indices(messages):
    return [message.frame_index for message in messages]


def replayed(bag, topics, scenario):
    """What `radar-sim replay` makes of some of a bag's topics."""
    source, output = bag.with_name("source"), bag.with_name("replayed")
    with Reader(bag) as reader, Writer(source, version=8) as writer:
        for c in (c for c in reader.connections if c.topic in topics):
            copy = writer.add_connection(c.topic, c.msgtype, msgdef=c.msgdef.data, rihs01=c.digest)
            for _, time, data in reader.messages([c]):
                writer.write(copy, time, data)
    command = [sys.executable, "-m", "radar_sim_ros.cli", "replay", source, "--scene", scenario]
    subprocess.run([*command, "-o", output], check=True)
    return read_bag(output)

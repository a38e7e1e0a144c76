"""What `replay` and `run` spend on poses and on bags: `python -m benchmarks.inputs`."""

import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from radar_sim_ros.base.frozen_gc import frozen_gc
from radar_sim_ros.messages.encode_scene import pose_messages
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.topics import CLOCK, OBJECTS, TF, Topic
from radar_sim_ros.messages.typestore import BagFactory, encode, typestore
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.replay.playback import Playback
from radar_sim_ros.replay.source import SourceBag
from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.static_boxes import static_boxes_of
from radar_sim_ros.simulator import Simulator

FRAMES = 10
RADAR = {"name": "front", "sensor": "awr1843", "position": [0, 0, 0.5]}
TOWN = {
    "ground": (1500, (10, 8, 0.1)),
    "pole": (1500, (0.2, 0.2, 6)),
    "tree": (3000, (4, 4, 7)),
    "building": (400, (15, 12, 12)),
    "guard_rail": (1000, (4, 0.1, 1)),
}


def traffic(cars: int, radars: int = 1, sensor: str = "awr1843") -> dict[str, Any]:
    """Scripted cars in ten lanes, round radars that stand still."""
    motion = {"asset": "car", "velocity": [5, 0, 0], "angular_velocity": [0, 0, 0.01]}
    places = ([7 * (n // 10 - cars // 20), 4 * (n % 10) - 18, 0] for n in range(cars))
    turns = ({"name": f"r{n}", "rpy_deg": [0, 0, 90 * n]} for n in range(1, radars))
    return {
        "objects": [{"name": f"car_{n}", "position": p, **motion} for n, p in enumerate(places)],
        "radars": [RADAR | {"sensor": sensor} | keys for keys in ({}, *turns)],
    }


def following(scripted: dict[str, Any], count: int) -> dict[str, Any]:
    """The first `count` of its objects, each on the TF frame of its name."""
    cars = [
        {k: o[k] for k in ("name", "asset")} | {"frame": o["name"]} for o in scripted["objects"]
    ]
    return scripted | {"objects": cars[:count]}


def reading(
    topic: Topic,
    rate: int,
    sent: int,
    followed: int,
    frames: int = 5 * FRAMES,
    singly: bool = False,
) -> float:
    """From a bag of the poses of `sent` cars to requests."""
    scripted, make = traffic(sent), BagFactory()
    script = load_scenario(scripted)

    def messages(stamp: int) -> Iterable[tuple[Topic, Message]]:
        yield CLOCK, make(CLOCK.type, clock=make.time(stamp))
        whole = pose_messages(make, script, stamp, script.scripted_poses(stamp))[topic]
        parts = [replace(whole, transforms=[t]) for t in whole.transforms] if singly else [whole]
        yield from ((topic, part) for part in parts)

    with tempfile.TemporaryDirectory() as scratch:
        path, types = Path(scratch, "bag"), typestore()
        with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as bag:
            lines = {t: bag.add_connection(t.name, t.type, typestore=types) for t in (CLOCK, topic)}
            for stamp in range(0, frames * 10**8, 10**9 // rate):
                for place, (line, message) in enumerate(messages(stamp)):
                    bag.write(lines[line], stamp + place, encode(message))
        playback = Playback(SourceBag(path), load_scenario(following(scripted, followed)), print)
        with frozen_gc():
            return _milliseconds(lambda: sum(1 for _ in playback.requests()))


def writing(scripted: dict[str, Any]) -> float:
    """From frames with every output to a bag, as `run` writes it."""
    simulator = Simulator(scripted)
    made = list(simulator.frames(1))

    def write(indices: range) -> int:
        for index in indices:
            for frame in made:
                bag.write(replace(frame, index=index, stamp=index * 10**8))
        return len(indices) * len(made)

    with tempfile.TemporaryDirectory() as path, BagWriter(Path(path), simulator.scenario) as bag:
        write(range(1))
        with frozen_gc():
            return _milliseconds(lambda: write(range(1, 1 + FRAMES)))


def town() -> list[float]:
    """Seconds for the first frame among static boxes, and for a later one."""
    rng, assets, rows = np.random.default_rng(0), [], []
    for asset, (count, size) in TOWN.items():
        for _ in range(count):
            x, y = rng.uniform(-400, 400), rng.uniform(14, 400) * rng.choice([-1, 1])
            sides, flat = size * rng.uniform(0.7, 1.4, 3), asset == "ground"
            rows.append([x, y * (not flat), sides[2] / 2 * (not flat), 0, 0, 0, 1, *sides])
            assets.append(asset)
    static_boxes = tuple(static_boxes_of("town", assets, np.array(rows), print))
    simulator, seconds = Simulator({"objects": [], "radars": [RADAR]}), []
    for index in range(4):
        start = time.process_time()
        simulator.simulate(FrameRequest("front", index, ({}, {}), index * 10**8, static_boxes))
        seconds.append(time.process_time() - start)
    return [seconds[0], seconds[-1]]


def _milliseconds(work: Callable[[], int]) -> float:
    start, frames = time.process_time(), work()
    return (time.process_time() - start) / frames * 1e3


CASES: dict[str, Callable[[], float]] = {
    "reading 200 transforms at 100 Hz, 1 followed": lambda: reading(TF, 100, 200, 1),
    "the same, 20 followed": lambda: reading(TF, 100, 200, 20),
    "the same, all followed": lambda: reading(TF, 100, 200, 200),
    "the same, each in a message of its own": lambda: reading(
        TF, 100, 200, 200, FRAMES, singly=True
    ),
    "reading 2,000 transforms at 100 Hz, all followed": lambda: reading(
        TF, 100, 2000, 2000, FRAMES
    ),
    "reading 200 listed cars at 20 Hz": lambda: reading(OBJECTS, 20, 200, 0),
    "the same, for ten times as long": lambda: reading(OBJECTS, 20, 200, 0, 50 * FRAMES),
    "reading 2,000 listed cars at 20 Hz": lambda: reading(OBJECTS, 20, 2000, 0, 2 * FRAMES),
    "writing a frame among 20 cars": lambda: writing(traffic(20)),
    "the same, among 200": lambda: writing(traffic(200)),
    "the same, one of four radars": lambda: writing(traffic(200, radars=4)),
    "writing a cascade's frame among 20 cars": lambda: writing(traffic(20, sensor="cascade")),
}


def main() -> None:
    print("| work | CPU time a frame |\n|---|---|")
    for name, measure in CASES.items():
        print(f"| {name} | {measure():.1f} ms |", flush=True)
    first, later = town()
    boxes = sum(count for count, _ in TOWN.values())
    print(
        f"\nAmong {boxes:,} static boxes the first frame takes {first:.1f} s, others {later:.2f} s."
    )


if __name__ == "__main__":
    main()

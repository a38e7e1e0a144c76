"""The parts of `benchmarks.node`, which runs them with ROS 2 sourced and the package built."""

import math
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from inputs import traffic
from ros.bench import Bench
from rosbags.highlevel import AnyReader
from workload import city, lone_pole

from radar_sim_ros.messages.encode_scene import pose_messages
from radar_sim_ros.messages.topics import CLOCK, OBJECTS, TF, Topic, frame_topics
from radar_sim_ros.messages.typestore import BagFactory, encode
from radar_sim_ros.ros import middleware
from radar_sim_ros.scenario.request import scripted_requests
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.motion import State
from radar_sim_ros.simulator import Simulator

TRANSFORMS, POSE_STEP = 200, 10**7
WARM_UP = TURN = 5
make = middleware.RosFactory()


@contextmanager
def bench() -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder, Bench(Path(folder), patience=3600) as ros:
        yield ros


def delivery(frames: int = 1000) -> None:
    print("cube   simulator  sent  received  in the bag  frames/s  largest backlog")
    for mebibytes in (1, 8):
        speed = _deliver(mebibytes, frames, "faster", rate=1000)
        _deliver(mebibytes, frames, "slower", rate=0.6 * speed / 10)


def _deliver(mebibytes: int, frames: int, label: str, rate: float) -> float:
    with bench() as ros:
        cubes, reports = ros.count_cubes(), ros.hear_diagnostics()
        ros.launch(lone_pole(mebibytes, frames), rate=rate, record="bag")
        ros.while_running(lambda: cubes)
        start = time.monotonic()
        assert ros.finish() == 0
        speed = frames / (time.monotonic() - start)
        with AnyReader([ros.folder / "bag"]) as bag:
            entries = bag.messages(bag.topics["/radar/front/adc"].connections)
            recorded = (bag.deserialize(data, c.msgtype) for c, _, data in entries)
            whole = {c.frame_index for c in recorded if c.data.nbytes == mebibytes * 2**20}
    backlog = max(int(report["backlog"]) for report in reports)
    print(
        f"{mebibytes} MiB  {label:9}  {frames:4}  {len(set(cubes)):8}  {len(whole):10}  "
        f"{speed:8.1f}  {backlog:15}",
        flush=True,
    )
    return speed


def _heading(frames: int) -> None:
    print(f"CPU ms a frame, over {frames} with every output subscribed to, and one worker")
    print(f"{'':30}offline  simulation process   node   added  wall time added")


def overhead(frames: int = 20) -> None:
    _heading(frames)
    _compare("street, 25 of 200 transforms", city(), TF, frames)
    _compare("200 cars on TF", traffic(200), TF, frames)


def scenes(frames: int = 20) -> None:
    _heading(frames)
    _compare("street on TF, recorded", city(), TF, frames, record="bag")
    _compare("200 listed cars", traffic(200), OBJECTS, frames)
    _compare("the same, recorded", traffic(200), OBJECTS, frames, record="bag")
    _compare("four radars, 20 cars", traffic(20, radars=4), OBJECTS, frames)
    _compare("cascade, 20 cars", traffic(20, sensor="cascade"), OBJECTS, frames)


def _compare(label: str, scripted: Any, topic: Topic, frames: int, **arguments: str) -> None:
    """Compare the node with an offline run. TF comes at 100 Hz, and object lists at 20 Hz.

    Unused transforms, like those of a robot's links, pad each TF message.
    """
    script, simulator = load_scenario(scripted), Simulator(scripted)

    def unscripted(item: dict[str, Any]) -> dict[str, Any]:
        kept = {key: item[key] for key in ("name", "asset", "mesh", "sensor") if key in item}
        return kept | {"frame": item["name"]} if "velocity" in item else item

    live = scripted | {key: list(map(unscripted, scripted[key])) for key in ("objects", "radars")}
    # Kernels compile when a frame first needs them. Cache them on disk for both sides.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(_compile_kernels, scripted, WARM_UP + frames).result()

    def poses(now: int) -> bytes:
        message = pose_messages(BagFactory(), script, now, script.scripted_poses(now))[topic]
        for number in range(len(message.transforms), TRANSFORMS) if topic == TF else ():
            parent = message.transforms[number % len(script.required_frames)].child_frame_id
            link = BagFactory().transform(now, parent, f"{parent}/link_{number}", State())
            message.transforms.append(link)
        return bytes(encode(message))

    step = POSE_STEP if topic == TF else 5 * POSE_STEP
    messages = {now: poses(now) for now in range(0, script.radar().stamp(WARM_UP + frames), step)}
    with bench() as ros:
        told = live if topic == TF else live | {"objects": []}
        pose_source, spent = (
            PoseSource(ros, told, topic, step, messages.__getitem__, **arguments),
            [],
        )
        requests = scripted_requests(script, WARM_UP + frames)
        # The two take turns, so that a machine whose speed drifts slows both alike.
        for first in range(0, WARM_UP + frames, TURN):
            start = np.array([time.process_time(), time.monotonic()])
            list(simulator.simulate_all(islice(requests, TURN * len(script.radars))))
            alone = [time.process_time(), time.monotonic()] - start
            start = pose_source.times()
            pose_source.until(first + TURN)
            spent.append([*alone, *pose_source.times() - start])
    each = np.mean(spent[WARM_UP // TURN :], axis=0) / TURN / len(script.radars) * 1e3
    cpu, wall, node, worker, live_wall = each
    print(
        f"{label:30}{cpu:7.1f}{worker:20.1f}{node:7.1f}{(node + worker) / cpu - 1:8.1%}"
        f"{live_wall / wall - 1:17.1%}",
        flush=True,
    )


def _compile_kernels(scripted: Any, frames: int) -> None:
    for _ in Simulator(scripted).frames(frames):
        pass


def memory(frames: int = 5000) -> None:
    """An object of a new id and size comes every 0.4 s, and stays for 4 s."""
    radar = {"name": "front", "sensor": {"preset": "awr1843", "waveform": {"chirps": 16}}}
    scenario = {"objects": [], "radars": [radar], "solver": {"rays": 2000, "max_depth": 1}}
    kinds = [("car", (4.5, 1.8, 1.5)), ("pedestrian", (0.4, 0.5, 1.8)), ("truck", (8, 2.5, 3.2))]

    def listed(now: int) -> Any:
        objects, newest = [], now // (4 * 10**8)
        for number in range(max(newest - 9, 0), newest + 1):
            (kind, size), velocity = kinds[number % len(kinds)], np.array([3.0, 0, 0])
            start = State(np.array([8.0, 3 * (number % 10) - 14, -0.5]), velocity=velocity)
            state = start.advanced(now / 1e9 - 0.4 * number)
            size = make.vector(np.multiply(size, 1 + 0.1 * math.sin(number)))
            item = make("radar_sim_ros/msg/SceneObject", id=f"{kind}_{number}", class_name=kind)
            item.pose, item.twist, item.size = make.pose(state), make.twist(state), size
            objects.append(item)
        return make(OBJECTS.type, header=make.header(now, "map"), objects=objects)

    print("frames  node, MB  simulation process, MB")
    with bench() as ros:
        pose_source = PoseSource(ros, scenario, OBJECTS, 5 * POSE_STEP, listed)
        for count in range(frames // 10, frames + 1, frames // 10):
            pose_source.until(count)
            node, worker = map(_megabytes, pose_source.pids)
            print(f"{count:6}  {node:8.1f}  {worker:22.1f}", flush=True)


class PoseSource:
    """A simulator that keeps a few frames ahead of the node, and a subscriber to all it makes."""

    def __init__(
        self,
        ros: Bench,
        scenario: Any,
        topic: Topic,
        step: int,
        message: Callable[[int], Any],
        **arguments: str,
    ) -> None:
        self._ros, self._topic, self._step, self._message = ros, topic, step, message
        self._now = self._received = 0
        self._radars = load_scenario(scenario).radars
        for radar in self._radars:
            for output in frame_topics(radar):
                note = self._count if output.name.endswith("/labels") else lambda _: None
                kind = middleware.message_class(output.type)
                ros.node.create_subscription(kind, output.name, note, 10, raw=True)
        ros.launch(scenario, player="false", workers=1, **arguments)
        ros.connect(topic)
        self.pids = ros.pid_of("radar_node"), ros.pid_of("workers.serve")

    def until(self, frames: int) -> None:
        self._ros.while_running(lambda: self._send(frames) or self._made >= frames)

    def times(self) -> np.ndarray:
        """The CPU seconds of the node and of its simulation process, and the wall clock."""
        return np.array([*map(_cpu_seconds, self.pids), time.monotonic()])

    @property
    def _made(self) -> int:
        return self._received // len(self._radars)

    def _count(self, _: bytes) -> None:
        self._received += 1

    def _send(self, frames: int) -> None:
        while self._now < self._radars[0].stamp(min(self._made + 3, frames)):
            self._ros.senders[self._topic].publish(self._message(self._now))
            self._ros.senders[CLOCK].publish(make(CLOCK.type, clock=make.time(self._now)))
            self._now += self._step


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _megabytes(pid: int) -> float:
    """Return the resident memory less shared pages, which grow as Fast DDS touches them."""
    _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE") / 1e6


if __name__ == "__main__":
    part = {"delivery": delivery, "overhead": overhead, "scenes": scenes, "memory": memory}[
        sys.argv[1]
    ]
    part(*filter(None, [int(sys.argv[2])]))

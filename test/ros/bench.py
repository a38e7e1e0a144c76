"""The second process: it launches the package, feeds it and listens, as a user's node would."""

import json
import os
import signal
import subprocess
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import rclpy
from rcl_interfaces.srv import DescribeParameters
from rclpy.executors import SingleThreadedExecutor
from rosbag2_interfaces.srv import Resume

from radar_sim_ros.messages.encode_scene import pose_messages
from radar_sim_ros.messages.topics import (
    CLOCK,
    DIAGNOSTICS,
    READY,
    TF,
    Topic,
    frame_topics,
    info_topic,
)
from radar_sim_ros.ros import middleware
from radar_sim_ros.scenario.scenario import load_scenario

GIVE_UP_SECONDS = 240
"""Only so that a hang ends as a failure."""


class Bench:
    def __init__(self, folder, patience=GIVE_UP_SECONDS):
        self._patience = patience
        self.folder = folder
        self.heard = defaultdict(list)
        self.process = None
        self.senders = {}
        self._errors = folder / "stderr.txt"

    def __enter__(self):
        rclpy.init()
        self.node = rclpy.create_node("bench")
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        return self

    def __exit__(self, failure, *_):
        if self.process:
            if failure:
                print(self.output)
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown()

    @property
    def errors(self):
        """What the last program started has written to standard error."""
        return self._errors.read_text()

    @property
    def output(self):
        return (self.folder / "stdout.txt").read_text() + self.errors

    def start(self, *command):
        """Run a program in a process group of its own, as a shell would."""
        with self._errors.open("w") as errors, (self.folder / "stdout.txt").open("w") as output:
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )

    def launch(self, scenario, file="sim", **arguments):
        """With no `scenario`, the launch file's own is used."""
        if scenario:
            (self.folder / "scene.yaml").write_text(json.dumps(scenario))
            arguments["scenario"] = "scene.yaml"
        words = [f"{name}:={value}" for name, value in arguments.items()]
        self.start("ros2", "launch", "radar_sim_ros", f"{file}.launch.py", *words)

    def pid_of(self, word):
        """The one process that was started, directly or not, with `word` in its command."""
        (pid,) = (
            int(path.parent.name)
            for path in Path("/proc").glob("[0-9]*/cmdline")
            if word.encode() in path.read_bytes()
            and os.getpgid(int(path.parent.name)) == self.process.pid
        )
        return pid

    def listen(self, scenario):
        for radar in load_scenario(scenario).radars:
            for topic in (info_topic(radar), *frame_topics(radar)):
                self._subscribe(topic, self.heard[topic.name])

    def hear(self, name, kind, latched=False, fresh=False):
        """With `fresh`, into a list of its own."""
        messages = [] if fresh else self.heard[name]
        self._subscribe(Topic(name, kind, latched), messages)
        return messages

    def note_sending(self, name, kind, entries):
        """Add each message to `entries`, after the wall time at which it was published."""
        # Humble tells a callback no such time, so take the messages from a node that is not spun.
        unspun = type(self.node)(f"noting_{id(entries)}_{len(name)}", context=self.node.context)
        subscription = unspun.create_subscription(
            middleware.message_class(kind), name, lambda _: None, 1000
        )

        def take(keep=unspun):
            with subscription.handle:
                while taken := subscription.handle.take_message(subscription.msg_type, False):
                    entries.append((taken[1]["source_timestamp"], taken[0]))

        self.node.create_timer(0.01, take)

    def describe(self, node, parameter):
        client = self.node.create_client(DescribeParameters, f"{node}/describe_parameters")
        self.while_running(client.service_is_ready)
        reply = client.call_async(DescribeParameters.Request(names=[parameter]))
        self.while_running(reply.done)
        return reply.result().descriptors[0].description

    def hear_diagnostics(self):
        """A list that gets each report's keys, and its `message`."""
        reports = []

        def note(array):
            (status,) = array.status
            reports.append({v.key: v.value for v in status.values} | {"message": status.message})

        kind = middleware.message_class(DIAGNOSTICS.type)
        self.node.create_subscription(kind, DIAGNOSTICS.name, note, 10)
        return reports

    def count_cubes(self):
        """The index of each cube that a subscriber with ROS's default QoS receives."""
        indices, kind = [], middleware.message_class("radar_sim_ros/msg/RadarCube")
        self.node.create_subscription(
            kind, "/radar/front/adc", lambda cube: indices.append(cube.frame_index), 10
        )
        return indices

    def _subscribe(self, topic, messages):
        kind, qos = middleware.message_class(topic.type), middleware.qos(topic, 1000)
        self.node.create_subscription(kind, topic.name, messages.append, qos)

    def until(self, condition):
        deadline = time.monotonic() + self._patience
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            self.executor.spin_once(0.05)

    def while_running(self, condition):
        self.until(lambda: condition() or self.process.poll() is not None)
        assert condition(), "the program ended too soon"

    def press_ctrl_c(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGINT)

    def finish(self):
        """The exit status, once all that was sent has been read."""
        self.until(lambda: self.process.poll() is not None)
        # Timers would keep a spin from ever timing out.
        for timer in self.node.timers:
            timer.cancel()
        while True:
            start = time.monotonic()
            self.executor.spin_once(0.2)
            if time.monotonic() - start >= 0.2:
                break
        assert "Traceback" not in self.errors
        return self.process.returncode

    def resume_playback(self):
        client = self.node.create_client(Resume, "/rosbag2_player/resume")
        self.while_running(client.service_is_ready)
        self.while_running(lambda: all(map(self.node.count_publishers, self.heard)))
        client.call_async(Resume.Request())

    def connect(self, poses=TF, qos=1000):
        """Stand in for a simulator: hold the clock at zero, with no poses, until it is heard."""
        self.senders = {
            topic: self.node.create_publisher(middleware.message_class(topic.type), topic.name, qos)
            for topic in (poses, CLOCK)
        }
        empty = load_scenario({"objects": [], "radars": [{"name": "a", "sensor": "awr1843"}]})
        self._subscribe(READY, ready := [])
        while not (ready and self.senders[poses].get_subscription_count()):
            assert self.process.poll() is None
            self.play(empty, [0], [poses, CLOCK])
            self.executor.spin_once(0.05)

    def play(self, script, milliseconds, topics=(TF, CLOCK)):
        """Publish the scripted motion of another scenario."""
        make = middleware.RosFactory()
        for now in (step * 10**6 for step in milliseconds):
            messages = pose_messages(make, script, now, script.scripted_poses(now))
            messages[CLOCK] = make(CLOCK.type, clock=make.time(now))
            for topic in topics:
                self.senders[topic].publish(messages[topic])
            self.executor.spin_once(0.005)

"""Lockstep by the standard services, with standard messages as inputs, on real ROS 2."""

import pytest
from messages.senders import SEDAN, moving
from recording.bags import stamp_of, xyz
from ros.cosimulation import LABELS_TYPE
from ros.live import LABELS, indices

EGO, CAR = moving([0, 0, 0.5], [2, 0, 0]), moving([12, 1, 0.75], [5, 0, 0])
STOPPED, PLAYING, PAUSED = 0, 1, 2
SCENARIO = {
    "pacing": "lockstep",
    "inputs": [
        {"topic": "/ego", "type": "geometry_msgs/PoseStamped", "frame": "ego"},
        {"topic": "/boxes", "type": "vision_msgs/Detection3DArray", "assets": {"4": "van"}},
    ],
    "objects": [],
    "radars": [{"name": "front", "sensor": "awr1843", "frame": "ego", "outputs": ["labels"]}],
    "solver": {"rays": 2000},
}


class Server:
    """It starts stopped, refuses all that the standard lets it, and replies before it steps."""

    TICK = 16_666_667

    def __init__(self, node):
        from simulation_interfaces import srv

        from radar_sim_ros.ros import middleware

        self._make = middleware.RosFactory()
        self.state, self.time, self._steps = STOPPED, 0, 0
        node.create_service(srv.StepSimulation, "/sim/StepSimulation", self._step)
        node.create_service(srv.SetSimulationState, "/sim/set_simulation_state", self._set)
        node.create_service(srv.GetSimulationState, "/sim/get_simulation_state", self._get)
        kinds = {item["topic"]: item["type"] for item in SCENARIO["inputs"]}
        self.publishers = [
            node.create_publisher(middleware.message_class(kind), name, 100)
            for name, kind in (kinds | {"/clock": "rosgraph_msgs/Clock"}).items()
        ]
        node.create_timer(0.02, self._update)

    def _step(self, request, reply):
        reply.result.result = 3 if self.state != PAUSED else 4 if request.steps < 2 else 1
        self._steps += request.steps * (reply.result.result == 1)
        return reply

    def _set(self, request, reply):
        state = request.state.state
        refused = (self.state, state) == (STOPPED, PAUSED)
        reply.result.result = 101 if state == self.state else 103 if refused else 1
        self.state = self.state if refused else state
        return reply

    def _get(self, _, reply):
        reply.state.state, reply.result.result = self.state, 1
        return reply

    def _update(self):
        if self.state != PLAYING and not self._steps:
            return
        self.time, self._steps = self.time + self.TICK, max(self._steps - 1, 0)
        make, (pose, boxes, clock) = self._make, self.publishers
        header, found = make.header(self.time, "map"), make("vision_msgs/Detection3D")
        found.bbox.center, found.bbox.size = make.pose(CAR(self.time)), make.vector(SEDAN)
        found.results.append(make("vision_msgs/ObjectHypothesisWithPose"))
        found.results[0].hypothesis.class_id = "4"
        pose.publish(pose.msg_type(header=header, pose=make.pose(EGO(self.time))))
        boxes.publish(boxes.msg_type(header=header, detections=[found]))
        clock.publish(clock.msg_type(clock=header.stamp))


def test_a_stopped_simulator_is_stepped_paused_again_after_play_and_resumed_at_the_end(ros):
    pytest.importorskip("simulation_interfaces")
    pytest.importorskip("vision_msgs")
    server, heard = Server(ros.node), ros.hear(LABELS, LABELS_TYPE)
    ros.launch(SCENARIO, simulator="simulation_interfaces")
    ros.while_running(lambda: len(heard) >= 5)
    assert server.time - stamp_of(heard[-1]) < 300_000_000
    server.state = PLAYING
    ros.while_running(lambda: server.state == PAUSED)
    frames = server.time // 10**8 + 4
    ros.while_running(lambda: heard[-1].frame_index >= frames)
    assert server.state == PAUSED and server.time - stamp_of(heard[-1]) < 300_000_000
    ros.press_ctrl_c()
    assert ros.finish() == 0
    assert server.state == PLAYING
    assert indices(heard) == list(range(1, len(heard) + 1))
    for labels in heard:
        (van,) = labels.labels
        assert (van.id, van.class_name) == (0, "van")
        assert van.center.x == pytest.approx(12 + 3 * stamp_of(labels) / 1e9, abs=0.03)
        assert xyz(van.velocity) == pytest.approx([3, 0, 0], abs=1e-3)

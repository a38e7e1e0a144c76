"""Parameters that are set while the node runs, and frames from several workers."""

import json
import subprocess

import numpy as np
from recording.bags import read_bag
from ros.live import ADC, LABELS, OTHERS, indices

from radar_sim_ros.messages.topics import CLOCK
from radar_sim_ros.scenario.scenario import load_scenario

SENSOR = {"preset": "awr1843", "waveform": {"chirps": 16}}
FRONT = {"name": "front", "sensor": SENSOR, "position": [0, 0, 0.5]}
SCENE = {"objects": OTHERS[2:], "radars": [FRONT], "solver": {"rays": 2000, "max_depth": 1}}
TUNED = {
    "front.waveform.chirps": 32,
    "front.waveform.frame_rate": 20,
    "front.position": [1.0, 0.0, 0.75],
    "front.processing.range_window": "blackman",
    "weather.rain_mm_h": 10,
}


def set_parameters(ros, values):
    """Set all or none, and return the reason for a refusal."""
    from rcl_interfaces.srv import SetParametersAtomically
    from rclpy.parameter import Parameter

    client = ros.node.create_client(SetParametersAtomically, "/radar/set_parameters_atomically")
    ros.while_running(client.service_is_ready)
    parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
    reply = client.call_async(SetParametersAtomically.Request(parameters=parameters))
    ros.while_running(reply.done)
    assert reply.result().result.successful != bool(reply.result().result.reason)
    return reply.result().result.reason


def test_settings_change_between_frames_and_requested_frames_keep_theirs(ros, tmp_path):
    from radar_sim_ros import Recording, Simulator

    ros.listen(SCENE)
    ros.hear("/radar/front/settings", "std_msgs/msg/String", latched=True)
    static = ros.hear("/tf_static", "tf2_msgs/msg/TFMessage", latched=True)
    reports, script = ros.hear_diagnostics(), load_scenario(SCENE)
    ros.launch(SCENE, player="false", record="live", workers=2)
    ros.connect()
    ros.while_running(lambda: reports and reports[-1]["workers"] == "2")
    ros.while_running(lambda: ros.play(script, [3000], [CLOCK]) or ros.heard[ADC])

    assert "more than one frame" in set_parameters(ros, TUNED | {"front.waveform.frame_rate": 1e4})
    assert "did you mean 'latest'" in set_parameters(ros, {"pacing": "lates"})
    assert "cannot be deleted" in set_parameters(ros, {"weather.fog_g_m3": None})
    assert not set_parameters(ros, TUNED)
    ros.while_running(lambda: ros.play(script, [3200], [CLOCK]) or len(ros.heard[ADC]) == 34)

    command = ["ros2", "param", "set", "--no-daemon", "--spin-time=4", "/radar", "pacing", "latest"]
    assert "successful" in subprocess.check_output(command, text=True)
    ros.while_running(lambda: ros.play(script, [4200], [CLOCK]) or len(ros.heard[ADC]) == 35)
    ros.while_running(lambda: reports[-1]["pacing"] == "latest")
    ros.press_ctrl_c()
    assert ros.finish() == 0

    cubes = ros.heard[ADC]
    assert indices(cubes) == indices(read_bag(tmp_path / "live")[ADC])
    assert indices(cubes) == [*range(30), *range(60, 64), 83]
    assert [cube.chirps for cube in cubes] == [16] * 30 + [32] * 5
    assert [info.chirps for info in ros.heard["/radar/front/info"]] == [16, 32]
    assert [tree.transforms[0].transform.translation.z for tree in static] == [0.5, 0.75]
    assert [labels.radar_pose.position.x for labels in ros.heard[LABELS][29:31]] == [0, 1]
    settings = [json.loads(message.data) for message in ros.heard["/radar/front/settings"]]
    assert [s["from_stamp_ns"] for s in settings] == [0, 3 * 10**9]
    recorded = Recording(tmp_path / "live").radars.values()
    assert [radar.processing.range_window for radar in recorded] == ["hann", "blackman"]
    assert [radar.indices.tolist() for radar in recorded] == [[*range(30)], [60, 61, 62, 63, 83]]

    front = FRONT | {"sensor": SENSOR | {"waveform": {"chirps": 32, "frame_rate": 20}}}
    after = {"radars": [front | {"position": [1, 0, 0.75]}], "weather": {"rain_mm_h": 10}}
    for scenario, own in [(SCENE, cubes[28:30]), (SCENE | after, cubes[30:33])]:
        simulator = Simulator(scenario)
        for cube in own:
            expected = simulator.frame(cube.frame_index).adc.view("f4").ravel()
            assert np.array_equal(np.frombuffer(cube.data, "<i2"), expected)

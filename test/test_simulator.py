import hashlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from radar_sim_ros.frame import Origin
from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.scene.motion import State
from radar_sim_ros.simulator import Simulator
from validation.ranges import SENSOR, at, coherence, plate, simulator

DEMO = Path(__file__).parents[1] / "config" / "demo.yaml"


@pytest.fixture(scope="module", params=[(25, -15, [3, 1, 0]), (-140, 35, [-2, -3, 0])])
def moving_target(request):
    """A frame of a small rough ball from a moving, yawed radar, and the truth at its middle."""
    yaw, azimuth, own_velocity = request.param
    turn = Rotation.from_euler("z", yaw, degrees=True)
    start = np.array([4.0, -7.0, 1.0])
    position = start + turn.apply(at(14, azimuth)["position"])
    velocity = np.array([-1.5, 2.0, 0.0])
    ball = {"asset": "sphere", "size": [0.06] * 3, "material": "lambert"}
    sim = simulator(
        ball | {"position": list(position), "velocity": list(velocity)},
        radar={"position": list(start), "rpy_deg": [0, 0, yaw], "velocity": own_velocity},
    )
    sensor = sim.scenario.radar().sensor
    relative = velocity - own_velocity
    offset = turn.inv().apply(position - start + relative * (0.2 + sensor.frame_duration / 2))
    distance = np.linalg.norm(offset)
    rate = turn.inv().apply(relative) @ offset / distance
    return sim.frame(2), sensor, (distance - 0.02, rate, np.arctan2(offset[1], offset[0]))


def test_range_range_rate_and_azimuth_are_right_in_the_raw_cube(moving_target):
    frame, sensor, (distance, rate, azimuth) = moving_target
    spectrum = np.fft.fft2(frame.adc, (1024, 1020), axes=(0, 1))
    row, column = np.unravel_index(np.sum(np.abs(spectrum) ** 2, axis=2).argmax(), (1024, 1020))
    doppler = np.fft.fftfreq(1020, sensor.chirp_period)[column]
    assert row / 8 * sensor.waveform.range_resolution == pytest.approx(distance, abs=0.06)
    assert doppler * sensor.waveform.wavelength / 2 == pytest.approx(rate, abs=0.03)

    late = np.repeat([0, sensor.waveform.chirp_interval], 4)
    channels = spectrum[row, column] * np.exp(-2j * np.pi * doppler * late)
    step = np.angle(np.vdot(channels[:-1], channels[1:]))
    sine = -step * sensor.waveform.wavelength / (2 * np.pi * 0.00194)
    assert np.degrees(np.arcsin(sine)) == pytest.approx(np.degrees(azimuth), abs=0.5)


def test_range_range_rate_and_azimuth_are_right_in_the_cloud(moving_target):
    frame, _, (distance, rate, azimuth) = moving_target
    point = frame.points[frame.points["intensity"].argmax()]
    assert point["range"] == pytest.approx(distance, abs=0.06)
    assert point["velocity"] == pytest.approx(rate, abs=0.03)
    assert np.degrees(point["azimuth"]) == pytest.approx(np.degrees(azimuth), abs=0.5)
    assert (point["object_id"], point["origin"]) == (0, Origin.DIRECT)


def test_a_still_scene_repeats_exactly():
    sim = simulator(
        {"asset": "car", "position": [9, 1, -0.6]}, {"asset": "ground", **at(0.6, 0, -90)}
    )
    assert np.array_equal(sim.frame(0).adc, sim.frame(7).adc)


def test_frames_are_the_same_in_any_order_and_with_any_thread_count():
    sim = Simulator(DEMO)
    frame = [sim.frame(index) for index in (9, 0, 3)][-1]
    program = (
        "import hashlib, os, sys\n"
        "os.cpu_count = lambda: 5\n"
        "from radar_sim_ros.simulator import Simulator\n"
        "import drjit; drjit.set_thread_count(5)\n"
        "frame = Simulator(sys.argv[1]).frame(3)\n"
        "print(hashlib.sha256(frame.adc.tobytes() + frame.points.tobytes()).hexdigest())"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, DEMO], cwd=DEMO.parents[1])
    expected = hashlib.sha256(frame.adc.tobytes() + frame.points.tobytes()).hexdigest()
    assert printed.decode().strip() == expected


@pytest.mark.parametrize("mounting", [{"parent": "object0"}, {"velocity": [2, 0, 0]}])
def test_a_radar_inside_its_own_car_sees_out(mounting):
    target = plate(1, material="lambert", position=[12, 0, 0.5])
    car = {"asset": "car", "velocity": [2, 0, 0]}
    frame = simulator(car, target, radar={"position": [1.9, 0, 0.5], **mounting}).frame(0)
    assert set(frame.points["object_id"]) - {-1} == {1}
    assert list(frame.labels["id"]) == [1]


def test_an_object_that_a_simulator_starts_to_move_is_not_left_behind():
    sim = simulator(plate(1, material="lambert", **at(10)))
    assert sim.frame(0).points["range"].mean() == pytest.approx(10, abs=0.2)
    poses = {"object0": State(np.array([17.0, 0, 0]), velocity=np.array([2.0, 0, 0]))}
    points = sim.simulate(FrameRequest("radar", 1, (poses, poses), 10**8)).points
    assert points["range"].mean() == pytest.approx(17, abs=0.2)
    assert points["velocity"].mean() == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("objects", [(), (plate(1, **at(500)),), (plate(1, **at(9, 180)),)])
def test_nothing_in_view_gives_a_silent_frame(objects):
    frame = simulator(*objects).frame(0)
    assert not frame.adc.any()
    assert len(frame.points) == 0


def test_radars_share_the_scene_but_not_their_noise():
    radars = [{"name": name, "sensor": "awr1843", "outputs": ["adc"]} for name in ("a", "b")]
    radars.append({"name": "c", "sensor": SENSOR, "rpy_deg": [0, 0, 90], "time_offset": 0.05})
    target = {"name": "target", **plate(0.5, material="car_paint", **at(10, 90))}
    sim = Simulator({"duration": 0.1, "objects": [target], "radars": radars})
    a, b, c = sim.frames()
    # Less the leakage, which does not change from chirp to chirp.
    assert abs(coherence(np.diff(a.adc, axis=1), np.diff(b.adc, axis=1))) < 0.02
    assert (a.points, c.stamp) == (None, 50_000_000)
    assert c.points["x"][c.points["intensity"].argmax()] == pytest.approx(10, abs=0.1)

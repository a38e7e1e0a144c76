"""A rotor's echoes are traced for every chirp, and come as brief paths of the frame's one trace."""

from dataclasses import replace

import numpy as np
import pytest

from radar_sim_ros import Paths, load_sensor, synthesise
from radar_sim_ros.frame import Origin
from validation.ranges import SENSOR, coherence, db, plate, simulator

BLADE = {"asset": "box", "size": [0.24, 0.015, 0.004], "material": "rough_metal"}
ROTOR = BLADE | {"position": [5, 0, 0], "rpy_deg": [0, 0, 60], "angular_velocity": [0, 0, 400]}
SHORT = {"sensor": SENSOR | {"waveform": {"chirps": 12}}}


def cubes(*objects, radar=SHORT):
    """Return the default cube, and that of a trace for each chirp."""
    return [
        simulator(*objects, radar=radar, rays=1000, traces=n).frame(0).adc for n in (1, "chirp")
    ]


@pytest.fixture(scope="module")
def sim():
    return simulator(ROTOR, {"asset": "corner_reflector", "position": [9, 3, 0]}, radar=SHORT)


def test_one_record_of_paths_gives_the_frame_after_saving_and_loading(sim, tmp_path):
    scene = sim.pose(0)
    sim.trace(scene).save(tmp_path / "paths.npz")
    paths = Paths.load(tmp_path / "paths.npz")
    np.testing.assert_array_equal(sim.synthesise(scene, paths), sim.frame(0).adc)
    assert set(paths.objects[paths.brief].ravel()) == {-1, 0}
    assert not paths[~paths.touches(0)].brief.any()
    parts = [sim.synthesise(scene, paths[paths.touches(0) == own]) for own in (True, False)]
    assert abs(coherence(sum(parts), sim.frame(0).adc)) > 0.9999


def test_a_paths_file_of_the_first_format_opens(sim, tmp_path):
    paths = sim.paths(0)[:5]
    arrays = {name: values for name, values in vars(paths).items() if name != "span"}
    np.savez(tmp_path / "old.npz", format="radar_sim_ros/paths", format_version=1, **arrays)
    loaded = Paths.load(tmp_path / "old.npz")
    assert loaded.span is None
    np.testing.assert_array_equal(loaded.amplitude, paths.amplitude)


@pytest.mark.parametrize("mimo", ["tdm", "ddm", "bpm"])
@pytest.mark.parametrize("explicit", [False, True])
def test_a_path_cut_into_brief_paths_gives_the_same_cube(mimo, explicit):
    antennas = {"tx": [[0, 0, 0], [0, 0.04, 0.002]]}
    sensor = load_sensor(SENSOR | {"antennas": antennas, "waveform": {"chirps": 24, "mimo": mimo}})
    target = {"rcs_dbsm": 0, "position": [4, 2, 1], "velocity": [6, 0, 0]}
    whole = simulator(target).paths(0)
    edges = (np.array([0, 1, 2, 9, 24]) - 12) * sensor.chirp_period
    span = np.column_stack([edges[:-1], edges[1:]])
    parts = whole[np.zeros(len(span), int)]
    delay = parts.delay * (1 + parts.range_rate * span.mean(axis=1) / parts.range)
    expected = synthesise(whole, sensor, explicit)
    cube = synthesise(replace(parts, delay=delay, span=span), sensor, explicit)
    assert np.linalg.norm(cube - expected) < 0.01 * np.linalg.norm(expected)


def test_a_blade_on_a_moving_hub_follows_its_circle():
    hub = {"asset": "box", "size": [0.001] * 3, "position": [4, 1, 0.2], "velocity": [3, 2, 0]}
    blade = BLADE | {"parent": "object0", "position": [0.2, 0, 0], "rpy_deg": [20, 0, 0]}
    default, reference = cubes(hub | {"angular_velocity": [50, 0, 400]}, blade)
    assert coherence(default, reference).real > 0.97


def test_a_rotor_is_seen_through_a_cover_and_by_way_of_the_ground():
    cover = plate(0.5, material="plastic", position=[4, 0, 0], rpy_deg=[0, 0, 30])
    ground = {"asset": "ground", "material": "metal", "position": [0, 0, -0.2]}
    sims = [simulator(ROTOR, cover, ground, radar=SHORT, rays=1000, traces=n) for n in (1, "chirp")]
    made = []
    for sim in sims:
        scene = sim.pose(0)
        traces = [sim.trace(scene, number) for number in range(scene.traces)]
        made.append(sim.synthesise(scene, [paths[paths.touches(0)] for paths in traces]))
    assert coherence(*made).real > 0.95
    assert abs(db(np.vdot(made[0], made[0]).real / np.vdot(made[1], made[1]).real)) < 0.5


def test_the_rotors_of_a_quadcopter_shadow_each_other():
    drone = {"asset": "quadcopter", "position": [6, 0, -0.1]}
    default, reference = (cube - cube.mean(axis=1, keepdims=True) for cube in cubes(drone))
    assert abs(db(np.sum(abs(default) ** 2) / np.sum(abs(reference) ** 2))) < 0.7


def test_a_rotor_behind_metal_has_no_echo():
    paths = simulator(ROTOR, plate(1, material="metal", position=[4, 0, 0]), radar=SHORT).paths(0)
    assert not paths.touches(0).any()


def test_a_rotors_label_has_its_mean_power():
    sensor = {"preset": "awr1843", "waveform": {"chirps": 32}}
    half_a_turn = [0, 0, np.pi / load_sensor(sensor).frame_duration]
    rotor = ROTOR | {"material": "lambert", "angular_velocity": half_a_turn}
    spinning = simulator(rotor, radar={"sensor": sensor}).frame(0)
    turns = ({"rpy_deg": [0, 0, yaw], "angular_velocity": [0, 0, 0]} for yaw in (15, 45, 75))
    still = [simulator(rotor | turn, radar={"sensor": sensor}).frame(0) for turn in turns]
    mean = db(np.mean([10 ** (frame.labels["snr_db"] / 10) for frame in still]))
    assert spinning.labels["snr_db"] == pytest.approx(mean, abs=1.5)


def test_a_rotors_points_are_its_own():
    hub = {"asset": "box", "size": [0.001] * 3, "position": [5, 0, 0]}
    block = {"asset": "box", "size": [0.03] * 3, "parent": "object0", "position": [0, 1, 0]}
    sim = simulator(hub | {"angular_velocity": [0, 0, 3]}, block, radar={"sensor": "awr1843"})
    assert sim.paths(0).brief.any()
    points = sim.frame(0).points
    near = points[abs(points["range"] - 5) < 0.3]
    assert set(near["object_id"]) == {1}
    assert set(near["origin"]) == {Origin.DIRECT}


def test_a_swinging_part_is_a_rotor_only_if_its_doppler_shift_changes_within_a_frame():
    def is_rotor(rate):
        mount = {"asset": "box", "size": [0.1] * 3, "position": [8, 0, 0]}
        weight = plate(0.05, parent="object0", position=[0, 0, -3 / rate], material="rough")
        sim = simulator(mount | {"angular_velocity": [0, rate, 0]}, weight, rays=1000)
        radar, poses = sim.scenario.radar(), sim.scenario.scripted_poses(0)
        return bool(sim.tracer.snapshot(radar, 0, poses).rotors)

    assert [is_rotor(1), is_rotor(20)] == [False, True]


def test_a_slow_rough_blade_flashes_as_with_a_trace_for_each_chirp():
    radar = {"sensor": SENSOR | {"waveform": {"chirps": 32}}}
    blade = BLADE | {"size": [0.004, 0.5, 0.08], "position": [6, 0, 0], "rpy_deg": [0, 0, -3]}
    default, reference = cubes(blade | {"angular_velocity": [0, 0, 28]}, radar=radar)
    assert coherence(default, reference).real > 0.9


def test_wheels_limbs_balls_and_turning_vehicles_are_not_rotors():
    car = {"asset": "car", "position": [12, 3, -0.5], "velocity": [30, 0, 0]}
    walker = {"asset": "pedestrian", "position": [6, -2, -0.5], "velocity": [3, 0, 0]}
    roller = {"asset": "cylinder", "size": [0.6, 0.6, 0.2], "position": [8, 0, 0]}
    roller |= {"velocity": [9, 0, 0], "angular_velocity": [0, 0, 30]}
    ball = {"asset": "sphere", "size": [0.2] * 3, "position": [5, 1, 0]}
    ball |= {"angular_velocity": [0, 100, 0]}
    objects = car | {"angular_velocity": [0, 0, 0.5]}, walker, roller, ball
    assert simulator(*objects, rays=1000).paths(0).span is None

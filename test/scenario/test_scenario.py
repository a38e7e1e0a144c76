import numpy as np
import pytest

from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.request import frame_counts, scripted_requests
from radar_sim_ros.scenario.scenario import load_scenario

CAR = {"name": "car", "asset": "car"}
FRONT = {"name": "front", "sensor": "awr1843"}


def scenario(objects=(CAR,), radars=(FRONT,), **keys):
    return load_scenario({"duration": 1.0, "objects": objects, "radars": radars, **keys})


def at_rate(frame_rate, **keys):
    return FRONT | {"sensor": {"preset": "awr1843", "waveform": {"frame_rate": frame_rate}}} | keys


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"duraton": 1}, "unknown key 'duraton'; did you mean 'duration'"),
        ({"duration": 0}, "duration: .* greater than 0"),
        ({"radars": []}, "radars: .* at least 1"),
        ({"objects": None}, "objects: should be a list"),
        ({"solver": 5}, "solver: should be a mapping, got 5"),
        ({"objects": [CAR, CAR]}, "'car' is used 2 times"),
        ({"objects": [CAR | {"position": [1, 2]}]}, r"objects\[0\].position\[2\]: is missing"),
        ({"objects": [CAR | {"parent": "car"}]}, "'car' is its own parent"),
        ({"radars": [FRONT | {"parent": "cat"}]}, "unknown parent 'cat'; did you mean 'car'"),
        ({"radars": [FRONT | {"name": "front left"}]}, "cannot be part of a topic name"),
        ({"radars": [FRONT | {"parent": "car", "velocity": [1, 0, 0]}]}, "parent and velocity"),
        ({"radars": [FRONT | {"outputs": ["cloud"]}]}, r"outputs\[0\]: .* 'cloud'; .*points"),
        ({"radars": [FRONT | {"processing": {"cfar": {"pfa": 1}}}]}, "cfar: unknown key 'pfa'"),
    ],
)
def test_a_mistake_is_named_by_its_key(keys, message):
    with pytest.raises(UserError, match=message):
        scenario(**keys)


def test_clutter_removal_is_refused_for_a_single_chirp():
    sensor = {"preset": "awr1843", "waveform": {"chirps": 1}}
    with pytest.raises(UserError, match="remove_static_clutter needs more than one chirp"):
        scenario(radars=[FRONT | {"sensor": sensor, "processing": {"remove_static_clutter": True}}])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "expected a YAML mapping"),
        (b"seed: 1\nseed: 2\n", "line 2: .*duplicate key"),
        (b"objects:\n\t- a\n", "line 2: not valid YAML"),
        (b"seed: 1\n---\n", "expected a single document in the stream, but found another"),
        (b"seed: 2024-13-45\n", "not valid YAML"),
        (b"\xff\x00\x80", "not valid YAML"),
    ],
)
def test_a_file_that_is_no_scenario_is_named(tmp_path, text, message):
    (tmp_path / "a.yaml").write_bytes(text)
    with pytest.raises(UserError, match=f"a.yaml: .*{message}"):
        load_scenario(tmp_path / "a.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_are_relative_to_the_file_however_windows_saved_it(tmp_path, encoding):
    (tmp_path / "wall.obj").touch()
    (tmp_path / "mine.yaml").write_text("{preset: awr1843, tx_power_dbm: 3}")
    text = "objects: [{name: mür, mesh: wall.obj}]\r\nradars: [{name: r, sensor: mine.yaml}]\r\n"
    (tmp_path / "a.yaml").write_bytes(text.encode(encoding))
    loaded = load_scenario(tmp_path / "a.yaml")
    assert (loaded.objects[0].name, loaded.objects[0].mesh) == ("mür", tmp_path / "wall.obj")
    assert loaded.radar().sensor.tx_power_dbm == 3


def test_a_radars_solver_keys_win_and_the_rest_are_the_scenarios():
    loaded = scenario(radars=[FRONT | {"solver": {"rays": 7}}], solver={"rays": 9, "max_depth": 2})
    solver = loaded.radar().solver
    assert (solver.rays, solver.max_depth) == (7, 2)


def test_frame_stamps_are_exact_on_a_wall_clock():
    radar = scenario(radars=[at_rate(30, time_offset=0.25)]).radar()
    index, time = 30 * 1_800_000_000, 1_800_000_000_250_000_000
    assert radar.stamp(index) == time
    assert [radar.first_frame_from(time + step) for step in (-1, 0, 1)] == [index, index, index + 1]


def test_the_frames_of_two_radars_come_in_the_order_of_their_stamps():
    loaded = scenario(radars=[FRONT, at_rate(20, name="rear", time_offset=0.01)], duration=0.2)
    assert frame_counts(loaded) == {"front": 2, "rear": 4}
    order = [f"{request.radar[0]}{request.index}" for request in scripted_requests(loaded)]
    assert order == ["f0", "r0", "r1", "f1", "r2", "r3"]


def test_a_radar_on_a_turning_parent_swings_with_it():
    ego = CAR | {"velocity": [1, 0, 0], "angular_velocity": [0, 0, np.pi / 2]}
    loaded = scenario([ego], [FRONT | {"parent": "car", "position": [2, 0, 0]}])
    state = loaded.locate("front", loaded.scripted_poses(10**9))
    assert state.position == pytest.approx([1, 2, 0])
    assert state.velocity == pytest.approx([1 - np.pi, 0, 0])


def test_an_offline_run_needs_a_length_and_no_tf():
    with pytest.raises(UserError, match="duration: is missing"):
        frame_counts(scenario(duration=None))
    assert frame_counts(scenario(duration=None), frames=3) == {"front": 3}
    with pytest.raises(UserError, match="follows the TF frame 'base_link'"):
        frame_counts(scenario([CAR | {"frame": "base_link"}]))


def test_a_data_sets_file_is_refused_with_the_command_to_use(tmp_path):
    (path := tmp_path / "varied.yaml").write_text("dataset: {sequences: 2}")
    with pytest.raises(UserError, match="is for `radar-sim dataset`"):
        load_scenario(path)

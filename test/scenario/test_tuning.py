import pytest

from radar_sim_ros import Simulator, UserError, load_scenario
from radar_sim_ros.scenario.tuning import check_names, tunables, tuned

SENSOR = {"preset": "awr1843", "waveform": {"chirps": 16}}
FRONT = {"name": "front", "sensor": SENSOR, "parent": "ego", "position": [2.3, 0, 0.5]}
SCENE = {
    "objects": [
        {"name": "ego", "asset": "car"},
        {"name": "pole", "asset": "pole", "position": [9, 1, 0]},
    ],
    "radars": [FRONT],
    "solver": {"rays": 2000, "max_depth": 1, "fov_deg": [60, 20]},
}


def test_a_retuned_simulator_makes_the_frames_of_a_file_with_those_keys():
    simulator = Simulator(SCENE)
    original, before = simulator.scenario, simulator.frame(0)
    values = {
        "front.waveform.chirps": 32,
        "front.position": "[2.4, 0, 0.75]",
        "front.processing.cfar.false_alarm_rate": "1e-3",
        "front.processing.min_level_db": "[[0, 3], [50, 1]]",
        "weather.rain_mm_h": 20,
    }
    processing = {"cfar": {"false_alarm_rate": 1e-3}, "min_level_db": [[0, 3], [50, 1]]}
    front = {"sensor": SENSOR | {"waveform": {"chirps": 32}}, "position": [2.4, 0, 0.75]}
    keys = {"radars": [FRONT | front | {"processing": processing}], "weather": {"rain_mm_h": 20}}
    expected, scenario = Simulator(SCENE | keys).frame(0), tuned(original, values)
    simulator.retune(scenario.radars, scenario.weather)
    assert simulator.frame(0).adc.tobytes() == expected.adc.tobytes()
    assert simulator.frame(0).points.tobytes() == expected.points.tobytes()
    simulator.retune(original.radars, original.weather)
    assert simulator.frame(0).adc.tobytes() == before.adc.tobytes()


def test_an_optional_key_is_none_until_set_and_code_cannot_be_named():
    scenario = load_scenario(SCENE | {"weather": {"wet_roads": True}})
    keys = tunables(scenario)
    assert keys["front.processing.field_of_view.range"].value == "none"
    assert not any("processor" in name for name in keys)
    assert tuned(scenario, {name: key.value for name, key in keys.items()}) is scenario
    assert tuned(scenario, {"weather.wet_roads": "none"}).weather.wet_roads is None


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("front.waveform.start_frequency", 77, "for 77 GHz write 77e9"),
        ("front.waveform.chirps", 100_000, "MiB"),
        ("front.waveform.frame_rate", 1e4, "more than one frame"),
        ("front.processing.cfar.method", "so", "'os', 'ca' or 'fixed'"),
        ("front.position", [1.0, 2.0], "position"),
        ("front.rpy_deg", [0.0, 0.0, float("nan")], "finite"),
        ("weather.rain_mm_h", -1, "greater than or equal to 0"),
    ],
)
def test_a_bad_value_is_refused_with_its_reason(name, value, reason):
    with pytest.raises(UserError, match=reason):
        tuned(load_scenario(SCENE), {name: value})


def test_a_misspelt_key_is_named_and_other_parameters_are_left_alone():
    known = tunables(load_scenario(SCENE))
    check_names(["record", "qos_overrides./radar/front/adc.publisher.depth", *known], known)
    with pytest.raises(UserError, match=r"did you mean 'weather\.rain_mm_h'"):
        check_names(["weather.rain_mmh"], known)


def test_a_radar_that_is_its_parents_frame_cannot_be_moved_off_it():
    radar = {"name": "front", "sensor": SENSOR, "frame": "link", "frame_id": "link"}
    with pytest.raises(UserError, match="frame_id of its own"):
        tuned(load_scenario(SCENE | {"radars": [radar]}), {"front.position": [1.0, 0.0, 0.0]})

import pytest

from radar_sim_ros.plots.framing import frame_scene
from radar_sim_ros.plots.scene_view import scene_view_at
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.loading import load_models


def framing_of(*places):
    cars = [{"name": f"car{n}", "asset": "car", "position": at} for n, at in enumerate(places)]
    scenario = load_scenario({"objects": cars, "radars": [{"name": "front", "sensor": "awr1843"}]})
    return frame_scene(scene_view_at(scenario, load_models(scenario.objects, {}, ""), 0.0), None)


@pytest.mark.parametrize("height", [3e5, -3e5])
def test_an_object_far_above_or_below_does_not_widen_a_preview(height):
    alone, both = framing_of([8, 0, 0]), framing_of([8, 0, 0], [1, 1, height])
    assert both.close[:, :2] == pytest.approx(alone.close[:, :2])
    assert both.whole[:, :2] == pytest.approx(alone.whole[:, :2])


@pytest.mark.parametrize(
    ("around", "ceiling"),
    [({"room": {"kind": "corridor", "size": [24, 1.6, 2.7]}}, 2.69), ({"asset": "bus"}, None)],
)
def test_a_narrow_corridor_is_cut_open_and_a_vehicle_is_not(around, ceiling):
    radar = {"name": "front", "sensor": "awr1843", "position": [0.5, 0, 0.6]}
    scenario = load_scenario({"objects": [{"name": "around", **around}], "radars": [radar]})
    scene = scene_view_at(scenario, load_models(scenario.objects, {}, ""), 0.0)
    assert frame_scene(scene, None).ceiling == pytest.approx(ceiling)

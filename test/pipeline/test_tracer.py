"""Objects that appear, vanish, spawn and despawn."""

import gc
import sys

import numpy as np
import pytest

from radar_sim_ros.errors import UserError
from radar_sim_ros.propagation.geometry import world
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.motion import State
from validation.ranges import at, plate, simulator

WALL = plate(3, material="rough", **at(20))


@pytest.fixture
def trees(monkeypatch):
    """The static trees that have been built."""
    built, build = [], world.StaticTree.of

    def counted(builder, vertices, *faces):
        built.extend([vertices] if len(vertices) else [])
        return build(builder, vertices, *faces)

    monkeypatch.setattr(world.StaticTree, "of", counted)
    return built


def placed(x, y):
    return State(np.array([x, y, -0.7]), velocity=np.array([1.5, 0, 0]))


def trace(sim, poses):
    return sim.tracer.trace(sim.scenario.radar(), 0, poses)


def test_a_body_and_its_child_exist_only_from_appear_to_vanish(trees):
    # The times fall between a frame's stamp and its trace.
    box = {"asset": "box", "material": "rough", "appear": 0.105, "vanish": 0.305, **at(8)}
    child = plate(0.5, material="rough", parent="object0", position=[0, 2, 0], vanish=0.3)
    sim = simulator(box, child, WALL)
    for index, present in ((3, [0, 2]), (0, [2]), (1, [2]), (2, [0, 1, 2]), (4, [2])):
        assert sim.frame(index).labels["id"].tolist() == present
        assert sorted(set(sim.paths(index).objects.ravel()) - {-1}) == present
    assert np.array_equal(sim.frame(0).adc, sim.frame(4).adc)
    assert len(trees) == 1


def test_an_absent_body_casts_no_shadow():
    screen = plate(4, appear=0.1, **at(5))
    alone, screened = simulator(WALL), simulator(WALL, screen)
    assert np.array_equal(screened.frame(0).adc, alone.frame(0).adc)
    assert not screened.paths(1).touches(0).any()


def test_objects_located_together_are_where_the_scenario_puts_each():
    turned = {"asset": "box", "position": [3, 1, 0.5], "rpy_deg": [10, -20, 70]}
    motions = (
        {},
        {"velocity": [2, 1, 0]},
        {"velocity": [2, 1, 0], "angular_velocity": [0.1, 0.2, 0.9]},
        {"waypoints": [[0, 0, 0, 0], [1, 4, 1, 0], [2, 6, 5, 0]]},
        *({"parent": f"object{number}"} for number in (0, 2, 5, 8)),
        {"frame": "arm"},
    )
    sim = simulator(*(turned | motion for motion in motions))
    scenario, arm = sim.scenario, sim.scenario.objects[2].scripted_state(2.0)
    poses = scenario.scripted_poses(7 * 10**8) | {"arm": arm}
    alone = {item.name: item.scripted_state(0.7) for item in scenario.objects[1:4]} | {"arm": arm}
    layout = sim.tracer.world_states(scenario.radar(), 0, poses)
    assert layout.driven == {1, 2, 3, 5, 6, 7, 8}
    for item, state in zip(scenario.objects, layout.objects, strict=True):
        for name, value in vars(scenario.locate(item.name, alone)).items():
            np.testing.assert_allclose(getattr(state, name), value, atol=1e-12)


def test_a_body_must_appear_before_it_vanishes():
    with pytest.raises(UserError, match="vanish must come after 2 s"):
        simulator(plate(1, appear=2, vanish=1))


@pytest.mark.parametrize("asset", ["car", "pedestrian"])
def test_a_spawned_object_echoes_as_it_would_in_the_scenario_with_no_rebuild(asset, trees):
    sim, poses = simulator(WALL), {"object1": placed(9, 3)}
    before = trace(sim, {})
    assert sim.tracer.spawn("object1", ASSETS[asset].build()) == 1
    assert np.array_equal(trace(sim, {}).amplitude, before.amplitude)
    dynamic_object = trace(sim, poses)
    sim.tracer.despawn("object1")
    assert np.array_equal(trace(sim, poses).amplitude, before.amplitude)
    assert len(trees) == 1

    listed = trace(simulator(WALL, {"asset": asset}), poses)
    # Speckle is hashed from face numbers, which differ, so the two agree only on the whole.
    powers = [np.abs(p.amplitude[p.touches(1)]) ** 2 for p in (dynamic_object, listed)]
    assert powers[0].sum() == pytest.approx(powers[1].sum(), rel=0.2)
    for name in ("range", "range_rate"):
        values = [getattr(p, name)[p.touches(1)] for p in (dynamic_object, listed)]
        means = [np.average(v, weights=w) for v, w in zip(values, powers, strict=True)]
        assert means[0] == pytest.approx(means[1], abs=0.1)


def test_spawned_objects_reuse_freed_indices_and_leave_the_others_unchanged(trees):
    sim, rng = simulator(WALL), np.random.default_rng(0)
    models = [ASSETS[name].build() for name in ("van", "pedestrian", "pole", "box")]
    trace(sim, {})
    sim.tracer.spawn("first", models[0])
    sim.tracer.spawn("stays", ASSETS["car"].build())
    poses, here = {"stays": placed(9, 3)}, ["first"]
    before, sizes = trace(sim, poses), []
    for number in range(120):
        here.append(f"spawned{number}")
        assert sim.tracer.spawn(here[-1], models[number % 4]) <= 6
        if len(here) > 4:
            sim.tracer.despawn(here.pop(rng.integers(2)))
        if number in (39, 119):
            snapshot = sim.tracer.snapshot(sim.scenario.radar(), 0, poses)
            sizes.append(len(snapshot.face_spans) + len(snapshot.scene.faces.outline))
    assert sizes[1] < 1.2 * sizes[0]
    assert np.array_equal(trace(sim, poses).amplitude, before.amplitude)
    assert len(trees) == 1


def test_spawned_objects_survive_a_rebuild_and_can_join_an_empty_world():
    for sim, index in ((simulator(WALL), 1), (simulator(), 0)):
        trace(sim, {})
        sim.tracer.spawn("spawned", ASSETS["car"].build())
        assert trace(sim, {"spawned": placed(9, 3), "object0": placed(20, 0)}).touches(index).any()


def test_a_trace_frees_its_tables_without_the_garbage_collector():
    sim = simulator(WALL)
    radar, tracer = sim.scenario.radar(), sim.tracer
    tracer.trace(radar, 0, {})
    gc.disable()
    try:
        snapshot = tracer.snapshot(radar, 0, {})
        tracer.solve(radar, snapshot)
        poses, unshared = snapshot.scene.links.pose, object()
        del snapshot
        assert sys.getrefcount(poses) == sys.getrefcount(unshared)
    finally:
        gc.enable()

"""Posing the scene: what the kernels and the caster see is what the models say."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.workload import crowd
from radar_sim_ros.base.backend import ON_GPU, mi
from radar_sim_ros.propagation.device.kernels import kernel, upload
from radar_sim_ros.propagation.device.threads import jit_lock
from radar_sim_ros.propagation.geometry.caster import Segment
from radar_sim_ros.propagation.geometry.clusters import Clusters
from radar_sim_ros.propagation.geometry.cpu_trees import CpuTrees
from radar_sim_ros.propagation.geometry.gpu_trees import GpuTrees
from radar_sim_ros.propagation.geometry.mesh import prepare
from radar_sim_ros.propagation.geometry.world import Roles, World
from radar_sim_ros.propagation.sbr.body_samples import plan_bodies
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.model import Articulated, Link, Model, Progress, Surface
from radar_sim_ros.scene.motion import State
from radar_sim_ros.simulator import Simulator

WAVELENGTH = 4e-3


def moving(x, y, yaw_rate=0.0):
    twist = {"velocity": np.array([2.0, 0.3, 0]), "angular_velocity": np.array([0.1, 0, yaw_rate])}
    return State(np.array([x, y, -0.8]), **twist).advanced(0.7)


def test_wheels_posed_together_are_where_each_joint_puts_them():
    models = [ASSETS[name].build() for name in ("car", "cyclist", "truck")]
    states = [moving(9, 4, 0.3), moving(6, 0, -1.9), moving(20, -5)]
    slots = World(models, states, range(3)).snapshot(states, 1, State(), WAVELENGTH, 50).scene.links
    links = [
        link.state(state, Progress.of(state, 1))
        for model, state in zip(models, states, strict=True)
        for link in model.links
    ]
    poses = slots.pose.numpy()[:-4].reshape(-1, 4, 4)[: len(links), :, :3]
    twists = slots.twist.numpy()[:-4].reshape(-1, 2, 4)[: len(links), :, :3]
    np.testing.assert_allclose(poses, [[*s.rotation.T, s.position] for s in links], atol=1e-12)
    np.testing.assert_allclose(twists, [[s.velocity, s.angular_velocity] for s in links], atol=1e-5)


@pytest.fixture(params=[GpuTrees] if ON_GPU else [CpuTrees, GpuTrees])
def trees(request, monkeypatch):
    """The GPU's trees use only Mitsuba, so they run on the CPU too."""
    monkeypatch.setattr("radar_sim_ros.propagation.geometry.world.TREES", request.param)


@pytest.mark.usefixtures("trees")
@jit_lock()
def test_a_hit_identifies_its_face_as_objects_move_spawn_and_despawn():
    models = [ASSETS[name].build() for name in ("pedestrian", "car", "cyclist", "box")]
    states = [moving(4, -2), moving(9, 4, 0.3), moving(5, 0, 1), moving(7, -5)]
    world, radar = World(models, states, range(3)), moving(-2, 0, 0.1).advanced(-0.2)
    directions = np.random.default_rng(0).uniform((1, -0.8, -0.1), (1, 0.6, 0.4), (20_000, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    rays = mi.Vector3f(*(upload(axis, mi.Float) for axis in directions.T))

    recordings = []

    @kernel
    def cast(caster, rays):
        recordings.append(None)
        return caster.nearest(Segment(mi.Vector3f(0), rays, mi.Float(50)), exact=True)

    def seen(*hidden):
        states[:3] = [state.advanced(0.01) for state in states[:3]]
        snapshot = world.snapshot(states, 1, radar, WAVELENGTH, 50, Roles(hidden))
        hit = cast(snapshot.caster, rays)
        facet, distance = snapshot.scene.facet(hit.location), hit.distance.numpy()
        found = np.isfinite(distance)
        met = directions[found] * distance[found, None]
        np.testing.assert_allclose(facet.point.numpy().T[found], met, atol=1e-4)
        return set(facet.owner.numpy()[found].tolist())

    assert seen() == seen()
    assert [seen(), seen(0), seen(2), seen(0, 2)] == [{0, 1, 2, 3}, {1, 2, 3}, {0, 1, 3}, {1, 3}]
    states.append(moving(3, 1))
    for name in ("pedestrian", "cyclist", "pedestrian"):
        world.spawn(4, ASSETS[name].build())
        assert seen(0, 1, 2) == {3, 4}
        world.despawn(4)
    assert seen(0, 1, 2) == {3}
    world = World(models[:3], states[:3], range(3))
    assert seen() == {0, 1, 2}
    assert len(recordings) == 1


@pytest.mark.usefixtures("trees")
def test_paths_do_not_depend_on_the_frames_and_radars_traced_before():
    walker = {"name": "walker", "asset": "pedestrian", "position": [6, 1, 0], "velocity": [1, 1, 0]}
    car = {"name": "car", "asset": "car", "position": [12, -2, 0], "velocity": [40, 0, 0]}
    radars = [{"name": n, "sensor": "awr1843", "position": [0, y, 0.6]} for y, n in enumerate("ab")]
    scenario = {"objects": [walker, car], "radars": radars, "solver": {"max_range": 20}}
    used = Simulator(scenario)
    for index, radar in ((9, "a"), (3, "b"), (1, "a")):
        used.paths(index, radar)
    paths = used.paths(1, "b")
    fresh = Simulator(scenario).paths(1, "b")
    assert len(paths) > 100
    assert np.array_equal(paths.amplitude, fresh.amplitude)


def test_the_faces_in_reach_include_every_near_one_and_few_far_ones():
    rng = np.random.default_rng(1)
    corners = rng.uniform(-200, 200, (20_000, 1, 3)) * [1, 1, 0] + rng.normal(size=(20_000, 3, 3))
    triangles = np.arange(60_000).reshape(-1, 3)
    mesh = prepare(Link((Surface("litter", "metal", corners.reshape(-1, 3), triangles),)))
    parts = [Clusters.of(slot, [mesh], np.array([slot * 20_000]), [False]) for slot in (0, 1)]
    radar = np.array([[30.0, -70, 0], [-150, 10, 0]])
    poses = np.array([[*np.eye(3), -position] for position in radar])
    slots, faces = Clusters.joined(parts).within(40, poses, np.ones(2, bool)).items()
    for slot in (0, 1):
        gap = np.linalg.norm(mesh.vertices[mesh.faces] - radar[slot], axis=2).min(axis=1)
        listed = faces[slots == slot] - slot * 20_000
        assert np.isin(np.flatnonzero(gap < 40), listed).all()
        assert len(listed) < 5000


@pytest.mark.parametrize("frame", [0, 9])
def test_the_update_benchmark_poses_all_of_its_bodies(frame):
    sim = Simulator(crowd({"asset": "ground"}, {"asset": "car"}))
    radar = sim.scenario.radar()
    time = radar.pose_times(frame)[1]
    snapshot = sim.tracer.snapshot(radar, time, sim.scenario.scripted_poses(time))
    owners = snapshot.scene.links.owner.numpy()[snapshot.faces_in_reach.slot]
    assert set(owners.tolist()) >= set(range(1, 61))


def test_an_arm_that_reaches_into_view_gets_all_its_samples():
    (box,) = ASSETS["box"].build((0.5, 0.5, 0.5)).links
    model, reach = Model((replace(box, name="arm"),)), State(np.array([0, -5.0, 0]))

    def lanes(state):
        snapshot = World([model], [state], [0]).snapshot([state], 0, State(), WAVELENGTH, 50)
        return len(plan_bodies(snapshot, (60, 40)).first_block) / snapshot.aimed_rays.sum()

    assert lanes(Articulated(np.array([2.0, 5, 0]), moves={"arm": reach})) >= 1

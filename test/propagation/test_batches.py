import numpy as np
import pytest

from radar_sim_ros import Simulator
from radar_sim_ros.backend import mi
from radar_sim_ros.cores import jit_lock
from radar_sim_ros.propagation.device.grouping import sum_by_key
from radar_sim_ros.propagation.device.kernels import upload
from radar_sim_ros.propagation.sbr import launch
from radar_sim_ros.synthesis.echoes import sum_echoes


def yard(**solver):
    wall = {"asset": "box", "size": [0.2, 30, 8], "position": [12, 0, 0], "material": "concrete"}
    objects = [
        {"name": "road", "asset": "ground"},
        {"name": "wall", **wall},
        {"name": "car", "asset": "car", "position": [7, 3, 0], "velocity": [2, 0, 0]},
    ]
    radar = {"name": "front", "sensor": "awr1843", "position": [0, 0, 0.6], "velocity": [5, 0, 0]}
    solver = {"physical_optics": False, "diffraction": False, **solver}
    return Simulator({"objects": objects, "radars": [radar], "solver": solver})


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("count", "kinds"), [(1, 1), (7, 3), (5000, 5000), (40_000, 900)])
def test_weights_of_equal_keys_go_to_their_first_lane(seed, count, kinds):
    rng = np.random.default_rng(seed)
    pool = rng.integers(0, 2**64, kinds, np.uint64)
    # These all have the table's last place for a home.
    pool[: kinds // 50] |= np.uint64(0xFFFFFFFF << 32)
    keys, weights = rng.choice(pool, count), rng.uniform(-0.2, 1, count).astype(np.float32)
    active, expected = np.flatnonzero(weights > 0), np.zeros(count, np.float32)
    _, first, number = np.unique(keys[active], True, True)
    expected[active[first]] = np.bincount(number, weights[active])
    with jit_lock():
        found = sum_by_key(upload(keys, mi.UInt64), upload(weights, mi.Float))
    assert np.array_equal(found.numpy(), expected)


def test_rays_in_batches_find_each_echo_once(monkeypatch):
    whole = yard(rays=30_000, fov_deg=[120, 40])
    at_once, sensor = whole.paths(0), whole.scenario.radar().sensor
    monkeypatch.setattr(launch, "BATCH", 4000)
    batched = yard(rays=30_000, fov_deg=[120, 40]).paths(0)

    mirrored = [np.sort(p.delay[~p.scatters.any(axis=1)]) for p in (at_once, batched)]
    assert len(mirrored[0]) and mirrored[1] == pytest.approx(mirrored[0], rel=1e-9)
    assert len(batched) == pytest.approx(len(at_once), rel=0.01)
    one, other = (sum_echoes(p[p.scatters.any(axis=1)], sensor) for p in (at_once, batched))
    assert np.linalg.norm(other - one) < 0.03 * np.linalg.norm(one)


def test_scatterers_stop_multiplying_at_what_a_radar_resolves():
    few, many = (
        yard(rays=rays, fov_deg=[10, 4], max_depth=1).paths(0) for rays in (20_000, 200_000)
    )
    assert len(many) < 1.1 * len(few)
    rough = [paths.power[paths.scatters[:, 0]].sum() for paths in (few, many)]
    assert rough[1] == pytest.approx(rough[0], rel=0.01)

import numpy as np
import pytest

from radar_sim_ros import Interaction, Simulator
from radar_sim_ros.propagation.sbr import lattice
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


def test_rays_in_batches_find_each_echo_once(monkeypatch):
    whole = yard(rays=30_000, fov_deg=[120, 40])
    at_once, sensor = whole.paths(0), whole.scenario.radar().sensor
    monkeypatch.setattr(lattice, "BATCH", 4000)
    batched = yard(rays=30_000, fov_deg=[120, 40]).paths(0)

    mirrored = [np.sort(p.delay[~p.scatters.any(axis=1)]) for p in (at_once, batched)]
    assert len(mirrored[0]) and mirrored[1] == pytest.approx(mirrored[0], rel=1e-9)
    assert len(batched) == pytest.approx(len(at_once), rel=0.01)
    one, other = (sum_echoes(p[p.scatters.any(axis=1)], sensor) for p in (at_once, batched))
    assert np.linalg.norm(other - one) < 0.03 * np.linalg.norm(one)


def test_more_rays_add_no_scatterers_below_the_radars_resolution():
    few, many = (
        yard(rays=rays, fov_deg=[10, 4], max_depth=1).paths(0) for rays in (20_000, 200_000)
    )
    assert len(many) < 1.1 * len(few)
    rough = [paths.power[paths.scatters[:, 0]].sum() for paths in (few, many)]
    assert rough[1] == pytest.approx(rough[0], rel=0.01)


@pytest.mark.parametrize(
    ("off", "left"), [("specular", Interaction.DIFFUSE), ("diffuse", Interaction.SPECULAR)]
)
def test_a_mechanism_that_is_switched_off_gives_no_paths(off, left):
    paths = yard(rays=2000, max_depth=2, **{off: False}).paths(0).without_transmissions()
    assert set(np.unique(paths.kinds)) - {Interaction.NONE} == {left}

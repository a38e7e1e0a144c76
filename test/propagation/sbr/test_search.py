import numpy as np
import pytest

from radar_sim_ros import Interaction, Simulator
from radar_sim_ros.propagation import solver
from radar_sim_ros.propagation.geometry.boxes import Boxes
from radar_sim_ros.propagation.sbr import lattice
from radar_sim_ros.synthesis.echoes import sum_echoes
from validation.ranges import simulator


def yard(car=(7, 3, 0), **options):
    wall = {"asset": "box", "size": [0.2, 30, 8], "position": [12, 0, 0], "material": "concrete"}
    objects = [
        {"name": "road", "asset": "ground"},
        {"name": "wall", **wall},
        {"name": "car", "asset": "car", "position": list(car), "velocity": [2, 0, 0]},
    ]
    radar = {"name": "front", "sensor": "awr1843", "position": [0, 0, 0.6], "velocity": [5, 0, 0]}
    options = {"physical_optics": False, "diffraction": False, **options}
    return Simulator({"objects": objects, "radars": [radar], "solver": options})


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


@pytest.mark.parametrize("rays", [1, 143, 1000])
def test_a_lattice_has_each_of_its_points_once(rays):
    batch = lattice.Lattice((120, 40), rays).last_batch
    heights = np.sort(batch.direction.z.numpy()) / np.sin(np.radians(20))
    assert heights == pytest.approx((2 * np.arange(rays) + 1) / rays - 1, abs=1e-6)


def test_a_near_wall_needs_fewer_scatterers_for_the_same_power(monkeypatch):
    def off_the_wall():
        paths = yard(fov_deg=[120, 40]).paths(0)
        paths = paths[paths.touches(1) & paths.scatters.any(axis=1)]
        return np.bincount(paths.bounces)[1:], np.bincount(paths.bounces, paths.power)[1:]

    counts, powers = off_the_wall()
    monkeypatch.setattr(solver, "_angle_bin", lambda _: 1e-6)
    all_counts, all_powers = off_the_wall()
    assert counts[0] < 0.75 * all_counts[0]
    assert counts[1:] == pytest.approx(all_counts[1:], rel=0.1)
    assert powers == pytest.approx(all_powers, rel=0.02)


def test_a_body_out_of_view_has_the_same_ghost_without_its_other_samples(monkeypatch):
    def of_the_car():
        paths = yard(rays=2000, fov_deg=[40, 20], car=[4, 6, 0]).paths(0)
        return np.sort(paths[paths.touches(2)].delay)

    few, planned = of_the_car(), []

    def all_in_view(*arguments):
        planned.append(may_be_in_view(*arguments).any())
        return True

    may_be_in_view = Boxes.may_be_in_view
    monkeypatch.setattr(Boxes, "may_be_in_view", all_in_view)
    assert of_the_car() == pytest.approx(few, rel=1e-12)
    assert (planned, len(few) > 20) == ([False], True)


def test_wider_cells_scatter_as_many_rays_onward(monkeypatch):
    def scattered_twice():
        canyon = {"mesh": "sionna:simple_street_canyon", "material": "rough"}
        sims = (simulator(canyon, radar={"position": [-20, 1, 1.5]}, seed=n) for n in range(4))
        kinds = np.concatenate([sim.paths(0).without_transmissions().kinds for sim in sims])
        return (kinds[:, :2] == Interaction.DIFFUSE).all(axis=1).sum()

    widened = scattered_twice()
    monkeypatch.setattr(solver, "_angle_bin", lambda _: 1e-6)
    assert widened == pytest.approx(scattered_twice(), rel=0.08)

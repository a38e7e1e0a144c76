import numpy as np
import pytest
import trimesh

from benchmarks.stock import Stock
from validation.ranges import (
    RADAR,
    SENSOR,
    WAVELENGTH,
    at,
    coherence,
    db,
    ending_diffusely,
    plate,
    save_mesh,
    simulator,
    to_rcs,
)


@pytest.mark.parametrize("rays", [1_000, 30_000, 500_000])
@pytest.mark.parametrize("fov_deg", [(20, 10), (120, 40), (180, 180), (360, 180)])
def test_a_lambertian_plate_has_its_rcs_at_any_ray_count_and_field_of_view(rays, fov_deg):
    turned = {"position": [15, 0, 0], "rpy_deg": [0, 0, 30]}
    sim = simulator(plate(1, material="lambert", **turned), rays=rays, fov_deg=fov_deg)
    expected = 4 * np.cos(np.radians(30)) ** 2
    assert db(to_rcs(sim, sim.paths(0).power.sum(), 15) / expected) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("distance", [3, 30, 150])
def test_a_small_lambertian_sphere_has_its_rcs_near_and_far(distance):
    ball = {"asset": "sphere", "size": [0.2] * 3, "material": "lambert", **at(distance, 25, 5)}
    sim = simulator(ball, max_range=160)
    measured = to_rcs(sim, sim.paths(0).power.sum(), distance - 0.075)
    assert db(measured / (8 / 3 * np.pi * 0.1**2)) == pytest.approx(0, abs=0.5)


def test_a_pedestrian_at_150_m_echoes_as_it_does_at_20_m():
    levels = []
    for distance in (20, 150):
        sim = simulator({"asset": "pedestrian", "position": [distance, 1, -0.9]}, max_range=160)
        levels.append(db(to_rcs(sim, sim.paths(0).power.sum(), distance)))
    assert levels[1] == pytest.approx(levels[0], abs=1)


@pytest.mark.parametrize(
    "lobe",
    [
        {"pattern": "directive", "alpha_r": 4},
        {"pattern": "backscattering", "alpha_r": 2, "alpha_i": 6, "forward_share": 0.3},
        {"xpd": 0.4},
    ],
)
@pytest.mark.parametrize("polarization", ["V", "H"])
def test_scattering_patterns_and_polarisation_match_the_stock_solver(lobe, polarization):
    sensor = SENSOR | {"antennas": {"pattern": "isotropic", "polarization": polarization}}
    sim = simulator(
        plate(3, material="lobed", position=[8, 0, 0], rpy_deg=[0, 0, 50]),
        materials={"lobed": {"permittivity": 4, "conductivity": 2, "scattering": 0.9, **lobe}},
        radar={"sensor": sensor},
    )
    stock = Stock(sim, deterministic=True)
    stock.update(0)
    ours = ending_diffusely(sim.paths(0)).power.sum()
    assert db(ours / ending_diffusely(stock.trace()).power.sum()) == pytest.approx(0, abs=0.2)


def test_a_rolled_radar_sees_a_rough_surface_just_as_well():
    powers = [
        simulator(plate(1, material="lambert", **at(10)), radar={"rpy_deg": [roll, 0, 0]})
        .paths(0)
        .power.sum()
        for roll in (0, 45, 90)
    ]
    assert np.ptp(db(np.array(powers))) < 0.1


def test_a_road_keeps_its_speckle_while_the_radar_turns():
    road = {"asset": "ground", "position": [0, 0, -0.6]}
    sensor = {"preset": "awr1843", "frontend": "ideal"}
    cubes = [
        simulator(road, radar={"sensor": sensor, "rpy_deg": [0, 0, yaw]}).frame(0).adc[..., 0]
        for yaw in (0, 0.5)
    ]
    assert abs(coherence(*cubes)) > 0.95


def test_another_seed_gives_other_speckle_of_the_same_power():
    target = plate(2, material="lambert", position=[10, 0, 0], rpy_deg=[0, 0, 40])
    first, second = (simulator(target, seed=seed).paths(0) for seed in (0, 1))
    assert db(first.power.sum() / second.power.sum()) == pytest.approx(0, abs=0.1)
    assert not np.isin(first.delay, second.delay).mean() > 0.05


def test_degenerate_flipped_repeated_and_unwelded_triangles_do_no_harm(tmp_path):
    box = trimesh.creation.box([1, 1, 1]).subdivide()
    corners = box.triangles.copy()
    corners[::2] = corners[::2, ::-1]
    needles = corners[:5, [0, 0, 1]]
    lines = np.stack([corners[:5, 0], corners[:5, :2].mean(axis=1), corners[:5, 1]], axis=1)
    soup = np.concatenate([corners, corners[:20], needles, lines]).reshape(-1, 3)
    files = (
        save_mesh(tmp_path / "clean.obj", box.vertices, box.faces),
        save_mesh(tmp_path / "soup.obj", soup, np.arange(len(soup)).reshape(-1, 3)),
    )
    for material in ("lambert", "metal"):
        clean, dirty = (simulator({"mesh": f, "material": material, **at(9)}) for f in files)
        if material == "metal":
            assert coherence(clean.frame(0).adc, dirty.frame(0).adc).real > 0.99
            powers = [np.sum(np.abs(sim.frame(0).adc * 1e6) ** 2) for sim in (clean, dirty)]
        else:
            powers = [sim.paths(0).power.sum() for sim in (clean, dirty)]
        assert db(powers[1] / powers[0]) == pytest.approx(0, abs=0.2)


@pytest.fixture(scope="module")
def passing_a_box():
    """The road's direct echoes, for a radar so fast that cells near it are quartered."""
    road = {"asset": "ground", "position": [0, 0, -0.6], "material": "lambert"}
    box = {"asset": "box", "size": [0.2, 1, 1], "position": [2.5, 2, -0.6], "material": "metal"}
    paths = simulator(road, box, radar={"velocity": [15, 0, 0]}, max_depth=1).paths(0)
    return ending_diffusely(paths[paths.touches(0)])


def test_a_near_road_has_its_power_in_every_range_bin(passing_a_box):
    right = passing_a_box[passing_a_box.departure[:, 1] < 0]
    edges = np.arange(2, 5, RADAR.waveform.range_resolution)
    measured = np.histogram(right.range, edges, weights=right.power)[0]
    # The radar equation, with sigma0 = 4 (h / r)^2, over the area r dr of 60 degrees.
    expected = WAVELENGTH**2 / (4 * np.pi) ** 3 * np.pi / 3 * 0.6**2 * -np.diff(edges**-4.0)
    assert db(measured / expected) == pytest.approx(0, abs=0.4)
    assert db(measured.sum() / expected.sum()) == pytest.approx(0, abs=0.1)


def test_a_near_road_has_several_scatterers_in_each_bin_of_range_and_doppler(passing_a_box):
    paths = passing_a_box[(passing_a_box.departure[:, 1] < 0) & (passing_a_box.range < 3)]
    bins = (
        paths.range // RADAR.waveform.range_resolution,
        paths.range_rate // RADAR.velocity_resolution,
    )
    assert np.median(np.unique(bins, axis=1, return_counts=True)[1]) >= 2


def test_a_shadow_on_the_road_is_sharp_to_a_range_bin(passing_a_box):
    points = passing_a_box.departure * passing_a_box.range[:, None]
    x, y = points[passing_a_box.range < 8, :2].T
    travelled = 15 * RADAR.frame_duration / 2
    first, last = np.arctan2([1.5, 2.5], np.array([2.6, 2.4]) - travelled)
    azimuth, distance = np.arctan2(y, x), np.hypot(x, y)
    depth = distance * np.minimum(azimuth - first, last - azimuth)
    behind = depth[x > 2.6]
    assert behind.max() < RADAR.waveform.range_resolution
    assert (behind > -0.1).sum() > 20


@pytest.mark.parametrize("rays", [3_000, 30_000])
def test_a_wall_that_fills_a_narrow_view_loses_no_power_at_its_edges(rays):
    wall, half = plate(100, material="lambert", position=[5, 0, 0]), np.radians(10)
    sims = (simulator(wall, rays=rays, fov_deg=[20, 20], seed=n) for n in range(4))
    measured = np.mean([sim.paths(0).power.sum() for sim in sims])
    # The radar equation with sigma0 = 4 cos^2, where cos = cos(azimuth) cos(elevation).
    angles = np.linspace(-half, half, 1001)
    integral = np.mean(np.cos(angles) ** 3) * np.mean(np.cos(angles) ** 4) * (2 * half) ** 2
    expected = WAVELENGTH**2 / (4 * np.pi) ** 3 * 4 * integral / 5**2
    assert db(measured / expected) == pytest.approx(0, abs=0.1)

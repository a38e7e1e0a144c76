import numpy as np
import pytest

from radar_sim_ros import Interaction
from validation.ranges import SENSOR, WAVELENGTH, at, db, plate, rcs, save_mesh, simulator

SIDE, CELLS = 0.04, 60


@pytest.fixture(scope="module")
def fine_plate(tmp_path_factory):
    """A square of metal in the plane x = 0, in cells of a sixth of a wavelength."""
    y, z = np.meshgrid(*[np.linspace(-SIDE / 2, SIDE / 2, CELLS + 1)] * 2)
    vertices = np.stack([0 * y, y, z], axis=-1).reshape(-1, 3)
    first = np.arange(len(vertices)).reshape(y.shape)[:-1, :-1].reshape(-1, 1, 1)
    faces = (first + np.array([[0, 1, CELLS + 2], [0, CELLS + 2, CELLS + 1]])).reshape(-1, 3)
    path = tmp_path_factory.mktemp("facets") / "plate.obj"
    return {"mesh": save_mesh(path, vertices, faces), "material": "metal"}


def plate_rcs(yaw_deg=0.0):
    """Physical optics: 4 pi (A cos(yaw) sinc(2 a sin(yaw) / wavelength) / wavelength)^2."""
    yaw = np.radians(yaw_deg)
    lobe = np.cos(yaw) * np.sinc(2 * SIDE * np.sin(yaw) / WAVELENGTH)
    return 4 * np.pi * (SIDE**2 * lobe / WAVELENGTH) ** 2


@pytest.mark.parametrize("yaw_deg", [0, 1.5, 4, 180])
def test_a_finely_meshed_plate_has_the_rcs_of_physical_optics(fine_plate, yaw_deg):
    target = fine_plate | {"position": [10, 0, 0], "rpy_deg": [0, 0, yaw_deg]}
    measured = rcs(simulator(target, method="facets"), 10)
    assert db(measured) == pytest.approx(db(plate_rcs(yaw_deg)), abs=0.1)


def test_each_facet_in_sight_is_one_path(fine_plate):
    paths = simulator(fine_plate | at(10), method="facets").paths(0)
    assert len(paths) == 2 * CELLS**2
    assert paths.has(Interaction.OPTICS).all() and (paths.bounces == 1).all()


def test_hidden_facets_give_no_echo(fine_plate):
    paths = simulator(fine_plate | at(10), plate(1, **at(5)), method="facets").paths(0)
    assert len(paths) == 2 and not paths.touches(0).any()

    screen = plate(1, position=[5, 0.5, 0])
    paths = simulator(fine_plate | at(10), screen, method="facets").paths(0)
    lit = paths.points[paths.touches(0), 0]
    assert len(lit) == CELLS**2 and (lit[:, 1] < 0).all()


def test_the_far_side_of_a_body_gives_no_echo():
    paths = simulator({"asset": "box", **at(10)}, method="facets").paths(0)
    np.testing.assert_allclose(paths.points[:, 0, 0], [9.5, 9.5])


@pytest.mark.parametrize("traces", [1, "chirp"])
def test_the_cloud_has_the_range_range_rate_angle_and_rcs_of_the_target(fine_plate, traces):
    velocity = 2.5 * np.array(at(1, -25)["position"])
    target = fine_plate | at(12, -25) | {"velocity": list(velocity)}
    sensor = SENSOR | {"waveform": {"chirps": 32}}
    sim = simulator(target, radar={"sensor": sensor}, method="facets", traces=traces)
    point = sim.frame(0).points[0]
    middle = sim.scenario.radar().sensor.frame_duration / 2
    assert point["range"] == pytest.approx(12 + 2.5 * middle, abs=0.01)
    assert point["velocity"] == pytest.approx(2.5, abs=0.02)
    assert np.degrees(point["azimuth"]) == pytest.approx(-25, abs=0.2)
    assert point["rcs"] == pytest.approx(db(plate_rcs()), abs=0.3)
    assert point["object_id"] == 0


def test_an_endless_ground_echoes_as_a_mirror():
    ground = {"asset": "ground", "material": "metal"}
    radar = {"position": [3, 1, 2], "rpy_deg": [0, 80, 0], "velocity": [5, 0, -1]}
    ours, traced = (simulator(ground, radar=radar, method=m).paths(0) for m in ("facets", "rays"))
    assert len(ours) == len(traced) == 1
    np.testing.assert_allclose(ours.amplitude, traced.amplitude, rtol=1e-3)
    np.testing.assert_allclose(ours.range, traced.range, rtol=1e-5)
    np.testing.assert_allclose(ours.range_rate, -1, rtol=1e-3)

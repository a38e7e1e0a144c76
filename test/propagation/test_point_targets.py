import numpy as np
import pytest
from scipy import stats

from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Origin
from radar_sim_ros.propagation.fluctuation import Fluctuation
from radar_sim_ros.propagation.geometry.world import Instant
from radar_sim_ros.propagation.paths import Interaction
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.scene.model import CLASSES, Model, PointScatterer
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.point_targets import scatterer_link
from radar_sim_ros.simulator import Simulator
from validation.ranges import RADAR, SENSOR, db, plate, rcs, simulator

TARGET = {"rcs_dbsm": 10, "position": [20, 0, 0]}


def table_of(given):
    radars = [{"name": "radar", "sensor": "awr1843"}]
    scenario = load_scenario({"objects": [{"name": "target", **given}], "radars": radars})
    return scenario.objects[0].rcs_dbsm


@pytest.mark.parametrize("polarization", ["V", "H", "RHCP"])
def test_a_target_has_its_rcs_in_any_polarisation(polarization):
    sensor = SENSOR | {"antennas": {"pattern": "isotropic", "polarization": polarization}}
    assert db(rcs(simulator(TARGET, radar={"sensor": sensor}), 20)) == pytest.approx(10, abs=0.05)


@pytest.mark.parametrize("solver", [{"method": "facets"}, {"physical_optics": False}])
def test_no_solver_setting_removes_a_target(solver):
    assert db(rcs(simulator(TARGET, **solver), 20)) == pytest.approx(10, abs=0.05)


@pytest.mark.parametrize(("yaw_deg", "level"), [(180, 0), (90, 20), (135, 10), (0, 5), (-90, -10)])
def test_a_table_is_read_at_the_azimuth_of_the_radar(yaw_deg, level):
    rows = [[0, 0], [90, 20], [180, 5], [-90, -10]]
    sim = simulator(TARGET | {"rcs_dbsm": rows, "rpy_deg": [0, 0, yaw_deg]})
    assert db(rcs(sim, 20)) == pytest.approx(level, abs=0.05)


def test_a_file_of_half_a_turn_stands_for_both_sides(tmp_path):
    path = tmp_path / "pattern.csv"
    path.write_text("RCS (dBsm);Aspect deg\n1,5;0\n20;90\n5;180\n")
    assert table_of({"rcs_dbsm": str(path)}) == ((0, 1.5), (90, 20), (180, 5), (270, 20))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rcs_dbsm": 1000}, "give dBsm"),
        ({"rcs_dbsm": float("nan")}, "should be a number"),
        ({"rcs_dbsm": [1, 2, 3]}, "should be a number"),
        ({"rcs_dbsm": [[0, 1], [0, 2]]}, "two values"),
        ({"rcs_dbsm": "missing.csv"}, "missing.csv"),
        ({"rcs_dbsm": 0, "asset": "car"}, "either"),
        ({"asset": "car", "swerling": 1}, "swerling is for"),
    ],
)
def test_a_wrong_target_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        table_of(keys)


def test_a_target_is_shadowed_but_casts_no_shadow():
    behind = TARGET | {"position": [25, 0, 0], "velocity": [1, 0, 0]}
    assert sorted(simulator(TARGET, behind).paths(0).objects[:, 0]) == [0, 1]
    screened = simulator(TARGET, behind, plate(1, position=[22, 0, 0])).paths(0)
    assert screened.touches(0).any()
    assert not screened.touches(1).any()


def test_a_target_on_a_turning_parent_is_detected_and_labelled():
    arm = {"rcs_dbsm": -100, "position": [10, -2, 0], "angular_velocity": [0, 0, 1]}
    rider = {"rcs_dbsm": 5, "parent": "object0", "position": [0, 2, 0], "class": "car"}
    frame = simulator(arm, rider, radar={"sensor": "awr1843"}).frame(0)
    (point,) = frame.points[frame.points["object_id"] == 1]
    assert (point["range"], point["velocity"]) == pytest.approx((10, -2), abs=0.06)
    assert point["rcs"] == pytest.approx(5, abs=0.5)
    assert (point["origin"], CLASSES[point["class_id"]]) == (Origin.DIRECT, "car")
    assert frame.labels["center"][1] == pytest.approx([10, 0, 0], abs=1e-5)
    assert frame.labels["visible"].tolist() == [False, True]


def test_a_wall_gives_three_ghosts():
    wall = {"asset": "box", "size": [60, 1, 10], "position": [20, 3.5, 0]}
    paths = simulator(TARGET, wall).paths(0)
    direct, image = 20, np.hypot(20, 6)
    expected = [direct, (direct + image) / 2, (direct + image) / 2, image]
    assert np.sort(paths.range[paths.touches(0)]) == pytest.approx(expected, abs=1e-5)


def test_a_lobe_halves_the_power_at_half_its_width():
    scenario = simulator(TARGET).scenario
    axis = (-np.cos(np.radians(20)), 0, np.sin(np.radians(20)))
    points = [PointScatterer(3, axis, beamwidth_deg=40), PointScatterer(30, (1, 0, 0), 40)]
    sim = Simulator(scenario, [Model((scatterer_link([(0, 0, 0), (1, 1, 0)], points),))])
    assert sim.paths(0).kinds.tolist() == [[Interaction.OPTICS]]
    assert db(rcs(sim, 20)) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(("case", "freedom"), [(1, 2), (3, 4)])
def test_slow_fluctuation_is_chi_squared_over_frames(case, freedom):
    draw = Fluctuation(0, 128, 8).draw
    power = [abs(draw(case, 0, Instant(stamp=n * 10**8))[0][0]) ** 2 for n in range(2000)]
    assert stats.kstest(np.multiply(power, freedom), "chi2", (freedom,)).pvalue > 0.01


def test_slow_fluctuation_depends_on_the_frame_alone():
    target = TARGET | {"swerling": 1}
    sim, twice = simulator(target), simulator(target, traces=2)
    later, first = sim.paths(3).amplitude, sim.paths(0).amplitude
    assert later != first != simulator(target, seed=1).paths(0).amplitude
    assert [twice.trace(twice.pose(3), n).amplitude for n in (0, 1)] == [later, later]


@pytest.mark.parametrize(("case", "variance"), [(2, 1.0), (4, 0.5)])
def test_fast_fluctuation_changes_from_chirp_to_chirp(case, variance):
    radar = {"sensor": SENSOR | {"antennas": {"tx": [[0, 0, 0]]}}, "outputs": ["adc"]}
    sample = RADAR.waveform.samples // 2
    steady = simulator(TARGET, radar=radar).frame(0).adc[sample, 0, 0]
    sim = simulator(TARGET | {"swerling": case}, radar=radar)
    fields = np.array([sim.frame(n).adc[sample, :, 0] for n in range(8)]) / steady
    assert np.mean(abs(fields) ** 2) == pytest.approx(1, abs=0.1)
    assert np.var(abs(fields) ** 2) == pytest.approx(variance, rel=0.25)
    assert abs(np.mean(fields[:, 1:] * fields[:, :-1].conj())) < 0.1


def test_a_target_follows_a_tf_frame():
    sim = simulator({"rcs_dbsm": 0, "frame": "drone", "position": [0, 0, 1]})
    state = State(np.array([12.0, 0, -1]), velocity=np.array([3.0, 0, 0]))
    paths = sim.tracer.trace(sim.scenario.radar(), 0, {"drone": state})
    assert (*paths.range, *paths.range_rate) == pytest.approx((12, 3))

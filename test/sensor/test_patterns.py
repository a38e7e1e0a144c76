from pathlib import Path

import numpy as np
import pytest

from radar_sim_ros import Simulator, UserError, load_sensor
from validation.ranges import at

CUTS = (
    Path(__file__).parents[3] / "shared/data/reference/iwr1843boost_pattern_78p5GHz_digitised.csv"
)
GRID = "azimuth_deg,elevation_deg,gain_dbi,phase_deg\n" + "".join(
    f"{az},{el},{10 + az / 10 - abs(el) / 5},{2 * az + el}\n"
    for el in (-30, 0, 30)
    for az in range(-60, 61, 10)
)


def sensor_of(pattern, polarization="V"):
    antennas = {"pattern": pattern, "polarization": polarization}
    return {"preset": "awr1843", "antennas": antennas, "frontend": "ideal"}


def dbi(pattern, azimuth, elevation):
    gain = load_sensor(sensor_of(pattern)).antennas.pattern.gain(*np.radians([azimuth, elevation]))
    return 10 * np.log10(gain)


def echo(sensor, asset="corner_reflector", bearing=(0, 0), **keys):
    """The sum of the paths' fields."""
    target = {"name": "target", "asset": asset, **at(10, *bearing), **keys}
    radar = {"name": "radar", "sensor": sensor, "solver": {"rays": 3000, "fov_deg": [100, 50]}}
    simulator = Simulator({"objects": [target], "radars": [radar]})
    paths, frequency = (
        simulator.paths(0),
        simulator.scenario.radar().sensor.waveform.centre_frequency,
    )
    return np.sum(paths.amplitude * np.exp(2j * np.pi * frequency * paths.delay))


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "pattern.csv").write_text(text)
        return str(tmp_path / "pattern.csv")

    return save


@pytest.mark.parametrize(
    ("name", "expected"),
    [("dipole", [1.76, 1.76, 0.51]), ("HW_Dipole", [2.15, 2.15, 0.4]), ("tr38901", [8, 5, 5.44])],
)
def test_sionnas_models_have_their_published_gains(name, expected):
    assert dbi(name, [0, 32.5, 0], [0, 0, 30]) == pytest.approx(expected, abs=0.02)


@pytest.mark.skipif(not CUTS.is_file(), reason="../shared/data/reference is absent")
def test_two_cuts_are_met_in_their_planes_and_multiplied_between():
    gains = dbi(str(CUTS), [0, -45, 0, -45, 120], [0, 0, -20, -20, 0])
    assert gains[:4] == pytest.approx([10.95, 5.75, 5.15, 5.8 + 5.1 - 10.95], abs=0.01)
    assert gains[4] < -100


def test_a_table_is_interpolated_and_sets_the_field_of_view(saved):
    assert dbi(saved(GRID), [25, -60], [15, 30]) == pytest.approx([9.5, -2])
    assert load_sensor(sensor_of(saved(GRID))).antennas.pattern.coverage_deg == (121, 61)


def test_an_echo_passes_the_complex_pattern_twice(saved):
    ratio = echo(sensor_of(saved(GRID)), bearing=(20, 0)) / echo(sensor_of("iso"), bearing=(20, 0))
    assert 20 * np.log10(abs(ratio)) == pytest.approx(2 * 12, abs=0.1)
    # A lead in the field is a shorter delay, which lowers the beat signal's phase.
    assert np.angle(ratio, deg=True) == pytest.approx(-2 * 40, abs=1)


def test_a_dumped_sensor_holds_its_table_and_needs_no_file(saved):
    sensor = load_sensor(sensor_of(saved(GRID)))
    Path(saved("")).unlink()
    assert load_sensor(sensor.model_dump(mode="json")) == sensor


def test_a_pattern_is_found_beside_the_sensor_file_that_names_it(tmp_path, saved):
    saved(GRID)
    (tmp_path / "mine.yaml").write_text("{preset: awr1843, antennas: {pattern: pattern.csv}}")
    assert load_sensor(tmp_path / "mine.yaml").antennas.pattern.boresight_gain_dbi == 10


def test_azimuths_from_0_to_360_and_any_order_of_rows_read_the_same(saved):
    header, *rows = GRID.splitlines()
    turned = [f"{int(row.split(',')[0]) % 360},{row.split(',', 1)[1]}" for row in reversed(rows)]
    other = load_sensor(
        sensor_of(saved("\n".join([header.upper().replace("_DEG", " (deg)"), *turned])))
    )
    assert other == load_sensor(sensor_of(saved(GRID)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GRID.replace("gain_dbi", "gain"), "needs a header with"),
        (GRID.replace("phase_deg", "phase_rad"), "unknown phase column 'phase_rad'"),
        (GRID.rsplit("\n", 2)[0], "has 38 of those 39"),
        (GRID.replace("-60,0,4.0,", "-60,0,,"), "line 15: gain_dbi is empty"),
        (GRID + "0,0,3,0\n", "its angle comes again with another gain_dbi"),
        ("angle_deg,azimuth_gain_dbi,elevation_gain_dbi\n0,9,9\n90,0,0", "on both sides"),
    ],
)
def test_a_pattern_file_that_is_malformed_is_refused(saved, text, message):
    with pytest.raises(UserError, match=message):
        load_sensor(sensor_of(saved(text)))


@pytest.mark.parametrize(("polarization", "share"), [("H", 1), (45, 1), ("RHCP", 0), ("LHCP", 0)])
def test_a_plate_returns_any_linear_polarisation_and_reverses_a_circular_one(polarization, share):
    plate = {"asset": "plate", "size": [0, 0.1, 0.1], "material": "metal"}
    own, vertical = (echo(sensor_of("iso", name), **plate) for name in (polarization, "V"))
    assert abs(own / vertical) == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize(("polarization", "share"), [("H", 1), (45, 0), ("RHCP", 1)])
def test_a_dihedral_keeps_a_circular_polarisation_and_turns_a_slant(tmp_path, polarization, share):
    corners = [(x, y, z) for x, y in ((-0.07, -0.07), (0, 0), (-0.07, 0.07)) for z in (-0.05, 0.05)]
    mesh = tmp_path / "dihedral.obj"
    mesh.write_text("".join(f"v {x} {y} {z}\n" for x, y, z in corners) + "f 1 2 4 3\nf 3 4 6 5\n")
    keys = {"asset": None, "mesh": str(mesh), "material": "metal", "rpy_deg": [0, 0, 0]}
    own, vertical = (echo(sensor_of("iso", name), **keys) for name in (polarization, "V"))
    assert abs(own / vertical) == pytest.approx(share, abs=0.05)

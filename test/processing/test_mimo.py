"""BPM, DDM, a real ADC, and several targets in one cell."""

import numpy as np
import pytest
from processing.analytic import Target, array, awr1843, cube, detect, plain, process

SENSORS = {
    "tdm": lambda **keys: awr1843(waveform={"chirps": 64}, **keys),
    "real": lambda **keys: awr1843(waveform={"chirps": 64, "adc": "real"}, **keys),
    "bpm": lambda **keys: awr1843(waveform={"chirps": 64, "mimo": "bpm"}, **keys),
    "ddm": lambda **keys: plain("awr2944", waveform={"samples": 128, "chirps": 192}, **keys),
}


@pytest.mark.parametrize("name", SENSORS)
@pytest.mark.parametrize("share", [0, -0.93, 0.41, 0.67])
def test_every_scheme_measures_a_target_and_its_snr(name, share):
    sensor = SENSORS[name]()
    target = Target(0.3 * sensor.waveform.max_range, share * sensor.max_velocity, -21, rcs_dbsm=25)
    (point,) = detect(sensor, [target])
    assert point["range"] == pytest.approx(
        target.range, abs=0.02 * sensor.waveform.range_resolution
    )
    assert point["velocity"] == pytest.approx(target.range_rate, abs=0.02)
    assert np.degrees(point["azimuth"]) == pytest.approx(-21, abs=0.3)
    assert point["rcs"] == pytest.approx(25, abs=0.3)
    sent = sensor.waveform.chirps * (2 if name == "bpm" else 1)
    snr = target.power(sensor) * sensor.waveform.samples * sent / 1.5**2 / sensor.noise_power
    assert point["intensity"] == pytest.approx(10 * np.log10(snr), abs=0.4)


@pytest.mark.parametrize("name", SENSORS)
def test_every_product_shows_a_target_once_at_its_position_and_power(name):
    sensor = SENSORS[name](frontend="ideal")
    column = int(0.2 * sensor.waveform.chirps)
    target = Target(30 * sensor.waveform.range_resolution, -column * sensor.velocity_resolution, 20)
    processor, spectrum = process(sensor, cube(sensor, [target]))
    level = pytest.approx(10 * np.log10(target.power(sensor)), abs=0.1)
    whole, flat = processor.range_doppler_azimuth(spectrum), processor.range_doppler(spectrum)
    place = np.unravel_index(whole.power_db.argmax(), whole.power_db.shape)
    found = whole.range[place[0]], whole.range_rate[place[1]], np.degrees(whole.azimuth[place[2]])
    assert found == pytest.approx((target.range, target.range_rate, 20))
    assert whole.power_db[place] == level
    assert flat.power_db[place[:2]] == level
    assert processor.range_azimuth(spectrum).power_db[place[::2]] == level
    assert processor.range_profile(spectrum).power_db[place[0]] == level
    elsewhere = abs(flat.columns - target.range_rate) > 6 * sensor.velocity_resolution
    assert flat.power_db[:, elsewhere].max() < flat.power_db.max() - 50


@pytest.mark.parametrize("name", SENSORS)
@pytest.mark.parametrize(("first", "second"), [(-30, 30), (-5, 12), (10, 40), (-14.5, 14.5)])
@pytest.mark.parametrize("phase", [0, 0.3, 0.5])
def test_two_targets_in_one_cell_give_two_points(name, first, second, phase):
    sensor = SENSORS[name]()
    distance = 0.2 * sensor.waveform.max_range
    farther = distance + phase * sensor.waveform.wavelength / 2
    pair = [Target(distance, 2, first, rcs_dbsm=20), Target(farther, 2, second, rcs_dbsm=20)]
    points = np.sort(detect(sensor, pair), order="azimuth")
    assert np.degrees(points["azimuth"]) == pytest.approx([first, second], abs=0.5)
    assert points["rcs"] == pytest.approx([20, 20], abs=0.5)
    assert len(detect(sensor, pair, targets_per_cell=1)) == 1


@pytest.mark.parametrize("azimuths", [(-35, 0, 22), (-20, 0, 25), (-30, 0, 30)])
@pytest.mark.parametrize("step", [0, 1 / 1500, 1 / 900])
def test_three_targets_in_one_cell_give_three_points(azimuths, step):
    scene = [Target(9 + n * step, 1, azimuth, rcs_dbsm=10) for n, azimuth in enumerate(azimuths)]
    points = np.sort(detect(SENSORS["tdm"](), scene), order="azimuth")
    assert np.degrees(points["azimuth"]) == pytest.approx(azimuths, abs=1)


def test_two_targets_in_one_cell_keep_their_own_elevations():
    antennas = array(tx=[(0, 0), (0, 1), (0, 2), (0, 3)], rx=[(y, 0) for y in (0, 1, 2, 3, 4, 5)])
    sensor = awr1843(antennas=antennas | {"pattern": "isotropic"}, waveform={"chirps": 32})
    pair = [Target(6, 1, -20, 15, rcs_dbsm=20), Target(6, 1, 25, -10, rcs_dbsm=14)]
    points = detect(sensor, pair)
    angles = np.degrees([points["azimuth"], points["elevation"]]).T
    assert angles == pytest.approx(np.array([[-20, 15], [25, -10]]), abs=0.5)


def test_ddm_separates_two_targets_whose_speeds_are_a_band_apart():
    sensor = SENSORS["ddm"]()
    band = 2 * sensor.max_velocity / sensor.round_length
    pair = [Target(40, 3, -10, rcs_dbsm=25), Target(40, 3 - band, 15, rcs_dbsm=22)]
    points = detect(sensor, pair)
    assert points["velocity"] == pytest.approx([3, 3 - band], abs=0.05)
    assert np.degrees(points["azimuth"]) == pytest.approx([-10, 15], abs=0.5)


def test_noise_does_not_split_lone_targets():
    rng = np.random.default_rng(0)
    scene = [Target(r, v, rng.uniform(-40, 40)) for r in (8, 14, 20, 26) for v in (-6, -2, 2, 6)]
    sensor = SENSORS["tdm"]()
    assert {len(detect(sensor, scene[n::2])) for n in (0, 1)} == {8}


@pytest.mark.parametrize("distance", [1.5, 4, 20])
def test_a_large_array_is_focused_on_near_targets(distance):
    sensor = plain("cascade", waveform={"chirps": 8, "samples": 128})
    (point,) = detect(sensor, [Target(distance, 0.5, 25, 5, rcs_dbsm=5)])
    assert np.degrees([point["azimuth"], point["elevation"]]) == pytest.approx([25, 5], abs=0.3)
    assert point["rcs"] == pytest.approx(5, abs=0.7)

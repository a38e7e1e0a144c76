from dataclasses import replace

import numpy as np
import pytest
from processing.analytic import Target, array, awr1843, cube, detect, process

from radar_sim_ros.errors import UserError
from radar_sim_ros.processing.cloud import DETECTION

ROW = [(y, 0) for y in range(4)]
RAISED_MIDDLE = array(tx=[(0, 0), (2, 1), (4, 0)], rx=ROW)
SCATTERED = {
    "tx": [[0, 0, 0], [0.001, 0.0071, 0.0023], [0, 0.0029, 0.0068]],
    "rx": [[0, 0, 0], [0.0005, 0.0018, 0.0003], [0, 0.0041, 0.0021], [0, 0.0009, 0.0037]],
}


@pytest.mark.parametrize("window", ["hann", "hamming", "blackman", "blackman_harris"])
def test_a_target_between_bins_is_measured_to_a_small_part_of_a_bin(window):
    target = Target(11.27, -2.63, 33.3, rcs_dbsm=7)
    (point,) = detect(awr1843(), [target], range_window=window, doppler_window=window)
    assert point["range"] == pytest.approx(11.27, abs=0.005)
    assert point["velocity"] == pytest.approx(-2.63, abs=0.002)
    assert np.degrees(point["azimuth"]) == pytest.approx(33.3, abs=0.1)
    assert point["rcs"] == pytest.approx(7, abs=0.15)
    place = [11.27 * np.cos(np.radians(33.3)), 11.27 * np.sin(np.radians(33.3)), 0]
    assert [point[axis] for axis in "xyz"] == pytest.approx(place, abs=0.02)


@pytest.mark.parametrize("frontend", ["ideal", {"noise_figure_db": 9}])
def test_intensity_is_the_snr_of_the_radar_equation(frontend):
    sensor, target = awr1843(frontend=frontend), Target(17.5, 1.0, -10)
    hann_gain = 128 * 255 / 1.5**2
    (point,) = detect(sensor, [target])
    snr = target.power(sensor) * hann_gain / sensor.noise_power
    assert point["intensity"] == pytest.approx(10 * np.log10(snr), abs=0.15)


@pytest.mark.parametrize("range_rate", [-15, -10, -8.1, -8.06, 8.06, 8.1, 12, 20, -27])
@pytest.mark.parametrize("azimuth", [-50, 8])
def test_azimuth_is_right_when_doppler_aliases_and_velocity_stays_aliased(range_rate, azimuth):
    sensor = awr1843()
    (point,) = detect(sensor, [Target(12, range_rate, azimuth, rcs_dbsm=5)])
    limit = sensor.max_velocity
    assert point["velocity"] == pytest.approx((range_rate + limit) % (2 * limit) - limit, abs=0.02)
    assert np.degrees(point["azimuth"]) == pytest.approx(azimuth, abs=0.3)


def test_range_is_corrected_for_the_doppler_shift_of_an_aliased_speed():
    (point,) = detect(awr1843(), [Target(12, -14)])
    assert point["range"] == pytest.approx(12, abs=0.02)


@pytest.mark.parametrize("antennas", [RAISED_MIDDLE, SCATTERED])
@pytest.mark.parametrize("range_rate", [2, -9, 12])
def test_an_array_with_height_measures_elevation(antennas, range_rate):
    sensor = awr1843(antennas=antennas, waveform={"chirps": 64})
    (point,) = detect(sensor, [Target(6, range_rate, -25, 14, rcs_dbsm=10)])
    assert np.degrees([point["azimuth"], point["elevation"]]) == pytest.approx([-25, 14], abs=0.5)
    assert point["z"] == pytest.approx(6 * np.sin(np.radians(14)), abs=0.06)
    assert point["rcs"] == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize("range_rate", [0.4, -3.1, 9.0])
def test_a_192_channel_array_resolves_its_twelve_aliases(range_rate):
    antennas = array(tx=[(16 * y, 0) for y in range(12)], rx=[(y, 0) for y in range(16)])
    sensor = awr1843(antennas=antennas, waveform={"chirps": 16, "samples": 64})
    (point,) = detect(sensor, [Target(9, range_rate, 21.7, rcs_dbsm=10)])
    assert np.degrees(point["azimuth"]) == pytest.approx(21.7, abs=0.02)


@pytest.mark.parametrize("azimuth", [-40, 3, 25])
def test_an_array_that_cannot_tell_aliases_apart_assumes_none(azimuth):
    interleaved = array(tx=[(0, 0), (1, 0)], rx=[(2 * y, 0) for y in range(4)])
    (point,) = detect(awr1843(antennas=interleaved), [Target(9, 3, azimuth)])
    assert np.degrees(point["azimuth"]) == pytest.approx(azimuth, abs=0.3)


def test_of_equal_grating_lobes_the_one_nearest_boresight_is_reported():
    sparse = array(tx=[(0, 0)], rx=[(2 * y, 0) for y in range(4)])
    (point,) = detect(awr1843(antennas=sparse), [Target(9, 3, 5)])
    assert np.degrees(point["azimuth"]) == pytest.approx(5, abs=0.3)


def test_one_channel_gives_range_and_speed_on_the_boresight():
    sensor = awr1843(antennas=array([(0, 0)], [(0, 0)]), frontend="ideal")
    (point,) = detect(sensor, [Target(9, 12, 30)])
    assert (point["range"], point["velocity"]) == pytest.approx((9, 12), abs=0.02)
    assert point["azimuth"] == point["elevation"] == 0


def test_an_array_along_the_boresight_measures_no_angle():
    antennas = {"tx": [[0, 0, 0]], "rx": [[0.002 * n, 0, 0] for n in range(4)]}
    (point,) = detect(awr1843(antennas=antennas, frontend="ideal"), [Target(9, 2, 50)])
    assert point["range"] == pytest.approx(9, abs=0.02)
    assert point["azimuth"] == point["elevation"] == 0


@pytest.mark.parametrize("chirps", [1, 2, 3, 8])
def test_a_few_chirps_give_range_and_azimuth(chirps):
    (point,) = detect(awr1843(waveform={"chirps": chirps}), [Target(6, 0, -20, rcs_dbsm=20)])
    assert point["range"] == pytest.approx(6, abs=0.02)
    assert np.degrees(point["azimuth"]) == pytest.approx(-20, abs=0.5)


@pytest.mark.parametrize("frontend", ["ideal", None])
@pytest.mark.parametrize("range_rate", [0, 0.03, -7, 25])
def test_one_strong_reflector_gives_one_point(frontend, range_rate):
    assert len(detect(awr1843(frontend=frontend), [Target(3.45, range_rate, rcs_dbsm=30)])) == 1


def test_sidelobes_give_no_points_in_a_map_that_holds_half_of_the_spectrum():
    sensor = awr1843(waveform={"adc": "complex2x", "chirps": 64})
    strong = Target(30.4 * sensor.waveform.range_resolution, 2, rcs_dbsm=30)
    assert len(detect(sensor, [strong], range_window="hamming")) == 1


@pytest.mark.parametrize(("window", "row"), [("hamming", 23.3), ("hamming", 4.4), ("hann", 61.4)])
@pytest.mark.parametrize("chirps", [33, 64])
def test_the_mirror_image_in_a_real_adc_gives_no_points_and_hides_no_target(window, row, chirps):
    sensor = awr1843(waveform={"adc": "real", "chirps": chirps})
    targets = [
        Target(own * sensor.waveform.range_resolution, rate) for own, rate in ((row, 5), (40, -5))
    ]
    for target, snr_db in zip(targets, (70, 40), strict=True):
        target.rcs_dbsm = snr_db - 10 * np.log10(1e3 * target.power(sensor) / sensor.noise_power)
    points = detect(sensor, targets, range_window=window)
    assert points["velocity"] == pytest.approx([5, -5], abs=0.1)


def test_a_weak_target_beside_a_strong_one_is_found_and_listed_second():
    points = detect(awr1843(), [Target(12, 2, rcs_dbsm=-10), Target(10, 2, rcs_dbsm=30)])
    assert points["range"] == pytest.approx([10, 12], abs=0.05)


def test_a_rough_car_does_not_mask_itself():
    rng = np.random.default_rng(1)
    spread = rng.uniform([14, 2.9, 7], [18.5, 3.1, 13], (40, 3))
    points = detect(awr1843(waveform={"chirps": 64}), [Target(*s, rcs_dbsm=-6) for s in spread])
    assert len(points) >= 5
    assert np.ptp(points["range"]) > 3
    assert points["velocity"] == pytest.approx(3, abs=0.3)
    assert np.degrees(points["azimuth"]) == pytest.approx(10, abs=4)


def test_clutter_removal_leaves_only_what_moves():
    scene = [Target(5, 0, rcs_dbsm=30), Target(5, 0.5, 20, rcs_dbsm=-10)]
    (point,) = detect(awr1843(), scene, remove_static_clutter=True)
    assert (point["velocity"], point["rcs"]) == pytest.approx((0.5, -10), abs=0.1)


def test_limits_on_number_and_dynamic_range_keep_the_strongest():
    scene = [Target(10, speed, rcs_dbsm=rcs) for speed, rcs in ((1, 0), (3, 20), (5, 10))]
    for limit in ({"max_detections": 2}, {"dynamic_range_db": 15}):
        assert detect(awr1843(), scene, **limit)["velocity"] == pytest.approx([3, 5], abs=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("waveform", [{}, {"samples": 2, "chirps": 1}])
def test_an_empty_cube_gives_no_points_and_finite_maps(waveform):
    sensor = awr1843(frontend="ideal", waveform=waveform)
    processor, spectrum = process(sensor, cube(sensor, []))
    points = processor.detect(spectrum)
    assert (len(points), points.dtype) == (0, DETECTION)
    assert np.isfinite(processor.range_doppler(spectrum).power_db).all()
    assert np.isfinite(processor.range_azimuth(spectrum).power_db).all()


def test_a_cube_with_a_nan_gives_maps_of_nan_that_do_not_pass_for_silence():
    adc = cube(sensor := awr1843(waveform={"chirps": 8}), [Target(6)])
    adc[3, 2, 1] = np.nan
    processor, spectrum = process(sensor, adc)
    for made in (processor.range_profile, processor.range_doppler, processor.range_azimuth):
        assert np.isnan(made(spectrum).power_db).all()
    assert not len(processor.detect(spectrum))


def test_a_spectrum_that_a_subclass_has_cut_is_refused():
    sensor = awr1843(waveform={"chirps": 8, "mimo": "ddm", "ddm_bands": 4})
    processor, spectrum = process(sensor, cube(sensor, []))
    bands = replace(spectrum.bands, ambiguity=spectrum.bands.ambiguity[:9])
    for cut in ({"cells": spectrum.cells[:9]}, {"power": spectrum.power[:9]}, {"bands": bands}):
        with pytest.raises(UserError, match=r"\(9, 2"):
            processor.range_azimuth(replace(spectrum, **cut))


def test_a_cube_of_another_shape_is_refused():
    with pytest.raises(UserError, match=r"\(255, 128, 8\).*\(128, 255, 8\)"):
        process(awr1843(), np.zeros((255, 128, 8), np.complex64))

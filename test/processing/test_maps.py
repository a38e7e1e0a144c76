import numpy as np
import pytest
from processing.analytic import Target, array, awr1843, cube, noise, process


def peak(power_map):
    row, column = np.unravel_index(power_map.power_db.argmax(), power_map.power_db.shape)
    return power_map.range[row], power_map.columns[column], power_map.power_db[row, column]


@pytest.mark.parametrize("chirps", [64, 255])
def test_a_target_in_the_middle_of_a_cell_shows_its_received_power(chirps):
    sensor = awr1843(frontend="ideal", waveform={"chirps": chirps})
    target = Target(40 * sensor.waveform.range_resolution, 2 * sensor.velocity_resolution, 20)
    processor, spectrum = process(sensor, cube(sensor, [target]))
    level = 10 * np.log10(target.power(sensor))
    doppler, azimuth = processor.range_doppler(spectrum), processor.range_azimuth(spectrum)
    assert peak(doppler) == pytest.approx((target.range, target.range_rate, level), abs=0.03)
    assert peak(azimuth) == pytest.approx((target.range, np.radians(20), level), abs=0.03)
    assert doppler.columns[chirps // 2] == 0
    assert doppler.power_db.dtype == azimuth.power_db.dtype == np.float32


def test_noise_in_a_cell_is_the_samples_noise_less_the_processing_gain():
    sensor = awr1843()
    processor, spectrum = process(sensor, noise(sensor))
    mean = np.mean(10 ** (processor.range_doppler(spectrum).power_db / 10.0))
    assert mean / sensor.noise_power == pytest.approx(1.5**2 / (128 * 255), rel=0.02)


def test_aliased_and_plain_targets_in_one_doppler_bin_are_both_at_their_azimuths():
    sensor = awr1843()
    targets = [Target(8, 6, -30), Target(16, 6 - 2 * sensor.max_velocity, 15, rcs_dbsm=10)]
    processor, spectrum = process(sensor, cube(sensor, targets))
    found = processor.range_azimuth(spectrum)
    for target in targets:
        row = found.power_db[np.abs(found.range - target.range).argmin()]
        assert np.degrees(found.columns[row.argmax()]) == pytest.approx(target.azimuth_deg)


def test_several_still_targets_at_one_range_are_not_taken_for_an_aliased_one():
    sensor, random = awr1843(frontend="ideal", waveform={"chirps": 4}), np.random.default_rng(1)
    step = sensor.waveform.range_resolution
    targets = [
        Target(row * step + random.uniform(0, 0.002), 0, random.uniform(-45, 45))
        for row in range(8, 120, 4)
        for _ in range(3)
    ]
    processor, spectrum = process(sensor, cube(sensor, targets), azimuth_window="rectangular")
    found = processor.range_azimuth(spectrum)
    cycles = np.outer(
        sensor.antennas.virtual[:, 1] / sensor.waveform.wavelength, np.sin(found.columns)
    )
    plain = abs(spectrum.cells[8:120:4, 2] @ np.exp(2j * np.pi * cycles))
    assert abs(found.power_db[8:120:4].argmax(axis=1) - plain.argmax(axis=1)).max() <= 1


def test_a_lone_target_that_aliases_to_zero_speed_is_at_its_azimuth():
    sensor = awr1843()
    processor, spectrum = process(sensor, cube(sensor, [Target(10, 2 * sensor.max_velocity, 25)]))
    assert np.degrees(peak(processor.range_azimuth(spectrum))[1]) == pytest.approx(25)


@pytest.mark.parametrize("mimo", ["tdm", "bpm", "ddm"])
def test_channels_above_one_another_map_as_one_row_does(mimo):
    def scan(tx):
        antennas, waveform = array(tx, [(y, 0) for y in range(4)]), {"mimo": mimo, "chirps": 24}
        sensor = awr1843(antennas=antennas, waveform=waveform, frontend="ideal")
        processor, spectrum = process(sensor, cube(sensor, [Target(20, 0, 25)]))
        return processor.range_azimuth(spectrum).power_db.max(axis=0)

    stacked, row = scan([(0, 0), (0, 1)]), scan([(0, 0)])
    assert 10 ** ((stacked - row.max()) / 10) == pytest.approx(
        10 ** ((row - row.max()) / 10), abs=0.01
    )


def test_processing_leaves_the_cube_as_it_was():
    sensor = awr1843()
    adc = cube(sensor, [Target(8, -10, 5)])
    before = adc.copy()
    processor, spectrum = process(sensor, adc, remove_static_clutter=True)
    points = processor.detect(spectrum)
    processor.range_azimuth(spectrum)
    assert np.array_equal(adc, before)
    assert np.array_equal(processor.detect(spectrum), points)

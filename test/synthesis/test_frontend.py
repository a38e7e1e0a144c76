from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.signal
from processing.analytic import Target, plain, process
from synthesis.echoes import make_paths

from radar_sim_ros import Paths, Simulator, load_sensor, synthesise
from radar_sim_ros.sensor.sources import PRESETS
from radar_sim_ros.synthesis.receiver import Receiver

CAPTURE = Path(__file__).parents[3] / "shared/data/adc/uw_mlms001/000012.mat"
NOTHING = Paths.concatenate([])
KT = 1.380649e-23 * 290


def receiver(waveform=None, **frontend):
    return plain("awr1843", {"noise_figure_db": 0} | frontend, waveform=waveform or {})


def tone(sensor, beat, watts=1e-3):
    distance = beat / sensor.waveform.beat_per_metre
    return make_paths([distance], [0], (watts / sensor.tx_power) ** 0.5)


def decibels(power):
    return 10 * np.log10(power)


def by_range(adc):
    """The noise in each range bin, read from the median over Doppler."""
    window = np.outer(np.hanning(128), np.hanning(255))[..., None]
    return np.median(np.mean(abs(np.fft.fft2(adc * window, axes=(0, 1))) ** 2, axis=2), axis=1)


@pytest.mark.parametrize(("adc", "band"), [("complex", 4e6), ("real", 2e6)])
def test_noise_is_ktf_times_the_band_and_the_gain(adc, band):
    cube = synthesise(NOTHING, receiver({"adc": adc}, noise_figure_db=15, gain_db=20))
    power = np.mean(abs(cube.astype(complex)) ** 2)
    assert power == pytest.approx(KT * 10**1.5 * band * 100, rel=0.02, abs=0)
    assert cube.imag.any() == (adc == "complex")


def test_the_ideal_front_end_adds_nothing():
    assert not synthesise(NOTHING, plain("awr1843", "ideal")).any()


def test_no_two_seeds_radars_or_frames_share_noise():
    keys = [(0, "a", 0), (1, "a", 0), (0, "b", 0), (0, "a", 1), (0, "a", 0)]
    draws = [Receiver(receiver(), seed, name).noise(index) for seed, name, index in keys]
    match = np.corrcoef([draw.thermal.real.ravel() for draw in draws])
    assert match[0, 4] == pytest.approx(1)
    assert np.abs(match[:4, :4] - np.eye(4)).max() < 0.04


@pytest.mark.parametrize("beat", [50e3, 175e3, 1e6])
def test_the_high_pass_stages_act_as_their_circuits_do(beat):
    sensor = receiver(highpass=[175e3, 350e3])
    poles = [-2 * np.pi * 175e3, -2 * np.pi * 350e3]
    _, (expected,) = scipy.signal.freqs_zpk([0, 0], poles, 1, [2 * np.pi * beat])
    ratio = synthesise(tone(sensor, beat), sensor) / synthesise(tone(sensor, beat), receiver())
    assert ratio.mean() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("preset", sorted(set(PRESETS) - {"cascade"}))
@pytest.mark.parametrize("beyond", [1.001, 1.3, 2.4])
def test_a_target_beyond_the_range_does_not_alias(preset, beyond):
    sensor = load_sensor({"preset": preset, "waveform": {"chirps": 12}})
    paths = tone(sensor, beyond * sensor.waveform.band, 1e-8)
    assert np.array_equal(synthesise(paths, sensor), synthesise(NOTHING, sensor))


def test_the_low_pass_filter_is_flat_up_to_its_frequency_and_then_rolls_off():
    sensor = receiver(lowpass=2e6, passband=0.8)
    levels = [np.mean(abs(synthesise(tone(sensor, f), sensor)) ** 2) for f in (2e6, 2.25e6, 2.5e6)]
    assert np.array(levels) / 1e-3 == pytest.approx([1, 0.25, 0], abs=0.005)


@pytest.mark.skipif(not CAPTURE.is_file(), reason="../shared/data/adc/uw_mlms001 is absent")
def test_the_awr1843s_noise_is_a_real_boards_in_level_and_shape():
    measured = scipy.io.loadmat(CAPTURE)["adcData"].reshape(128, 255, 8)
    miss = decibels(by_range(synthesise(NOTHING, load_sensor("awr1843"))) / by_range(measured))
    # The first two bins and the last hold the board's drifting DC offset.
    assert abs(miss[30:110]).mean() < 1
    assert miss[2:-1].std() < 1


def test_leakage_is_a_static_tone_at_its_range_and_level():
    sensor = receiver(leakage={"isolation_db": 40, "range": 0.67})
    processor, spectrum = process(sensor, synthesise(NOTHING, sensor))
    power = processor.range_doppler(spectrum).power_db
    assert np.unravel_index(power.argmax(), power.shape) == (3, 127)
    assert power.max() + 30 == pytest.approx(12 - 40, abs=0.05)
    assert not (processor.detect(spectrum)["intensity"] > 15).any()


@pytest.mark.parametrize("row", [8, 30, 90])
def test_phase_noise_is_that_of_a_delayed_oscillator(row):
    """Against phi(t) - phi(t - tau), from a finely sampled oscillator with the same spectrum."""
    sensor = receiver(phase_noise={"dbc_per_hz": -90, "bandwidth": 5e5})
    beat, fine, count = row * 4e6 / 128, 4e6 * 4, 128 * 4
    offset = np.fft.rfftfreq(count, 1 / fine)
    density = 1e-9 * (1 + 2**2) / (1 + (offset / 5e5) ** 2)
    parts = np.random.default_rng(0).standard_normal((400, len(offset), 2)) @ [1, 1j]
    phi = parts * np.sqrt(density * fine / count / 2)
    now, then = (
        np.fft.irfft(phi * np.exp(-2j * np.pi * offset * delay), norm="forward")
        for delay in (0, beat / sensor.waveform.slope)
    )
    mixed = np.exp(1j * (now - then + 2 * np.pi * beat * np.arange(count) / fine))
    expected = 1e-3 * np.mean(abs(np.fft.fft(mixed, norm="forward")[:, :128]) ** 2, axis=0)

    adc = synthesise(tone(sensor, beat), sensor)
    spectrum = np.fft.fft(adc - adc.mean(axis=1, keepdims=True), axis=0, norm="forward")
    away = abs(np.arange(128) - row) > 3
    miss = decibels(np.mean(abs(spectrum) ** 2, axis=(1, 2)) / expected)[away]
    assert abs(miss).max() < 1.2
    assert abs(miss.mean()) < 0.3


def test_channel_errors_have_their_spread_and_belong_to_the_unit():
    sensor = receiver({"chirps": 1}, gain_error_db=0.5, phase_error_deg=4)
    paths = tone(sensor, 1e6)
    ideal = synthesise(paths, receiver({"chirps": 1}))
    errors = np.array([(synthesise(paths, sensor, seed=s) / ideal)[9, 0] for s in range(60)])
    assert np.std(20 * np.log10(abs(errors))) == pytest.approx(0.5 * 2**0.5, rel=0.15)
    assert np.std(np.angle(errors, deg=True)) == pytest.approx(4 * 2**0.5, rel=0.15)
    assert (synthesise(paths, sensor, index=7) / ideal)[9, 0] == pytest.approx(errors[0], abs=1e-3)


@pytest.mark.parametrize("adc", ["complex", "real"])
def test_the_adc_gives_whole_counts_and_clips_at_full_scale(adc):
    sensor = receiver({"adc": adc}, gain_db=30, adc_bits=12)
    half, over = (synthesise(tone(sensor, 0.31e6, watts), sensor) for watts in (0.25e-5, 2e-5))
    assert np.array_equal(half, np.rint(half))
    assert abs(half.real).max() == pytest.approx(1024, abs=2)
    assert (over.real.min(), over.real.max()) == (-2048, 2047)


@pytest.mark.parametrize("preset", sorted(PRESETS))
@pytest.mark.parametrize("share", [0.2, 0.7])
def test_a_presets_snr_is_the_radar_equations(preset, share):
    sensor = load_sensor(preset)
    wave = sensor.waveform
    target = Target(share * wave.max_range, 0.1 * sensor.max_velocity, rcs_dbsm=10)
    echo = target.power(sensor)
    paths = make_paths([target.range], [target.range_rate], (echo / sensor.tx_power) ** 0.5)
    processor, spectrum = process(sensor, synthesise(paths, sensor))
    point = processor.detect(spectrum)[0]
    noise = KT * 10 ** (sensor.frontend.noise_figure_db / 10)
    snr = echo * wave.chirps * wave.sampling_time / 1.5**2 / noise
    assert point["intensity"] == pytest.approx(decibels(snr), abs=1)
    assert point["rcs"] == pytest.approx(10, abs=1)


@pytest.mark.parametrize("preset", ["awr1843", "iwr6843", "awr2944", "long_range"])
@pytest.mark.parametrize("share", [0.03, 0.2, 0.7])
def test_an_echo_near_full_scale_gives_one_point_despite_its_phase_noise(preset, share):
    sensor = load_sensor(preset)
    paths = tone(sensor, share * sensor.waveform.band, 3e-7)
    processor, spectrum = process(
        sensor, synthesise(paths, sensor), cfar={"false_alarm_rate": 1e-7}
    )
    assert len(processor.detect(spectrum)) == 1


OTHER = {"position": [20, 10, 0], "eirp_dbm": 30, "ramp_time": 50e-6, "chirp_interval": 53e-6}


def test_a_crossing_chirp_raises_the_floor_by_the_time_it_spends_in_the_band():
    other = OTHER | {"start_frequency": 77.9e9, "slope": -20e12}
    sensor = receiver({"chirps": 800}, interferers=[other])
    adc = synthesise(NOTHING, sensor)
    gain = sensor.antennas.pattern.gain(np.arctan2(10, 20), 0.0)
    watts = gain * (sensor.waveform.wavelength / (4 * np.pi * np.hypot(20, 10))) ** 2
    # The other's frequency is spread evenly over 1 GHz, which holds all of our sweep.
    assert np.mean(abs(adc) ** 2) == pytest.approx(watts * 4e6 / 1e9 * 50 / 53, rel=0.1, abs=0)
    burst = adc[abs(adc[..., 0]) ** 2 > watts / 2]
    step = np.angle(np.mean(burst[:, 1] * burst[:, 0].conj()))
    assert step == pytest.approx(-np.pi * 10 / np.hypot(20, 10), abs=0.02)


@pytest.mark.parametrize(("offset", "heard"), [(0, True), (0.05, False)])
def test_a_radar_of_the_same_waveform_appears_at_half_its_range_while_it_sends(offset, heard):
    sensor = {"preset": "awr1843", "frontend": {"mutual_interference": True}}
    facing = {"position": [20, 0, 0], "rpy_deg": [0, 0, 180], "time_offset": offset}
    radars = [{"name": "own", "sensor": sensor}, {"name": "other", "sensor": "awr1843", **facing}]
    power = Simulator({"objects": [], "radars": radars}).frame(3).range_doppler
    rows = np.mean(10 ** (power.power_db / 10.0), axis=1)[3:]
    assert (rows.max() > 1e4 * np.median(rows)) == heard
    if heard:
        assert power.range[3 + rows.argmax()] == pytest.approx(10, abs=0.15)


def test_the_adc_does_not_pass_a_nan_off_as_a_clipped_sample():
    unit = Receiver(sensor := receiver({"chirps": 1}, adc_bits=12))
    echoes = np.zeros(sensor.cube_shape, np.complex64)
    echoes[:3, 0, 0] = np.nan, 1e9, -1e9
    np.testing.assert_equal(unit.digitise(echoes, None, 0)[:3, 0, 0].real, [np.nan, 2047, -2048])

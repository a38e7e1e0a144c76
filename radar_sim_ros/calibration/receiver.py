"""Fit a front end to raw cubes: noise, leakage and, with a reflector, gain and channel errors."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, optimize

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.calibration.fit import Fit, changed
from radar_sim_ros.calibration.raw import STATIC_BINS, WINDOW, RawMeasurement, Tone
from radar_sim_ros.calibration.scenes import Scenes, Traced, digitised
from radar_sim_ros.errors import UserError
from radar_sim_ros.processing.windows import Window
from radar_sim_ros.sensor import Frontend, Sensor
from radar_sim_ros.sensor.sidebands import Sidebands

LEAST_ROUNDS = 4 * STATIC_BINS + 8
SHOWN_FRAMES = 2
OUTLIER_DB = 0.3
"""Range bins whose noise is further than this from the model count for less."""
FILTER_GAIN = 0.8
"""Filters are refitted only if that leaves under this share of the error."""
QUANTISATION_NOISE = 1 / 6
LEAKAGE_RANGES = (0.02, 0.3)
LEAKAGE_SNR = 10.0
REFLECTOR_SNR = 100.0
REFLECTOR_BINS, REFLECTOR_SHARE = 2.0, 0.05
"""A reflector is sought within this many range bins, plus this share, of its place in the scene."""
STILL_BINS = 0.1
NO_ERRORS = {
    "gain_error_db": 0,
    "phase_error_deg": 0,
    "channel_gain_db": None,
    "channel_phase_deg": None,
}


@dataclass(frozen=True, eq=False)
class Reflector:
    name: str
    expected: Tone
    """Its echo at the antenna ports, in sqrt(W)."""

    def seen_in(self, measurement: RawMeasurement) -> Tone:
        return measurement.tone(*_gate(self.expected.range, measurement.sensor))

    def errors_in(self, measurement: RawMeasurement) -> Complexes:
        """(virtual channels,) measured over expected amplitudes, without their common part."""
        ratio = self.seen_in(measurement).channels / self.expected.channels
        turn = np.exp(-1j * np.angle(np.sum(ratio / abs(ratio))))
        return np.asarray(ratio * turn / np.exp(np.mean(np.log(abs(ratio)))))


@dataclass(frozen=True, eq=False)
class RawCalibration:
    start: Fit
    fit: Fit
    measurements: dict[str, RawMeasurement]
    """Of the `measured` cubes, and of those simulated `before` and `after`."""
    reflector: Reflector | None


def calibrate_receiver(cubes: Iterable[Complexes], scenes: Scenes) -> RawCalibration:
    start = Fit(scenes.radar.sensor, scenes.radar.processing)
    if (rounds := start.sensor.rounds) < LEAST_ROUNDS:
        raise UserError(
            f"noise is measured across Doppler, and the sensor has {rounds} Doppler bins; record "
            f"at least {LEAST_ROUNDS}"
        )
    measured = RawMeasurement(cubes, start.sensor)
    if not (measured.noise > 0).all():
        raise UserError("the capture holds no noise to fit")
    fit = start.with_sensor(frontend=start.sensor.frontend or Frontend())
    if fit.sensor.quantised and not measured.whole_numbers:
        fit = fit.with_sensor(frontend={"adc_bits": None})
        fit = fit.noting("The samples are not ADC counts, so gain_db gives their own unit.")
    fit, traced = _with_noise(fit, measured), next(scenes.traced(1))
    if reflector := _reflector(traced, fit.sensor):
        fit = _with_reflector(fit, measured, reflector)
    else:
        fit = fit.noting(
            "The scene has no still reflector, so channel errors are not fitted, and gain cannot "
            "be told from noise figure. The noise figure is kept."
        )
    fit = _with_leakage(fit, measured)
    simulated = {
        "before": _simulated(traced, start.sensor),
        "after": _simulated(traced, fit.sensor),
    }
    return RawCalibration(start, fit, {"measured": measured, **simulated}, reflector)


def leakage_in(measurement: RawMeasurement) -> Tone:
    return measurement.tone(*LEAKAGE_RANGES)


def _simulated(traced: Traced, sensor: Sensor) -> RawMeasurement:
    echoes = traced.echoes(sensor)
    cubes = (digitised(echoes.copy(), sensor, index) for index in range(SHOWN_FRAMES))
    return RawMeasurement(cubes, sensor)


def _with_noise(fit: Fit, measured: RawMeasurement) -> Fit:
    """Fit the gain and the filters to the noise over the band, by robust least squares in dB."""
    sensor, frontend = fit.sensor, fit.sensor.frontend
    assert frontend
    waveform = sensor.waveform
    sidebands = Sidebands.of(sensor)
    others = sidebands(measured.echoes) * waveform.sample_rate if sidebands else 0.0
    others = others + QUANTISATION_NOISE * sensor.quantised
    window = abs(np.fft.fft(Window(WINDOW, waveform.samples).weights)[[-1, 0, 1]]) ** 2
    edges = "wrap" if waveform.adc == "complex" else "constant"

    def errors(gain_db: float, keys: dict[str, object]) -> Floats:
        own = sensor.model_copy(update={"frontend": frontend.model_copy(update=keys)})
        thermal = own.noise_power / own.adc_scale**2 * 10 ** (gain_db / 10) * own.noise_shape
        smooth = ndimage.convolve1d(thermal, window / window.sum(), mode=edges)
        return np.asarray(10 * np.log10((smooth + others + 1e-30) / measured.noise))

    # One frame cannot separate several corners, so they keep their ratios.
    corners = np.array(frontend.highpass or [waveform.band / 100])

    def filters(x: Floats) -> dict[str, object]:
        highpass = tuple((corners * np.exp(x[3])).clip(1e3, 1e10).tolist())
        return {"late_noise_share": float(x[1]), "passband": float(x[2]), "highpass": highpass}

    def solved(function: object, first: list[float], bounds: object) -> optimize.OptimizeResult:
        return optimize.least_squares(
            function, first, bounds=bounds, loss="cauchy", f_scale=OUTLIER_DB, diff_step=1e-3
        )

    level = -float(np.median(errors(0, {})))
    level -= float(np.median(errors(level, {})))
    level += 1e-3 * (level == 0)
    plain = solved(lambda x: errors(x[0], {}), [level], (-np.inf, np.inf))
    bounds = [-np.inf, 0, 0.1, -7], [np.inf, 1, 1, 4]
    shaped = min(
        (
            solved(lambda x: errors(x[0], filters(x)), [plain.x[0], 0.1, passband, 0.1], bounds)
            for passband in (0.7, 0.9)
        ),
        key=lambda result: result.cost,
    )
    best, keys = plain, {}
    if shaped.cost < FILTER_GAIN * plain.cost:
        best, keys = shaped, {k: _rounded(v) for k, v in filters(shaped.x).items()}
    return fit.with_sensor(frontend=keys | {"gain_db": round(frontend.gain_db + best.x[0], 2)})


def _rounded(value: object) -> object:
    return [*map(_rounded, value)] if isinstance(value, tuple) else float(f"{value:.3g}")


def _gate(distance: float, sensor: Sensor) -> tuple[float, float]:
    reach = REFLECTOR_BINS * sensor.waveform.range_resolution + REFLECTOR_SHARE * distance
    return max(distance - reach, 0), distance + reach


def _reflector(traced: Traced, sensor: Sensor) -> Reflector | None:
    """Return the scene's strongest still reflector, as an error-free receiver would see it."""
    paths, found = traced.paths, []
    exact = changed(sensor, {"frontend": NO_ERRORS})
    still = abs(paths.range_rate) < STILL_BINS * sensor.velocity_resolution
    for index, name in traced.reflectors.items():
        if len(own := paths[still & (paths.objects == index).any(axis=1)]):
            strongest = np.argmax(abs(own.amplitude))
            found.append((abs(own.amplitude[strongest]), float(own.range[strongest]), name, own))
    if not found:
        return None
    _, distance, name, own = max(found, key=lambda each: each[0])
    echoes = replace(traced, paths=own).echoes(exact)
    cube = echoes.real * 2**0.5 + 0j if sensor.waveform.real else echoes
    return Reflector(name, RawMeasurement([cube], exact).tone(*_gate(distance, sensor)))


def _with_reflector(fit: Fit, measured: RawMeasurement, reflector: Reflector) -> Fit:
    """Set the gain from the reflector, and change the noise figure so that the noise stays."""
    sensor, frontend = fit.sensor, fit.sensor.frontend
    assert frontend
    seen, expected = reflector.seen_in(measured), reflector.expected
    near, far = _gate(expected.range, sensor)
    margin = 0.05 * sensor.waveform.range_resolution
    if seen.snr < REFLECTOR_SNR or not near + margin < seen.range < far - margin:
        raise UserError(
            f"the capture has no still echo 20 dB over the noise from {near:.2f} to {far:.2f} m, "
            f"where the scene has '{reflector.name}'; correct its position, or remove it"
        )
    levels = abs(seen.channels / expected.channels) * sensor.adc_scale
    gain = float(np.mean(20 * np.log10(levels)))
    figure = frontend.noise_figure_db - gain
    errors = reflector.errors_in(measured)
    # A noise figure is never negative, so the rest must be transmitted power or antenna gain.
    extra = max(-figure, 0)
    fit = fit.with_sensor(
        tx_power_dbm=round(sensor.tx_power_dbm + extra, 2),
        frontend=NO_ERRORS
        | {
            "gain_db": round(frontend.gain_db + gain - extra, 2),
            "noise_figure_db": round(figure + extra, 2),
            "channel_gain_db": (20 * np.log10(abs(errors))).round(2).tolist(),
            "channel_phase_deg": np.angle(errors, deg=True).round(1).tolist(),
        },
    )
    return fit.noting(
        f"'{reflector.name}' is at {seen.range:.2f} m in the capture, and {expected.range:.2f} m "
        "in the scene. An error in its RCS, the power or the antenna gain goes into gain_db and "
        "noise_figure_db, and one in its direction into channel_phase_deg."
    )


def _with_leakage(fit: Fit, measured: RawMeasurement) -> Fit:
    sensor, tone = fit.sensor, leakage_in(measured)
    if tone.snr < LEAKAGE_SNR:
        return fit.with_sensor(frontend={"leakage": None})
    distance = round(tone.range, 3)
    response = abs(sensor.response(np.array([distance * sensor.waveform.beat_per_metre])))[0]
    isolation = 10 * np.log10(sensor.tx_power * response**2 / (tone.power * sensor.adc_scale**2))
    leakage = {"isolation_db": round(float(np.clip(isolation, 0.01, 200)), 2), "range": distance}
    return fit.with_sensor(frontend={"leakage": leakage}).noting(
        f"Leakage is the strongest still echo within {LEAKAGE_RANGES[1]:g} m, which may also be a "
        "cover or the ADC's offset."
    )

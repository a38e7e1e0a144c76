"""The flashes of rotors, chirp by chirp."""

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.simulator import Simulator
from validation.checks import Check, Curve, Reference
from validation.ranges import SENSOR, Keys, db, plate, simulator
from validation.references import rectangle_echo

CHIRPS, INTERVAL = 48, 10e-6
WAVEFORM = {"chirps": CHIRPS, "chirp_interval": INTERVAL, "samples": 16, "sample_rate": 10e6}
RADAR = {
    "sensor": SENSOR
    | {
        "antennas": {"pattern": "isotropic", "tx": [[0, 0, 0]], "rx": [[0, 0, 0]]},
        "waveform": WAVEFORM | {"slope": 30e12},
    }
}
TIMES = np.arange(CHIRPS) * INTERVAL + 7.5 / 10e6
"""Of the middle of each chirp."""


def _gain_by_chirp(sim: Simulator) -> Floats:
    sensor = sim.scenario.radar().sensor
    power = np.abs(np.asarray(sim.frame(0).adc)[7:9, :, 0] * sensor.adc_scale) ** 2
    return np.asarray(power.mean(axis=0) / sensor.tx_power)


def flash() -> list[Check]:
    """A metal strip turns through broadside, well before the middle of the frame."""
    curves = []
    for length, rate, distance in ((0.24, 120, 5), (0.1, 400, 3), (1.0, 300, 8)):
        size, yaws = (length, 0.01), rate * (TIMES - TIMES[CHIRPS // 3])
        blade = plate(*size, material="metal", position=[distance, 0, 0])
        blade |= {"rpy_deg": [0, 0, np.degrees(yaws[0] - rate * TIMES[0])]}
        sim = simulator(blade | {"angular_velocity": [0, 0, rate]}, radar=RADAR)
        wavelength, centre = (
            sim.scenario.radar().sensor.waveform.wavelength,
            np.eye(3)[0] * distance,
        )
        expected = np.abs([rectangle_echo(centre, yaw, size, wavelength) for yaw in yaws])
        simulated, peak = np.sqrt(_gain_by_chirp(sim)), expected.max()
        curves.append(
            Curve(f"{length} m, {rate} rad/s", TIMES * 1e3, simulated / peak, expected / peak)
        )
    return [Check("Blade flash", "time, ms", "field", "of the peak", 0.1, curves)]


def against_every_chirp() -> list[Check]:
    blade = {"asset": "box", "size": [0.24, 0.015, 0.004], "material": "rough_metal"}
    blade |= {"position": [5, 0, 0.3], "rpy_deg": [0, 0, 78], "angular_velocity": [0, 0, 628]}
    drone: Keys = {"asset": "quadcopter", "position": [6, 1, 0], "velocity": [-5, 0, 0]}
    of_blade, of_drone = (
        [_gain_by_chirp(simulator(item, radar=RADAR, rays=1000, traces=n)) for n in (1, "chirp")]
        for item in (blade, drone)
    )
    # Few rays meet the drone's thin blades, so its single chirps are noisy in either run.
    summaries = (db([gains.mean(), gains.max()]) for gains in of_drone)
    curves = {
        "Rough blade": Curve("rough blade", TIMES * 1e3, *map(db, of_blade)),
        "Quadcopter": Curve("quadcopter", ["mean", "strongest chirp"], *summaries),
    }
    return [
        Check(f"{name} against a trace a chirp", x, "path gain", "dB", 1.5, [own], Reference.ITSELF)
        for (name, own), x in zip(curves.items(), ("time, ms", ""), strict=True)
    ]

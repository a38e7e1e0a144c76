"""Bodies that span many range or Doppler cells."""

from pathlib import Path

import numpy as np

from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT
from validation import references
from validation.checks import Check, Curve, MissingData, Reference
from validation.ranges import SENSOR, db, plate, simulator, to_rcs

CAR = Path(__file__).parents[2] / "shared/data/meshes/openmaterial/vehicle_example"


def yawed_strip() -> list[Check]:
    """Mean power of the raw cube: along a 4 GHz chirp, and over the chirps of a crossing."""
    size, distance, yaws = (1.0, 0.05), 10.0, np.array([0, 2, 5, 10, 20, 35, 50])
    wide = {"slope": 4e9 / 51.2e-6, "samples": 512, "sample_rate": 10e6, "chirps": 16}
    curves = []
    for label, waveform, speed in (("4 GHz sweep", wide, 0), ("crossing at 10 m/s", {}, 10)):
        measured, expected = [], []
        for yaw in yaws:
            strip = plate(*size, position=[distance, 0, 0], rpy_deg=[0, 0, yaw])
            sim = simulator(
                strip | {"velocity": [0, speed, 0]},
                radar={"sensor": SENSOR | {"waveform": waveform}},
            )
            sensor = sim.scenario.radar().sensor
            adc, own = sim.frame(0).adc[..., 0].astype(complex), sensor.waveform
            sample, chirp = (0, np.arange(own.chirps)) if speed else (np.arange(own.samples), 0)
            fast = sample / own.sample_rate
            times, frequencies = np.broadcast_arrays(
                chirp * sensor.chirp_period + fast,
                own.start_frequency + own.slope * (fast - distance / SPEED_OF_LIGHT),
            )
            exact = [
                references.rectangle_echo(
                    np.array([distance, speed * t, 0]), np.radians(yaw), size, SPEED_OF_LIGHT / f
                )
                for t, f in zip(times, frequencies, strict=True)
            ]
            power = np.mean(np.abs(adc[sample, chirp]) ** 2) / sensor.tx_power
            measured.append(to_rcs(sim, power, distance))
            expected.append(to_rcs(sim, np.mean(np.abs(exact) ** 2), distance))
        curves.append(Curve(label, yaws, db(measured), db(expected)))
    return [Check("Yawed 1 m strip", "yaw, degrees", "mean RCS", "dBsm", 1, curves)]


def detailed_car() -> list[Check]:
    """The whole echo in the raw cube, against that with 100,000 rays and the radar straight."""
    if not CAR.is_dir():
        raise MissingData(f"the OpenMATERIAL car is absent from {CAR}")
    aspects, distance = [0, 30, 90, 135, 180], 15

    def level(aspect: float, turn: float = 0, rays: int = 100_000) -> float:
        car = {"mesh": str(CAR / "vehicle_example.gltf"), "rpy_deg": [0, 0, aspect]}
        radar = {"rpy_deg": [0, 0, turn], "position": [-distance, 0, 0.6]}
        sim = simulator(car, radar=radar, rays=rays)
        power = np.mean(np.abs(sim.frame(0).adc[..., 0].astype(complex)) ** 2)
        return db(to_rcs(sim, power / sim.scenario.radar().sensor.tx_power, distance))

    plain = [level(aspect) for aspect in aspects]
    curves = [
        Curve("radar turned by 1 degree", aspects, [level(a, turn=1) for a in aspects], plain),
        Curve("rays doubled", aspects, [level(a, rays=200_000) for a in aspects], plain),
    ]
    title = "OpenMATERIAL car: other rays, or a turned radar"
    return [Check(title, "aspect, degrees", "RCS", "dBsm", 1, curves, Reference.ITSELF)]

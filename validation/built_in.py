"""The built-in cars against 3GPP's vehicle, and a breathing chest against its stated motion."""

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.backend import mi
from radar_sim_ros.pipeline.rcs import RcsRange, View, mean_dbsm
from validation.checks import Check, Curve, Reference
from validation.ranges import RADAR, SENSOR, WAVELENGTH, Keys, simulator
from validation.signatures import DISTANCE, ONE_CHANNEL

BODY_SHAPES = ("saloon", "hatchback", "estate", "suv", "pickup")
SECTORS_DEG = np.arange(0, 181, 30)
WITHIN_SECTOR_DEG = np.array([-12, -6, 0, 6, 12])


def tr38901_dbsm(aspect_deg: Floats) -> Floats:
    """Return the RCS of TR 38.901's vehicle, seen from the level, without its random part."""
    from sionna.rt.rcs import TR38901RCS
    from sionna.rt.rcs.tr38901.parameters import get_target_parameters

    vehicle = get_target_parameters("vehicle-single-sp", 2)
    model = TR38901RCS(vehicle.lobes, vehicle.k1, vehicle.k2)
    aspect = np.radians(aspect_deg)
    to_radar = mi.Vector3f(np.cos(aspect), np.sin(aspect), 0 * aspect)
    return np.asarray(model.sigma_md_db(-to_radar, to_radar).numpy())


def cars_against_3gpp() -> list[Check]:
    sectors = SECTORS_DEG[:, None] + WITHIN_SECTOR_DEG
    reference = [mean_dbsm(tr38901_dbsm(sector)) for sector in sectors]
    curves = []
    for shape in BODY_SHAPES:
        views = [View(DISTANCE, aspect) for aspect in sectors.ravel()]
        dbsm = np.reshape([*RcsRange({"asset": shape}, RADAR).dbsm(views)], sectors.shape)
        curves.append(Curve(shape, SECTORS_DEG, [mean_dbsm(row) for row in dbsm], reference))
    title = "Cars in sectors of 30 degrees, against 3GPP"
    return [Check(title, "degrees from the nose", "RCS", "dBsm", 5, curves, Reference.STOCK)]


def chest_motion(
    item: Keys, frames: int, rate: float, distance: float = 1.5, seed: int = 0
) -> Floats:
    """Return the motion in metres that the phase of the strongest range bin shows.

    The radar is at the height of the chest. The person faces it, unless `item` turns them.
    """
    sensor = SENSOR | {
        "antennas": ONE_CHANNEL | {"pattern": {"beamwidth_deg": [60, 30]}},
        "waveform": {"chirps": 2, "frame_rate": rate},
    }
    height = 1.3 if item["asset"] == "standing_person" else 0.9
    place = {"position": [distance, 0, height], "rpy_deg": [0, 0, 180]}
    radar = {"sensor": sensor, "outputs": ["adc"], **place}
    sim = simulator(item, radar=radar, seed=seed, rays=100, max_depth=1)
    chirps = np.array([frame.adc[:, 0, 0] for frame in sim.frames(frames)])
    profiles = np.fft.fft(chirps * np.hanning(chirps.shape[1]))
    phase = np.unwrap(np.angle(profiles[:, np.abs(profiles).sum(axis=0).argmax()]))
    return np.asarray((phase[0] - phase) * WAVELENGTH / (4 * np.pi))


def breathing() -> list[Check]:
    time, curves = np.arange(64) / 16, []
    for asset, rate, depth in (("standing_person", 15, 0.005), ("seated_person", 30, 0.003)):
        keys = {"rate_per_min": rate, "depth": depth, "heart_depth": 0}
        seen = chest_motion({"asset": asset, "breathing": keys}, len(time), 16)
        stated = depth * np.sin(np.pi * time * rate / 60) ** 2
        curves.append(Curve(f"{asset}, {rate} a minute", time, 1e3 * seen, 1e3 * stated))
    return [Check("Breathing, from the phase of a range bin", "s", "chest", "mm", 0.5, curves)]

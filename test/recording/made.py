"""Recordings of frames whose contents are known, made with no ray tracer."""

import numpy as np

from radar_sim_ros.frame import LABEL, POINT, Frame
from radar_sim_ros.npz import NpzWriter
from radar_sim_ros.processing.processor import Processor
from radar_sim_ros.recording.bag_writer import BagWriter
from radar_sim_ros.scenario.scenario import load_scenario
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT

WRITERS = {"mcap": BagWriter, "npz": NpzWriter}
SENSOR = {"preset": "awr1843", "waveform": {"samples": 32, "chirps": 32}}
EGO = {"name": "ego", "asset": "car", "velocity": [0, 4, 0], "angular_velocity": [0, 0, 0.3]}
POST = {"name": "post", "asset": "pole", "position": [3, 2, 0], "rpy_deg": [0, 0, 40]}


def scenario_of(*radars):
    radars = [{"name": "front", "sensor": SENSOR} | radar for radar in radars or [{}]]
    return load_scenario({"objects": [EGO, POST], "radars": radars})


def echo(sensor, stamp, distance):
    """The cube of a point straight ahead whose range is `distance(seconds)`."""
    waveform, (samples, chirps, channels) = sensor.waveform, sensor.cube_shape
    slots = np.arange(channels) // len(sensor.antennas.rx) * waveform.chirp_interval
    fast = np.arange(samples)[:, None, None] / waveform.sample_rate
    time = stamp / 1e9 + fast + np.arange(chirps)[:, None] * sensor.chirp_period + slots
    delay = 2 * distance(time) / SPEED_OF_LIGHT
    return np.exp(2j * np.pi * (waveform.start_frequency + waveform.slope * fast) * delay)


def frame_of(scenario, index, radar=None, targets=(lambda t: 10 + 2 * t,)):
    radar = scenario.radar(radar)
    sensor, stamp, rng = radar.sensor, radar.stamp(index), np.random.default_rng(index)
    noise = rng.normal(size=(*sensor.cube_shape, 2)) @ [1, 1j]
    adc = (noise + 30 * sum(echo(sensor, stamp, target) for target in targets)).round().astype("c8")
    processor = Processor(sensor)
    spectrum = processor.spectrum(adc)
    points = np.zeros(index % 3, POINT)
    for name in POINT.names:
        points[name] = rng.uniform(0, 3, len(points))
    box = 1, 10, (1, 2, 3), (4, 5, 6), 0.5, (7, 8, index)
    products = {
        "adc": adc,
        "range_doppler": processor.range_doppler(spectrum),
        "range_azimuth": processor.range_azimuth(spectrum),
        "points": points,
        "labels": np.array(
            [(*box, True, 9, (1, 2), (3, 4), (0, 1), 0.25, 1, index)],
            LABEL,
        ),
    }
    kept = {output.replace("detections", "points") for output in radar.outputs}
    pose = scenario.locate(radar.name, scenario.scripted_poses(stamp))
    stored = {name: value if name in kept else None for name, value in products.items()}
    return Frame(radar.name, index, stamp, pose, **stored)


def write(folder, scenario, frames, kind="npz"):
    """As the node does, a run that starts again is logged after the one before."""
    shift, last = 0, {}
    with WRITERS[kind](folder, scenario) as writer:
        for frame in frames:
            shift += 10**10 * (frame.index <= last.get(frame.radar, -1))
            last[frame.radar] = frame.index
            writer.write(frame, **({"shift": shift} if shift and kind == "mcap" else {}))
    return folder

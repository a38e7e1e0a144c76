"""RadarHD's radar and lidar images: read the measured ones, and make others in the same way.

The processing is that of create_dataset/create_dataset_all_radar_lidar.py in
https://github.com/akarsh-prabhakara/RadarHD. Its data has no licence, so it is only read in place.
"""

import io
import re
import subprocess
from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from radar_sim_ros.base.arrays import Bools, Complexes, Floats
from validation.checks import MissingData

FOLDER = "dataset_5/test"
TUNING_RUNS = (227, 230, 233, 237, 242, 246)
HELD_OUT_RUNS = (229, 232, 236, 238, 245)
"""In runs 247 to 250 the radar stands still. Those up to 140 show the beam of only 4 channels."""

RANGES = np.linspace(0, 10.8, 256)
RADAR_AZIMUTHS = np.linspace(-90, 90, 64)
LIDAR_AZIMUTHS = np.linspace(-90, 90, 512)
"""A row or column holds what lies above the previous one's value, up to its own."""
LIDAR_HALF_HEIGHT = 0.3
"""Metres above and below the lidar from which its returns are kept."""
MAX_AHEAD = 10.0
RADAR_MAX_AZIMUTH = 70.0
RANGE_BINS = np.linspace(0, 21.59, 512)
BEAM_AZIMUTHS = np.degrees(np.arcsin(np.linspace(1, -1, 64)))
CHANNELS, BLANKED_BINS = 8, 6
THRESHOLD = 0.05
"""The weakest amplitude that is kept, as a share of the frame's strongest."""


class View(NamedTuple):
    radar: Floats
    """(256, 64): the level in dB, scaled to run from 0 to 1 in each frame."""
    lidar: Bools
    """(256, 512)."""


def beams(channels: Complexes) -> Floats:
    """Turn the first axis from channels into the amplitudes at `BEAM_AZIMUTHS`."""
    return np.abs(np.fft.fftshift(np.fft.fft(channels, len(BEAM_AZIMUTHS), axis=0), axes=0))


def radar_image(chirp: Complexes) -> Floats:
    """Process one chirp (512 samples, 8 channels), with no windows."""
    amplitude = beams(np.fft.fft(chirp.T))
    amplitude[:, :BLANKED_BINS] = 0
    distance, azimuth = np.meshgrid(RANGE_BINS, np.radians(BEAM_AZIMUTHS))
    kept = (amplitude >= THRESHOLD * amplitude.max()) & _in_image(distance, azimuth)
    kept &= np.abs(np.degrees(azimuth)) <= RADAR_MAX_AZIMUTH
    image, level = np.zeros((len(RANGES), len(RADAR_AZIMUTHS))), np.log(amplitude[kept])
    if len(level) > 1:
        # Where two beams share a column, the later one stays.
        columns = RADAR_AZIMUTHS.searchsorted(np.degrees(azimuth[kept]))
        image[RANGES.searchsorted(distance[kept]), columns] = (level - level.min()) / np.ptp(level)
    return np.floor(255 * image) / 255


def lidar_image(points: Floats) -> Bools:
    """Mark the cells of returns (points, 3) in the sensor's frame."""
    distance, azimuth = np.linalg.norm(points, axis=1), np.arctan2(points[:, 1], points[:, 0])
    kept = _in_image(distance, azimuth) & (np.abs(points[:, 2]) <= LIDAR_HALF_HEIGHT)
    image = np.zeros((len(RANGES), len(LIDAR_AZIMUTHS)), bool)
    columns = LIDAR_AZIMUTHS.searchsorted(np.degrees(azimuth[kept]))
    image[RANGES.searchsorted(distance[kept]), columns] = True
    return image


def _in_image(distance: Floats, azimuth: Floats) -> Bools:
    ahead = distance * np.cos(azimuth)
    return (ahead > 0) & (ahead <= MAX_AHEAD) & (distance <= RANGES[-1])


def measured_views(repository: Path, runs: Container[int], count: int) -> list[View]:
    """Read `count` evenly spaced frames of some runs, from a git clone."""
    listing = _git(repository, ["ls-tree", "--name-only", f"HEAD:{FOLDER}/radar"]).decode()
    found = sorted((int(run), int(n)) for run, n in re.findall(r"R_(\d+)_(\d+)\.png", listing))
    if not (frames := [frame for frame in found if frame[0] in runs]):
        raise MissingData(f"{repository}: {FOLDER} lacks the runs {runs}; give a clone of RadarHD")
    chosen = np.unique(np.linspace(0, len(frames) - 1, count).astype(int))
    names = "".join(
        f"HEAD:{FOLDER}/{sensor}_{frames[n][0]}_{frames[n][1]}.png\n"
        for n in chosen
        for sensor in ("radar/R", "lidar/L")
    )
    stream = io.BytesIO(_git(repository, ["cat-file", "--batch=%(objectsize)"], names))

    def image() -> np.ndarray:
        size = int(stream.readline())
        return np.asarray(Image.open(io.BytesIO(stream.read(size + 1))))

    return [View(image() / 255, image() > 0) for _ in chosen]


def _git(repository: Path, arguments: Sequence[str], text: str = "") -> bytes:
    command = ["git", "-C", str(repository), *arguments]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if done.returncode:
        raise MissingData(
            f"{repository}: give a git clone of RadarHD ({done.stderr.decode().strip()})"
        )
    return done.stdout

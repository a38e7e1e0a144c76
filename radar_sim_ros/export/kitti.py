"""KITTI's object format, in the layout and conventions of the View-of-Delft data set."""

import csv
import json
import math
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import count, product
from pathlib import Path

import numpy as np
from PIL import Image

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.export.scans import Box, Scan, levelled, scan_of, yaw_of, yaw_rotation
from radar_sim_ros.export.source import SPLITS, Sequence
from radar_sim_ros.scene.motion import State

PRODUCTS = ("points",)
SCANS = {"radar": 1, "radar_3_scans": 3, "radar_5_scans": 5}
"""The folders of clouds, and the number of frames that each accumulates."""
ENTRIES = (*SCANS, "lidar", "frames.csv")
SHARED = ("calib", "image_2", "label_2", "pose")
"""The folders in `radar/training` that the other trees link to."""
NAMES = {
    "car": "Car",
    "van": "Car",
    "pedestrian": "Pedestrian",
    "cyclist": "Cyclist",
    "parked_bicycle": "bicycle",
    "motorcycle": "motor",
    "bus": "vehicle_other",
}
"""View-of-Delft's classes. Any other keeps our name, which for `truck` is also theirs."""
UNKNOWN_OCCLUSION = 3
NO_OBJECT = "DontCare -1 -1 -10 0 0 0 0 -1 -1 -1 -1000 -1000 -1000 -10 1\n"
"""OpenPCDet fails on an empty label file."""

# Loaders drop the points outside the camera's image, and evaluations ignore boxes under 40 pixels
# high. So this camera is 160 degrees wide, and in it a car is over 40 pixels high up to 148 m.
WIDTH, HEIGHT = 1936, 4096
PROJECTION = np.array([[170, 0, WIDTH / 2, 0], [0, 4096, HEIGHT / 2, 0], [0, 0, 1, 0]])
TO_CAMERA = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
MIN_DEPTH = 0.01
CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


def write(sequences: Iterable[Sequence], folder: Path) -> None:
    _make_folders(folder)
    training, numbers, calibration = folder / "radar/training", count(), _calibration()
    with ExitStack() as stack:
        sets = {
            split: stack.enter_context((folder / f"radar/ImageSets/{split}.txt").open("w"))
            for split in (*SPLITS, "test")
        }
        table = (folder / "frames.csv").open("w", encoding="utf-8", newline="")
        origins = csv.writer(stack.enter_context(table))
        origins.writerow(["id", "sequence", "radar", "index", "stamp_ns"])
        for sequence in sequences:
            for stream in sequence.streams:
                recent = deque[Scan](maxlen=max(SCANS.values()))
                for frame, radar in stream.frames:
                    name = f"{next(numbers):05d}"
                    recent.appendleft(scan_of(frame, radar))
                    level = levelled(recent[0].pose)
                    clouds = [_cloud(scan, level, -age) for age, scan in enumerate(recent)]
                    for tree, scans in SCANS.items():
                        path = folder / tree / f"training/velodyne/{name}.bin"
                        path.write_bytes(np.concatenate(clouds[:scans]).tobytes())
                    lines = "".join(_label(box, level) for box in recent[0].boxes if box.seen)
                    (training / f"label_2/{name}.txt").write_text(lines or NO_OBJECT, "utf-8")
                    (training / f"calib/{name}.txt").write_text(calibration)
                    (training / f"pose/{name}.json").write_text(_pose(level))
                    for suffix in ("jpg", "png"):
                        (training / f"image_2/{name}.{suffix}").symlink_to(f"../blank.{suffix}")
                    sets[sequence.split].write(f"{name}\n")
                    origins.writerow([name, sequence.name, frame.radar, frame.index, frame.stamp])


def _make_folders(folder: Path) -> None:
    for name in ("ImageSets", *(f"training/{name}" for name in SHARED)):
        (folder / "radar" / name).mkdir(parents=True)
    # The devkit reads labels, poses and images from `lidar`.
    for tree in (*SCANS, "lidar"):
        (folder / tree / "training/velodyne").mkdir(parents=True)
        if tree != "radar":
            (folder / tree / "ImageSets").symlink_to("../radar/ImageSets")
            for name in SHARED:
                (folder / tree / "training" / name).symlink_to(f"../../radar/training/{name}")
    # The devkit reads JPEG. OpenPCDet and MMDetection3D take the image's size from a PNG.
    for suffix in ("jpg", "png"):
        Image.new("L", (WIDTH, HEIGHT)).save(folder / f"radar/training/blank.{suffix}")


def _cloud(scan: Scan, level: State, time: int) -> Floats:
    positions = (scan.pose.to_parent(scan.positions) - level.position) @ level.rotation
    values = [scan.rcs, scan.range_rate, scan.compensated_range_rate, np.full(len(positions), time)]
    return np.column_stack([positions, *values]).astype("<f4")


def _label(box: Box, level: State) -> str:
    """Return the box's line, or nothing if it is outside the image."""
    center, yaw = (box.center - level.position) @ level.rotation, box.yaw - yaw_of(level)
    corners = ((CORNERS * box.size) @ yaw_rotation(yaw).T + center) @ TO_CAMERA.T
    depth = corners[:, 2:]
    pixels = corners[:, :2] / depth.clip(MIN_DEPTH) * PROJECTION.diagonal()[:2] + PROJECTION[:2, 2]
    pixels = pixels.clip(0, [WIDTH - 1, HEIGHT - 1])
    low, high = pixels.min(axis=0), pixels.max(axis=0)
    if depth.max() <= MIN_DEPTH or (low == high).any():
        return ""
    bottom = TO_CAMERA @ (center - [0, 0, box.size[2] / 2])
    rotation = math.remainder(-yaw - math.pi / 2, math.tau)
    alpha = math.remainder(rotation - math.atan2(bottom[0], bottom[2]), math.tau)
    occluded = box.occlusion_level if box.occlusion_level >= 0 else UNKNOWN_OCCLUSION
    numbers = " ".join(f"{x:.4f}" for x in (alpha, *low, *high, *box.size[::-1], *bottom, rotation))
    return f"{NAMES.get(box.category, box.category)} 0 {occluded} {numbers} 1\n"


def _calibration() -> str:
    matrices = {f"P{camera}": PROJECTION for camera in range(4)} | {
        "R0_rect": np.eye(3),
        "Tr_velo_to_cam": np.column_stack([TO_CAMERA, np.zeros(3)]),
        "Tr_imu_to_velo": np.eye(3, 4),
    }
    return "".join(f"{key}: {' '.join(map(str, m.flat))}\n" for key, m in matrices.items())


def _pose(level: State) -> str:
    """Despite their names, View-of-Delft's matrices take points from the camera to the world."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = level.rotation @ TO_CAMERA.T, level.position
    keys = ("odomToCamera", "mapToCamera", "UTMToCamera")
    return "\n".join(json.dumps({key: matrix.ravel().tolist()}) for key in keys)

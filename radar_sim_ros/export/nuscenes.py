"""The nuScenes format: a scene for each sequence, and a sample for each frame."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from radar_sim_ros.errors import UserError
from radar_sim_ros.export.json_list import JsonList, Row
from radar_sim_ros.export.nuscenes_tables import (
    CATEGORIES,
    OTHER,
    LinkedRows,
    attribute_tokens,
    open_tables,
    token,
    visibility_token,
)
from radar_sim_ros.export.pcd import pcd_bytes
from radar_sim_ros.export.scans import Box, Scan, levelled, scan_of
from radar_sim_ros.export.source import SPLITS, Sequence, Stream
from radar_sim_ros.scene.motion import State, nanoseconds

PRODUCTS = ("points",)
VERSION = "v1.0-trainval"
ENTRIES = ("maps", "samples", "sweeps", VERSION)
FRONT = "RADAR_FRONT"
LIDAR = "LIDAR_TOP"
"""The devkit's evaluation and pictures take the ego pose from this channel, so it must exist."""
EMPTY_LIDAR = f"samples/{LIDAR}/empty.pcd.bin"
BLANK_MAP = "maps/blank.png"
SCENE_GAP = nanoseconds(10)
"""Scenes follow one another in time, because loaders sort all samples by their timestamps."""
TIME_TOLERANCE = nanoseconds(1e-3)
MIN_SPEED = 0.2
"""m/s, from which an object has the attribute `moving`."""


def write(sequences: Iterable[Sequence], folder: Path) -> None:
    for name in (*ENTRIES, f"samples/{LIDAR}"):
        (folder / name).mkdir()
    (folder / EMPTY_LIDAR).touch()
    Image.new("L", (1, 1)).save(folder / BLANK_MAP)
    # The devkit reserves `train` and `val` for the names of nuScenes' own scenes.
    splits: dict[str, list[str]] = {f"sim_{split}": [] for split in SPLITS}
    channels, logs, start = {LIDAR}, [], 0
    with open_tables(folder / VERSION) as tables:
        for sequence in sequences:
            scene = _Scene(sequence, folder, tables, start)
            start = scene.write() + SCENE_GAP
            splits[f"sim_{sequence.split}"].append(scene.name)
            channels.update(channel.name for channel in scene.channels)
            logs.append(token("log", scene.name))
        for name in sorted(channels):
            modality = "lidar" if name == LIDAR else "radar"
            tables["sensor"].append(
                {"token": token("sensor", name), "channel": name, "modality": modality}
            )
        tables["map"].append(
            {
                "token": token("map"),
                "log_tokens": logs,
                "category": "semantic_prior",
                "filename": BLANK_MAP,
            }
        )
    (folder / VERSION / "splits.json").write_text(json.dumps(splits, indent=1))


class _Channel:
    """One radar's scans, of which the next two are held to find the one nearest to a sample."""

    def __init__(self, stream: Stream) -> None:
        self.name = "RADAR_" + re.sub(r"\W", "_", stream.name, flags=re.ASCII).upper()
        rates = (radar.sensor.waveform.frame_rate for radar in stream.settings)
        self.period = nanoseconds(1 / min(rates))
        self._scans = (scan_of(frame, radar) for frame, radar in stream.frames)
        self.first = next(self._scans)
        self.next: Scan | None = self.first
        self._second = next(self._scans, None)

    def pop(self) -> Scan:
        assert self.next
        scan, self.next, self._second = self.next, self._second, next(self._scans, None)
        return scan

    def until(self, time: int, reach: int) -> Iterator[tuple[Scan, bool]]:
        """Yield the sweeps before `time`, and then the key frame if one is within `reach`."""
        while self.next and self.next.time <= time + reach:
            lag = abs(self.next.time - time)
            nearer = self._second and abs(self._second.time - time) < lag - TIME_TOLERANCE
            key = lag <= reach and not nearer
            yield self.pop(), key
            if key:
                return


@dataclass(eq=False)
class _Instance:
    first: Box
    annotations: LinkedRows
    has_moved: bool = False


class _Scene:
    def __init__(
        self, sequence: Sequence, folder: Path, tables: dict[str, JsonList], earliest: int
    ) -> None:
        self.name, self._folder, self._tables = f"sim-{sequence.name}", folder, tables
        self.channels = sorted(map(_Channel, sequence.streams), key=lambda c: c.name != FRONT)
        names = [channel.name for channel in self.channels]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise UserError(f"two radars would both be {repeated[0]}; choose one with --radar")
        self._shift = max(earliest - min(c.first.time for c in self.channels), 0) // 1000 * 1000
        self._end = earliest
        self._samples = LinkedRows(tables["sample"], "sample", self.name)
        self._data = {
            name: LinkedRows(tables["sample_data"], "sample_data", self.name, name)
            for name in (*names, LIDAR)
        }
        self._instances: dict[tuple[int, str], _Instance] = {}
        self._mounts = self._find_mounts()

    def _find_mounts(self) -> dict[str, State]:
        """Recordings hold no vehicle's pose, so the ego frame is fixed to the first radar."""
        reference = self.channels[0].first
        tilt = reference.pose.inverse() @ levelled(reference.pose)
        mounts = {LIDAR: State()}
        for channel in self.channels:
            ego = reference.pose.advanced((channel.first.time - reference.time) / 1e9) @ tilt
            mounts[channel.name] = ego.inverse() @ channel.first.pose
        return mounts

    def write(self) -> int:
        """Write all the scene's rows and clouds, and return the time of its end."""
        # With the slowest radar's frames as the samples, every radar has a key frame for each.
        slowest = max(self.channels, key=lambda channel: channel.period)
        others = [channel for channel in self.channels if channel is not slowest]
        while slowest.next:
            scan = slowest.pop()
            self._samples.append(
                {"timestamp": self._timestamp(scan), "scene_token": token("scene", self.name)}
            )
            self._add_data(LIDAR, scan, self._ego(slowest, scan), EMPTY_LIDAR, key=True)
            self._add_scan(slowest, scan, key=True)
            keys = [scan]
            for channel in others:
                for other, key in channel.until(scan.time, slowest.period // 2 + TIME_TOLERANCE):
                    self._add_scan(channel, other, key)
                    keys += [other] * key
            for box in _merged_boxes(keys):
                self._annotate(box)
        for channel in others:
            while channel.next:
                self._add_scan(channel, channel.pop(), key=False)
        self._close()
        return self._end

    @property
    def _sample(self) -> str:
        return self._samples.token(self._samples.length - 1)

    def _timestamp(self, scan: Scan) -> int:
        return (scan.time + self._shift) // 1000

    def _ego(self, channel: _Channel, scan: Scan) -> State:
        return scan.pose @ self._mounts[channel.name].inverse()

    def _add_scan(self, channel: _Channel, scan: Scan, key: bool) -> None:
        stem = f"{self.name}__{channel.name}__{self._timestamp(scan)}"
        name = f"{'samples' if key else 'sweeps'}/{channel.name}/{stem}.pcd"
        (self._folder / name).parent.mkdir(exist_ok=True)
        (self._folder / name).write_bytes(pcd_bytes(scan))
        self._add_data(channel.name, scan, self._ego(channel, scan), name, key)
        self._end = max(self._end, scan.time + self._shift)

    def _add_data(self, channel: str, scan: Scan, ego: State, name: str, key: bool) -> None:
        rows, timestamp = self._data[channel], self._timestamp(scan)
        pose = rows.token(rows.length)  # As in nuScenes, it shares the token of its sample_data.
        self._tables["ego_pose"].append({"token": pose, "timestamp": timestamp, **_pose(ego)})
        rows.append(
            {
                "sample_token": self._sample,
                "ego_pose_token": pose,
                "calibrated_sensor_token": token("calibrated_sensor", self.name, channel),
                "timestamp": timestamp,
                "fileformat": "pcd",
                "is_key_frame": key,
                "height": 0,
                "width": 0,
                "filename": name,
            }
        )

    def _annotate(self, box: Box) -> None:
        """An instance starts when a radar first sees it, and goes on while it is hidden."""
        key = box.id, box.category
        if key not in self._instances:
            if not box.seen:
                return
            rows = LinkedRows(self._tables["sample_annotation"], "annotation", self.name, key)
            self._instances[key] = _Instance(box, rows)
        instance, moving = self._instances[key], math.hypot(*box.velocity) >= MIN_SPEED
        instance.has_moved |= moving
        instance.annotations.append(
            {
                "sample_token": self._sample,
                "instance_token": token("instance", self.name, key),
                "visibility_token": visibility_token(box.occlusion),
                "attribute_tokens": attribute_tokens(box, moving, instance.has_moved),
                "translation": box.center.round(4).tolist(),
                "size": box.size[[1, 0, 2]].round(4).tolist(),
                "rotation": [math.cos(box.yaw / 2), 0.0, 0.0, math.sin(box.yaw / 2)],
                "velocity": box.velocity.round(4).tolist(),
                "num_lidar_pts": 0,
                "num_radar_pts": box.point_count,
            }
        )

    def _close(self) -> None:
        tables, samples = self._tables, self._samples
        for rows in (samples, *self._data.values()):
            rows.close()
        for key, instance in self._instances.items():
            box, rows = instance.first, instance.annotations
            rows.close()
            tables["instance"].append(
                {
                    "token": token("instance", self.name, key),
                    "category_token": token("category", CATEGORIES.get(box.category, OTHER)),
                    "nbr_annotations": rows.length,
                    "first_annotation_token": rows.token(0),
                    "last_annotation_token": rows.token(rows.length - 1),
                    "object_id": box.id,
                    "object_name": box.name,
                    "object_class": box.category,
                }
            )
        for name, mount in self._mounts.items():
            tables["calibrated_sensor"].append(
                {
                    "token": token("calibrated_sensor", self.name, name),
                    "sensor_token": token("sensor", name),
                    **_pose(mount),
                    "camera_intrinsic": [],
                }
            )
        tables["log"].append(
            {
                "token": token("log", self.name),
                "logfile": self.name,
                "vehicle": "radar_sim_ros",
                "date_captured": "1970-01-01",
                "location": "simulation",
            }
        )
        tables["scene"].append(
            {
                "token": token("scene", self.name),
                "log_token": token("log", self.name),
                "nbr_samples": samples.length,
                "first_sample_token": samples.token(0),
                "last_sample_token": samples.token(samples.length - 1),
                "name": self.name,
                "description": f"Timestamps are simulation time plus {self._shift // 1000} us.",
            }
        )


def _merged_boxes(scans: list[Scan]) -> Iterable[Box]:
    """Return each object that any of the scans labels, at the time of the first."""
    boxes: dict[int, Box] = {}
    for scan in scans:
        for box in scan.boxes:
            if known := boxes.get(box.id):
                boxes[box.id] = replace(
                    known,
                    point_count=known.point_count + box.point_count,
                    seen=known.seen or box.seen,
                    occlusion=float(np.fmin(known.occlusion, box.occlusion)),
                )
            else:
                step = box.velocity * (scans[0].time - scan.time) / 1e9
                boxes[box.id] = replace(box, center=box.center + step)
    return boxes.values()


def _pose(state: State) -> Row:
    x, y, z, w = Rotation.from_matrix(state.rotation).as_quat().tolist()
    return {"translation": state.position.tolist(), "rotation": [w, x, y, z]}

"""Tracking stored clouds."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from radar_sim_ros.base.atomic_files import atomic_file
from radar_sim_ros.base.text import pluralise
from radar_sim_ros.clouds.cloud import CloudOptions
from radar_sim_ros.clouds.motion import aliasing_limit
from radar_sim_ros.clouds.reading import container_of, read_clouds, recorded_frames
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.scene.motion import nanoseconds
from radar_sim_ros.tracking.scoring import Score
from radar_sim_ros.tracking.settings import TrackerSettings
from radar_sim_ros.tracking.tracker import MAX_GAP, Tracker, Tracks

HEADER = (
    "stamp_ns,id,moving,vehicle,point_count,x,y,z,vx,vy,ground_vx,ground_vy,length,width,heading,"
    "x_std,y_std,vx_std,vy_std\n"
)

Tracked = Iterator[tuple[Tracks, Frame | None]]


def track_to_csv(
    path: Path, options: CloudOptions, settings: TrackerSettings, rate: float | None, output: Path
) -> str:
    """Write a row for each track in each frame, and return a summary."""
    if rate is not None and not 1 / MAX_GAP <= rate < math.inf:
        raise UserError(f"--rate: must be at least {1 / MAX_GAP:g} Hz, got {rate:g}")
    own = container_of(path) == "recording" and not (options.topic or options.columns or rate)
    results = _simulated(path, options, settings) if own else _other(path, options, settings, rate)
    score, frames, ids, moving = Score(), 0, set(), set()
    with atomic_file(output) as file:
        file.write(HEADER.encode())
        for tracks, frame in results:
            file.writelines(_row(tracks.stamp, track).encode() for track in tracks.objects)
            frames += 1
            ids.update(tracks.objects["id"].tolist())
            moving.update(tracks.objects["id"][tracks.objects["moving"]].tolist())
            if frame and frame.labels is not None:
                score.add(frame, tracks)
    counts = (
        f"{pluralise(len(ids), 'track')} ({len(moving)} moving) in {pluralise(frames, 'frame')}"
    )
    return f"{score}\n" * bool(score.gospa) + f"Wrote {counts} to {output}"


def _row(stamp: int, track: np.void) -> str:
    whole = stamp, *(int(track[name]) for name in ("id", "moving", "vehicle", "point_count"))
    fields = (
        track[name] for name in ("position", "velocity", "ground_velocity", "size", "heading")
    )
    values = np.hstack([*fields, np.sqrt(track["covariance"].diagonal())])
    return ",".join([*map(str, whole), *(f"{value:.3f}" for value in values)]) + "\n"


def _simulated(path: Path, options: CloudOptions, settings: TrackerSettings) -> Tracked:
    tracker = Tracker(settings)
    for frame, radar in recorded_frames(path, options.radar, "points", ["labels"]):
        assert frame.points is not None
        tracker.settings = _aliasing_at(settings, radar.sensor.max_velocity)
        yield tracker.update(frame.stamp, frame.points), frame


def _other(
    path: Path, options: CloudOptions, settings: TrackerSettings, rate: float | None
) -> Tracked:
    clouds = read_clouds(path, options)
    if not np.isfinite(clouds.points["velocity"]).any():
        raise UserError(f"{path}: has no range rates; name them, as in --columns velocity=speed")
    stamps = [nanoseconds(c.number / rate) if rate else c.stamp or 0 for c in clouds.frames]
    steps = np.diff(stamps) / 1e9
    if len(steps) and not 0 < np.median(steps) <= MAX_GAP:
        raise UserError(
            f"{path}: its frames' numbers are too far apart for this --rate; number them 0, 1, 2"
            if rate
            else f"{path}: has no stamps that advance; give its frame rate with --rate"
        )
    limit = settings.max_velocity or aliasing_limit([cloud.points for cloud in clouds.frames])
    tracker = Tracker(_aliasing_at(settings, limit))
    for stamp, cloud in zip(stamps, clouds.frames, strict=True):
        yield tracker.update(stamp, cloud.points), None


def _aliasing_at(settings: TrackerSettings, limit: float | None) -> TrackerSettings:
    return settings.model_copy(update={"max_velocity": settings.max_velocity or limit})

"""A cloud for a costmap: the points that are likely to be obstacles, where they stand."""

import numpy as np
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Bools, Floats, Records
from radar_sim_ros.tracking.scan import levels_of
from radar_sim_ros.tracking.settings import ObstacleSettings

OBSTACLE = np.dtype(
    [*((name, "<f4") for name in ("x", "y", "z", "intensity", "velocity")), ("still", "<u4")]
)
NEIGHBOURS, WEAK_REACH, WEAK_DB = 16, 1.0, 10.0
"""A point is a stronger one's scatter if it is within this many metres, and this much weaker."""
RAY_SPACING = 0.025
"""Metres between the ends of two clearing rays: half a cell of Nav2's usual grid."""


def obstacles(points: Records, still: Bools, settings: ObstacleSettings | None = None) -> Records:
    """Return `OBSTACLE`s at the radar's own height, from points with x, y, z and velocity.

    `still` is that of the same cloud's `Tracks`. The result is level with the radar, because its
    elevations are too rough for a costmap's own limits.
    """
    settings = settings or ObstacleSettings()
    placed = np.isfinite([points[name] for name in "xyz"]).all(axis=0)
    points, still = points[placed], still[placed]
    x, y, z, rate = (points[name].astype(float) for name in ("x", "y", "z", "velocity"))
    flat, level = np.hypot(x, y), levels_of(points)
    slack = flat * np.tan(np.radians(settings.elevation_error_deg))
    kept = (z > settings.heights[0] - slack) & (z < settings.heights[1] + slack)
    # Only a point that is kept may remove another.
    kept[kept] = still[kept] | ~_weak(np.column_stack([x, y])[kept], level[kept])
    still = still & kept
    kept |= np.hypot(flat, z) < settings.near_range
    found = np.zeros(kept.sum(), OBSTACLE)
    for name, values in (
        ("x", x),
        ("y", y),
        ("intensity", level),
        ("velocity", rate),
        ("still", still),
    ):
        found[name] = values[kept]
    return found


def _weak(places: Floats, level: Floats) -> Bools:
    _, nearest = KDTree(places).query(places, NEIGHBOURS, distance_upper_bound=WEAK_REACH)
    return np.asarray(np.append(level, -np.inf)[nearest].max(axis=1) > level + WEAK_DB)


def view_rim(settings: ObstacleSettings) -> Records:
    """Points round the far edge of the radar's view. Rays to them clear it in a costmap."""
    half = np.radians(settings.view_deg) / 2
    azimuths = np.linspace(-half, half, int(2 * half * settings.view_range / RAY_SPACING) + 2)
    rim = np.zeros(len(azimuths), [(name, "<f4") for name in "xyz"])
    rim["x"], rim["y"] = settings.view_range * np.array([np.cos(azimuths), np.sin(azimuths)])
    return rim

"""A cloud for a costmap: the points that are likely to be obstacles, where they stand."""

import numpy as np
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Bools, Floats, Records
from radar_sim_ros.tracking.scan import levels_of
from radar_sim_ros.tracking.settings import ObstacleSettings

OBSTACLE = np.dtype(
    [*((name, "<f4") for name in ("x", "y", "z", "intensity", "velocity")), ("still", "<u4")]
)
CELL_RANGE, CELL_RATE, CELL_DB = 0.1, 0.1, 6.0
"""A point is a stronger one's second direction if it is this near it, and this much weaker."""
SHADOW_BINS, SHADOW_DEG, SHADOW_DEPTH, SHADOW_DB = 360, 4, 0.3, 6.0
"""A point is hidden by one this near in azimuth, this much nearer, and this much stronger."""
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
    second = _second_direction(np.hypot(flat, z)[kept], np.nan_to_num(rate[kept]), level[kept])
    kept[kept] = ~second | still[kept]  # An aisle has real things at one range on both sides.
    kept[kept] = ~_hidden(flat[kept], np.arctan2(y, x)[kept], level[kept])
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


def _second_direction(distance: Floats, rate: Floats, level: Floats) -> Bools:
    cells = np.column_stack([distance / CELL_RANGE, rate / CELL_RATE])
    _, nearest = KDTree(cells).query(cells, 8, distance_upper_bound=1.0)
    return np.asarray(np.append(level, -np.inf)[nearest].max(axis=1) > level + CELL_DB)


def _hidden(flat: Floats, azimuth: Floats, level: Floats) -> Bools:
    bins = np.rint(azimuth / (2 * np.pi) * SHADOW_BINS).astype(int)
    hidden = np.zeros(len(flat), bool)
    order = np.argsort(flat)
    for number in np.unique(bins):
        apart = (bins[order] - number + SHADOW_BINS // 2) % SHADOW_BINS - SHADOW_BINS // 2
        around, own = order[abs(apart) <= SHADOW_DEG], order[apart == 0]
        strongest = np.maximum.accumulate(np.append(-np.inf, level[around]))
        nearer = np.searchsorted(flat[around], flat[own] - SHADOW_DEPTH)
        hidden[own] = strongest[nearer] > level[own] + SHADOW_DB
    return hidden


def view_rim(settings: ObstacleSettings) -> Records:
    """Points round the far edge of the radar's view. Rays to them clear it in a costmap."""
    half = np.radians(settings.view_deg) / 2
    azimuths = np.linspace(-half, half, int(2 * half * settings.view_range / RAY_SPACING) + 2)
    rim = np.zeros(len(azimuths), [(name, "<f4") for name in "xyz"])
    rim["x"], rim["y"] = settings.view_range * np.array([np.cos(azimuths), np.sin(azimuths)])
    return rim

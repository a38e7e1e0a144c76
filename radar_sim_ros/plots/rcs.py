"""Pictures of an object's radar cross-section."""

import math
from pathlib import Path
from typing import cast

import numpy as np
from matplotlib.projections.polar import PolarAxes

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.plots import colours
from radar_sim_ros.plots.sheet import page

SPAN_DB = 60
"""Levels further below the peak are drawn at the bottom of the scale."""


def save_rcs_over_aspect(path: Path, title: str, aspect_deg: Floats, dbsm: Floats) -> None:
    """Draw a polar plot as seen from above, with the object's x axis pointing up the page."""
    low, high = _scale(dbsm)
    with page(path, 700, 720) as figure:
        axes = cast(PolarAxes, figure.add_axes((0.08, 0.05, 0.84, 0.84), projection="polar"))
        closed = np.arange(len(dbsm) + 1) % len(dbsm)
        axes.plot(np.radians(aspect_deg[closed]), dbsm[closed].clip(low), color=colours.BEAM)
        axes.set_theta_zero_location("N")
        axes.set_ylim(low, high)
        axes.yaxis.set_major_formatter("{x:g} dBsm")
        axes.grid(color=colours.RULE)
        figure.suptitle(title, size=11, wrap=True)


def save_rcs_over_range(path: Path, title: str, distance: Floats, dbsm: Floats) -> None:
    low, high = _scale(dbsm)
    with page(path, 760, 430) as figure:
        axes = figure.add_subplot()
        axes.plot(distance, dbsm.clip(low), ".-", color=colours.BEAM)
        axes.set(xlabel="range (m)", ylabel="RCS (dBsm)", ylim=(low, high))
        axes.grid(color=colours.RULE)
        figure.suptitle(title, size=11, wrap=True)


def _scale(dbsm: Floats) -> tuple[int, int]:
    """Return the ends of the scale, as multiples of 10 dB."""
    high = 10 * math.ceil(dbsm.max() / 10 + 0.1)
    return max(10 * math.floor(dbsm.min() / 10 - 0.5), high - SPAN_DB), high

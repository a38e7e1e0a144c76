"""Pictures that compare sets of clouds or maps: sample frames, above their distributions."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.clouds.cloud import Cloud, Clouds
from radar_sim_ros.clouds.statistics import Distributions, Measure, level_floor
from radar_sim_ros.plots import colours
from radar_sim_ros.plots.panels import edges
from radar_sim_ros.plots.sheet import add_axes, page
from radar_sim_ros.processing.maps import PowerMap

COLUMNS = 4
WIDTH, FRAME_HEIGHT, PLOT_HEIGHT, HEADING = 380, 310, 210, 40
SPAN_DB = 30.0
SHOWN_CLASSES = 2
HISTOGRAM_BINS = 40
SET_COLOURS = {"measured": colours.TRAJECTORY, "before": colours.RADARS[1]}

Draw = Callable[[Axes], None]


def set_colour(name: str) -> str:
    return SET_COLOURS.get(name, colours.BEAM)


def spread(count: int) -> list[int]:
    """The positions of the frames that are shown."""
    return sorted({count * number // COLUMNS for number in range(COLUMNS)})


def cloud_panels(clouds: Clouds, reach: float) -> list[Draw]:
    floor = level_floor(clouds.points["level"])
    return [
        partial(_draw_cloud, clouds.frames[n], floor, reach) for n in spread(len(clouds.frames))
    ]


def map_panels(maps: Sequence[PowerMap]) -> list[Draw]:
    return [partial(_draw_map, maps[n]) for n in spread(len(maps))]


def save_distributions(
    path: Path, title: str, frames: Mapping[str, Sequence[Draw]], sets: Mapping[str, Distributions]
) -> None:
    """Draw a row of `frames` for each set, and then each measure that all `sets` have."""
    first, *others = sets.values()
    shared = [measure for measure in first if all(measure in other for other in others)]
    objects = Counter[str]()
    for measure in shared:
        objects.update({measure.category: len(first[measure])} if measure.category else {})
    classes = [None, *dict(objects.most_common(SHOWN_CLASSES))]
    groups: dict[str, list[Measure]] = {}
    for measure in (m for category in classes for m in shared if m.category == category):
        groups.setdefault(measure.title, []).append(measure)
    below = math.ceil(len(groups) / COLUMNS) * PLOT_HEIGHT
    height = HEADING + len(frames) * FRAME_HEIGHT + below
    with page(path, COLUMNS * WIDTH, height) as figure:
        top = 1 - 24 / height
        figure.text(0.035, top, title, size=11)
        for number, name in enumerate(reversed(list(sets))):
            figure.text(0.98 - 0.06 * number, top, name, size=11, ha="right", c=set_colour(name))
        for row, (name, panels) in enumerate(frames.items(), start=1):
            for column, draw in enumerate(panels):
                corner = column * WIDTH + 55, height - HEADING - row * FRAME_HEIGHT + 42
                axes = add_axes(figure, *corner, WIDTH - 70, FRAME_HEIGHT - 66)
                draw(axes)
                axes.invert_xaxis()
                axes.set(xlabel="y (m)", ylabel="x (m)", aspect="equal")
                axes.set_title(name, loc="left", color=set_colour(name))
        for number, (name, measures) in enumerate(groups.items()):
            row, column = divmod(number, COLUMNS)
            corner = column * WIDTH + 55, below - (row + 1) * PLOT_HEIGHT + 42
            axes = add_axes(figure, *corner, WIDTH - 70, PLOT_HEIGHT - 70)
            axes.set_title(name, loc="left")
            if banded := sorted((m for m in measures if m.band), key=lambda m: m.band or ()):
                _draw_bands(axes, banded, sets)
            else:
                _draw_histograms(axes, {name: own[measures[0]] for name, own in sets.items()})


def _draw_cloud(cloud: Cloud, floor: float, reach: float, axes: Axes) -> None:
    points = cloud.points[np.argsort(cloud.points["level"])]
    level = np.nan_to_num(points["level"] - floor, nan=SPAN_DB / 2)
    size = np.clip(2000 / max(len(points), 1), 2, 12)
    shades: dict[str, Any] = {"cmap": colours.POWER, "vmin": -SPAN_DB / 2, "vmax": SPAN_DB}
    axes.scatter(points["y"], points["x"], size, level, linewidths=0, **shades)
    for box in () if cloud.boxes is None else cloud.boxes:
        corners = box["length"] * np.array([1, 1, -1, -1]) + box["width"] * np.array(
            [1j, -1j, -1j, 1j]
        )
        corners = corners / 2 * np.exp(1j * box["heading"]) + box["x"] + 1j * box["y"]
        outline = np.column_stack([corners.imag, corners.real])
        axes.add_patch(Polygon(outline, fill=False, edgecolor=colours.TRUTH, linewidth=0.6))
    axes.set(xlim=(-0.635 * reach, 0.635 * reach), ylim=(0, reach))


def _draw_map(power: PowerMap, axes: Axes) -> None:
    ranges, azimuths = edges(power.range).clip(0)[:, None], edges(power.columns)
    level = power.power_db - np.median(power.power_db)
    places = ranges * np.sin(azimuths), ranges * np.cos(azimuths)
    axes.pcolormesh(*places, level, cmap=colours.POWER, vmin=0, vmax=1.5 * SPAN_DB, rasterized=True)


def _draw_bands(axes: Axes, measures: list[Measure], sets: Mapping[str, Distributions]) -> None:
    """Draw each band's median, quartiles and outer deciles."""
    for number, (name, own) in enumerate(sets.items()):
        marks = np.array([np.percentile(own[m], [10, 25, 50, 75, 90]) for m in measures]).T
        places, colour = (
            np.arange(len(measures)) + 0.18 * (number - (len(sets) - 1) / 2),
            set_colour(name),
        )
        axes.vlines(places, marks[0], marks[4], colour, linewidth=0.8)
        axes.vlines(places, marks[1], marks[3], colour, linewidth=4, alpha=0.6)
        axes.plot(places, marks[2], "o", color=colour, markersize=4)
    axes.set_xticks(range(len(measures)), [measure.where for measure in measures])
    axes.set_xlim(-0.5, len(measures) - 0.5)


def _draw_histograms(axes: Axes, samples: Mapping[str, Floats]) -> None:
    ends = np.array([np.percentile(values, [0.5, 99.5]) for values in samples.values()])
    bins = np.histogram_bin_edges(ends, HISTOGRAM_BINS)
    for name, values in samples.items():
        axes.stairs(100 * np.histogram(values, bins)[0] / len(values), bins, color=set_colour(name))
    axes.set_ylabel("%")

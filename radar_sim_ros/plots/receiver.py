"""The picture of a front end's calibration: measured, before and after."""

from collections.abc import Mapping
from pathlib import Path

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.plots.distributions import set_colour
from radar_sim_ros.plots.sheet import CELL, HEADING, add_axes, page

Curves = Mapping[str, tuple[Floats, Floats]]
"""For each set of cubes, its x and y values."""


def save_curves(path: Path, title: str, panels: Mapping[tuple[str, str], Curves]) -> None:
    """Draw panels two abreast. Their keys are the title and the label of the x axis."""
    (width, height), rows = CELL, (len(panels) + 1) // 2
    with page(path, 2 * width, rows * height + HEADING) as figure:
        figure.text(60 / figure.bbox.width, 1 - 22 / figure.bbox.height, title, size=11)
        for number, ((heading, label), curves) in enumerate(panels.items()):
            row, column = divmod(number, 2)
            corner = column * width + 60, (rows - 1 - row) * height + 46
            axes = add_axes(figure, *corner, width - 90, height - 80)
            for name, (x, y) in curves.items():
                thick = 2.5 if name == "measured" else 1.0
                axes.plot(x, y, color=set_colour(name), linewidth=thick, label=name)
            axes.set_xlabel(label)
            axes.set_title(heading, loc="left")
            axes.legend(frameon=False)

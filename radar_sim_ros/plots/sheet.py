"""Still pictures of a radar's products, side by side."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.atomic_files import atomic_file
from radar_sim_ros.base.text import pluralise
from radar_sim_ros.frame import Frame
from radar_sim_ros.plots import colours
from radar_sim_ros.plots.panels import CloudPanel, edges, show_range_doppler
from radar_sim_ros.plots.spectrogram import Spectrogram
from radar_sim_ros.processing.maps import PowerMap
from radar_sim_ros.sensor import Sensor

Panel = Callable[[Axes, Axes], None]
"""Draws on the first axes, with its colour scale on the second."""

DPI = 100
CELL = (760, 430)
"""Pixels for a panel, with its labels and colour scale."""
HEADING = 30
SPAN_DB = 70.0
POWER_LABEL = "power (dB)"


@contextmanager
def page(path: Path, width: int, height: int) -> Iterator[Figure]:
    """A figure of that many pixels, saved as the type that `path` names once it is drawn."""
    # Names come from the user, and a dollar sign in one is not mathematics.
    with matplotlib.rc_context(colours.STYLE | {"text.parse_math": False}):
        figure = Figure((width / DPI, height / DPI), DPI, facecolor=colours.PAGE)
        yield figure
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())


def add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Add axes at a position given in pixels."""
    across, up = figure.bbox.size
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def save_sheet(path: Path, title: str, panels: Sequence[Panel]) -> None:
    columns = min(len(panels), 2)
    rows = math.ceil(len(panels) / columns)
    width, height = CELL if columns > 1 else (1.5 * CELL[0], 1.5 * CELL[1])
    with page(path, round(columns * width), round(rows * height + HEADING)) as figure:
        figure.text(60 / figure.bbox.width, 1 - 22 / figure.bbox.height, title, size=11)
        for number, panel in enumerate(panels):
            row, column = divmod(number, columns)
            left, bottom = column * width + 60, (rows - 1 - row) * height + 46
            panel(
                add_axes(figure, left, bottom, width - 150, height - 80),
                add_axes(figure, left + width - 140, bottom, 10, height - 80),
            )


def draw_range_doppler(power: PowerMap, axes: Axes, scale: Axes) -> None:
    show_range_doppler(axes, scale, power, _levels(power.power_db), POWER_LABEL)


def draw_range_azimuth(power: PowerMap, axes: Axes, scale: Axes) -> None:
    """Draw the map from above, like the point cloud."""
    ranges = edges(power.range).clip(0)[:, None]
    azimuths = edges(power.columns)
    mesh = axes.pcolormesh(
        ranges * np.sin(azimuths),
        ranges * np.cos(azimuths),
        power.power_db,
        cmap=colours.POWER,
        norm=_levels(power.power_db),
        rasterized=True,
    )
    axes.invert_xaxis()
    axes.set_aspect("equal", "datalim")
    axes.set(xlabel="y (m)", ylabel="x (m)")
    axes.set_title("Range-azimuth map", loc="left")
    axes.figure.colorbar(mesh, scale, label=POWER_LABEL)


def draw_cloud(frame: Frame, sensor: Sensor, reach: float, axes: Axes, scale: Axes) -> None:
    assert frame.points is not None
    title = pluralise(len(frame.points), "detection")
    if frame.labels is not None:
        title += " and true boxes"
    # A point at the side of a wide beam needs more room than one straight ahead.
    widest = np.abs(frame.points["y"]).max(initial=0) * 2 * axes.bbox.height / axes.bbox.width
    panel = CloudPanel(axes, scale, sensor, title, max(reach, float(widest)))
    for artist in panel.update(frame):
        artist.set_animated(False)


def draw_spectrogram(
    spectrogram: Spectrogram, title: str, mark: float | None, axes: Axes, scale: Axes
) -> None:
    """`mark` is the time of the frame in the other panels."""
    image, (start, end) = spectrogram.on_even_grid()
    low, *_, high = edges(spectrogram.range_rate)
    shown = axes.imshow(
        image.T,
        cmap=colours.POWER,
        norm=_levels(spectrogram.power_db),
        extent=(start, end, low, high),
        origin="lower",
        aspect="auto",
    )
    if mark is not None and start <= mark <= end:
        axes.plot(mark, high, "v", color=colours.BEAM, clip_on=False, scaley=False)
    axes.set(xlabel="time (s)", ylabel="range rate (m/s)")
    axes.set_title(title, loc="left")
    axes.figure.colorbar(shown, scale, label=POWER_LABEL)


def _levels(power_db: Floats) -> Normalize:
    """Scale the colours from the median (the noise) to the peak, over at most `SPAN_DB`."""
    peak = float(power_db.max())
    low = max(float(np.median(power_db)), peak - SPAN_DB)
    # Noise alone stays dark.
    return Normalize(low, max(peak, low + 20))

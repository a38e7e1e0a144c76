"""Pictures of a measured frame: beside its cloud, or beside a simulated one."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from radar_sim_ros.frame import Frame
from radar_sim_ros.plots.panels import show_range_doppler
from radar_sim_ros.plots.sheet import draw_cloud, draw_range_doppler, save_sheet
from radar_sim_ros.processing.fidelity import SPAN_DB, Score
from radar_sim_ros.processing.maps import PowerMap
from radar_sim_ros.sensor import Sensor


def save_first_frame(path: Path, frame: Frame, sensor: Sensor) -> None:
    assert frame.range_doppler
    panels = [
        partial(draw_range_doppler, frame.range_doppler),
        partial(draw_cloud, frame, sensor, frame.range_doppler.range[-1]),
    ]
    save_sheet(path, f"Frame {frame.index}", panels)


def save_comparison(path: Path, measured: PowerMap, simulated: PowerMap, score: Score) -> None:
    title = f"PSNR {score.psnr_db:.1f} dB; RMSE on moving targets {score.moving_rmse:.3f}"
    panels = [partial(_draw, "Measured", measured), partial(_draw, "Simulated", simulated)]
    save_sheet(path, title, panels)


def _draw(name: str, power: PowerMap, axes: Axes, scale: Axes) -> None:
    relative = replace(power, power_db=power.power_db - power.power_db.max())
    show_range_doppler(axes, scale, relative, Normalize(-SPAN_DB, 0), "dB over its own peak")
    axes.set_title(name, loc="left")

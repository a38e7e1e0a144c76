"""The three panels of the animation. Each sets up its axes once and then updates a few artists."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import Normalize, to_rgba
from matplotlib.image import AxesImage
from matplotlib.patches import Arc

from radar_sim_ros.base.arrays import Floats, Records
from radar_sim_ros.frame import Frame
from radar_sim_ros.plots import colours
from radar_sim_ros.processing.cloud import aliased
from radar_sim_ros.processing.maps import PowerMap, range_axis, range_rate_axis
from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.scene.motion import State
from radar_sim_ros.sensor import Sensor

if TYPE_CHECKING:  # It loads the ray tracer.
    from radar_sim_ros.plots.render import Camera

SHOWN_DB = (4.0, 50.0)
"""The range-Doppler map's colour scale, over the noise."""
STILL = 0.4
"""m/s. A detection this close to the range rate of static objects is drawn grey."""


class ScenePanel:
    """Detections over the rendered view."""

    def __init__(self, axes: Axes, sensor: Sensor) -> None:
        axes.set_axis_off()
        self._axes = axes
        self._dots = _dots(axes, sensor)
        self._clock = axes.text(
            0.98, 0.025, "", transform=axes.transAxes, ha="right", family="monospace", animated=True
        )

    def update(self, frame: Frame, camera: "Camera") -> list[Artist]:
        self._axes.set(xlim=(0, camera.width), ylim=(camera.height, 0))
        self._clock.set_text(f"t = {frame.stamp / 1e9:.1f} s")
        if frame.points is not None:
            places = camera.project(frame.pose.to_parent(_positions(frame.points)))
            _place(self._dots, places, frame.points, frame.pose)
        return [self._dots, self._clock]


class RangeDopplerPanel:
    """Shows maps on a fixed scale above the noise level of the first map."""

    def __init__(self, axes: Axes, scale: Axes, sensor: Sensor) -> None:
        ranges, rates = range_axis(sensor), range_rate_axis(sensor)
        blank = PowerMap(np.zeros((len(ranges), len(rates))), ranges, rates)
        self._image = show_range_doppler(
            axes, scale, blank, Normalize(*SHOWN_DB), "over the noise (dB)"
        )
        self._image.set_animated(True)
        self._noise_db: float | None = None

    def update(self, frame: Frame) -> list[Artist]:
        if frame.range_doppler is not None:
            if self._noise_db is None:
                self._noise_db = float(np.median(frame.range_doppler.power_db))
            self._image.set_data(frame.range_doppler.power_db - self._noise_db)
        return [self._image]


class CloudPanel:
    """The radar's frame from above, with the boresight up."""

    def __init__(
        self,
        axes: Axes,
        scale: Axes,
        sensor: Sensor,
        title: str = "Point cloud and true boxes",
        reach: float | None = None,
    ) -> None:
        reach = reach or sensor.waveform.max_range
        half_width = 0.515 * reach * axes.bbox.width / axes.bbox.height
        axes.set(xlim=(half_width, -half_width), ylim=(-0.03 * reach, reach))
        for radius in axes.get_yticks():
            if radius > 0:
                axes.add_patch(Arc((0, 0), 2 * radius, 2 * radius, color=colours.RULE))
        axes.plot(0, 0, "^", color=colours.BEAM, markersize=7)
        axes.set(xlabel="y (m)", ylabel="x (m)")
        axes.set_title(title, loc="left")
        self._boxes = PolyCollection([], facecolors="none", linewidths=0.8, animated=True)
        axes.add_collection(self._boxes, autolim=False)
        self._dots = _dots(axes, sensor)
        axes.figure.colorbar(self._dots, scale, label="range rate (m/s); grey if still")

    def update(self, frame: Frame) -> list[Artist]:
        if frame.labels is not None:
            standing = frame.labels[frame.labels["size"][:, 2] > 0]
            scenery = standing["class_id"] == CLASSES.index("scenery")
            self._boxes.set_verts(list(footprints(standing)[..., ::-1]))
            self._boxes.set_edgecolor(np.where(scenery, colours.SCENERY, colours.TRUTH).tolist())
        if frame.points is not None:
            _place(self._dots, _positions(frame.points)[:, [1, 0]], frame.points, frame.pose)
        return [self._boxes, self._dots]


def show_range_doppler(
    axes: Axes, scale: Axes, power: PowerMap, levels: Normalize, label: str
) -> AxesImage:
    rates, ranges = edges(power.columns), edges(power.range)
    image = axes.imshow(
        power.power_db,
        cmap=colours.POWER,
        norm=levels,
        extent=(rates[0], rates[-1], ranges[0], ranges[-1]),
        origin="lower",
        aspect="auto",
        # With more cells than pixels, nearest sampling could miss a target altogether.
        interpolation="nearest" if np.all(power.power_db.T.shape <= axes.bbox.size) else "auto",
    )
    axes.set(xlabel="range rate (m/s)", ylabel="range (m)")
    axes.set_title("Range-Doppler map", loc="left")
    axes.figure.colorbar(image, scale, label=label)
    return image


def edges(centres: Floats) -> Floats:
    """(cells + 1,) the bounds of evenly spaced cells."""
    step = np.ptp(centres) / (len(centres) - 1) if len(centres) > 1 else 1.0
    return np.linspace(centres[0] - step / 2, centres[-1] + step / 2, len(centres) + 1)


def footprints(labels: Records) -> Floats:
    """(labels, 4, 2): x and y of the corners of each box."""
    length, width, _ = labels["size"].T[..., None]
    x, y, _ = labels["center"].T[..., None]
    corners = (length * np.array([1, 1, -1, -1]) + 1j * width * np.array([1, -1, -1, 1])) / 2
    corners = x + 1j * y + corners * np.exp(1j * labels["heading"][:, None])
    return np.stack([corners.real, corners.imag], axis=-1)


def _dots(axes: Axes, sensor: Sensor) -> PathCollection:
    scale = Normalize(-sensor.max_velocity, sensor.max_velocity)
    dots = axes.scatter([], [], linewidths=0, animated=True)
    dots.set(cmap=colours.RANGE_RATE, norm=scale)
    return dots


def _positions(points: Records) -> Floats:
    return np.column_stack([points[axis] for axis in "xyz"])


def _place(dots: PathCollection, places: Floats, points: Records, radar: State) -> None:
    """Set the dots. Moving ones are coloured by range rate, sized by level and drawn last."""
    closing = _positions(points) @ (radar.velocity @ radar.rotation) / points["range"].clip(1e-6)
    speed = aliased(points["velocity"] + closing, dots.get_clim()[1])
    if "compensated_velocity" in (points.dtype.names or ()):  # It may have been unfolded.
        stored = points["compensated_velocity"]
        speed = np.where(np.isnan(stored), speed, stored)
    # Where the radar's own speed is unknown, and so NaN, nothing is called still.
    moving = ~(np.abs(speed) <= STILL)
    order = np.argsort(moving, kind="stable")
    areas = np.where(moving, np.interp(points["intensity"], [10, 45], [9, 30]), 5)
    faces = np.where(moving[:, None], dots.to_rgba(points["velocity"]), to_rgba(colours.STILL))
    dots.set_offsets(places[order])
    dots.set_facecolor(faces[order].tolist())
    dots.set_sizes(areas[order])

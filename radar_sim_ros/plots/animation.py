"""The demo's picture: the scene beside its range-Doppler map and its cloud."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from scipy.spatial.transform import Rotation

from radar_sim_ros.frame import Frame
from radar_sim_ros.plots import colours
from radar_sim_ros.plots.gif import GifWriter
from radar_sim_ros.plots.panels import CloudPanel, RangeDopplerPanel, ScenePanel
from radar_sim_ros.plots.render import Beam, Camera, Renderer
from radar_sim_ros.plots.sheet import DPI, add_axes
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State

WIDTH, HEIGHT, VIEW_WIDTH = 1120, 600, 660
"""Pixels. The view of the scene fills the left of the picture."""
MAX_FRAMES = 100
"""Later frames are left out, which keeps the GIF to a size that a browser will play."""


class DemoAnimation:
    """Writes `demo.gif` and `demo.png`, from the middle of the run, for the first radar."""

    def __init__(self, folder: Path, scenario: Scenario, models: Sequence[Model]) -> None:
        self._folder, self._scenario, self._radar = folder, scenario, scenario.radar()
        self._renderer = Renderer(models)
        self._gif: GifWriter | None = None
        self._still: Image.Image | None = None
        self._count = 0
        sensor = self._radar.sensor
        with matplotlib.rc_context(colours.STYLE):
            figure = Figure((WIDTH / DPI, HEIGHT / DPI), DPI, facecolor=colours.PAGE)
            self._canvas = FigureCanvasAgg(figure)
            axes = partial(add_axes, figure)
            left = VIEW_WIDTH + 52
            self._view = ScenePanel(axes(0, 0, VIEW_WIDTH, HEIGHT), sensor)
            self._map = RangeDopplerPanel(
                axes(left, 350, 335, 218), axes(left + 345, 350, 9, 218), sensor
            )
            self._cloud = CloudPanel(axes(left, 44, 335, 232), axes(left + 345, 44, 9, 232), sensor)
            self._canvas.draw()
        self._pixels = np.asarray(self._canvas.buffer_rgba())
        self._backdrop = self._pixels.copy()

    def __enter__(self) -> "DemoAnimation":
        return self

    def __exit__(self, *_: object) -> None:
        if self._gif:
            self._gif.close()
        if self._still:
            self._still.save(self._folder / "demo.png")

    def write(self, frame: Frame) -> None:
        if frame.radar != self._radar.name or self._count == MAX_FRAMES:
            return
        picture = self._draw(frame)
        if self._gif is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            period = 1 / self._radar.sensor.waveform.frame_rate
            self._gif = GifWriter((self._folder / "demo.gif").open("wb"), picture, period)
        self._gif.add(picture)
        self._count += 1
        if self._still is None or frame.stamp / 1e9 <= (self._scenario.duration or 0) / 2:
            self._still = picture

    def _draw(self, frame: Frame) -> Image.Image:
        poses = self._scenario.scripted_poses(frame.stamp)
        states = [self._scenario.locate(item.name, poses) for item in self._scenario.objects]
        camera = chase_camera(frame.pose)
        width_deg, _ = self._radar.solver.fov_deg or (180, 180)
        beam = Beam(frame.pose, self._radar.sensor.waveform.max_range, width_deg)
        self._pixels[:] = self._backdrop
        self._pixels[:, :VIEW_WIDTH] = self._renderer.render(
            camera, states, frame.stamp / 1e9, beam
        )
        view = self._view.update(frame, camera)
        for artist in (*view, *self._map.update(frame), *self._cloud.update(frame)):
            self._canvas.figure.draw_artist(artist)
        return Image.fromarray(self._pixels).convert("RGB")


def chase_camera(radar: State) -> Camera:
    """Behind and above the radar, turning with its heading but staying level."""
    heading = math.atan2(radar.rotation[1, 0], radar.rotation[0, 0])
    level = State(radar.position, Rotation.from_euler("z", heading).as_matrix())
    tilt = Rotation.from_euler("yz", [23, -14], degrees=True).as_matrix()
    return Camera(level @ State(np.array([-12.5, 4.0, 8.0]), tilt), VIEW_WIDTH, HEIGHT, 48)

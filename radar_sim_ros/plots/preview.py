"""A scenario from above and in 3D, coloured by material."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon, Rectangle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.plots import colours
from radar_sim_ros.plots.framing import Framing
from radar_sim_ros.plots.raster import NOTHING, Projection, rasterise
from radar_sim_ros.plots.scene_view import SceneView
from radar_sim_ros.plots.sheet import add_axes, page

WIDTH, HEIGHT = 1840, 840
PANEL_BOTTOM, PANEL_HEIGHT = 110, 660
SUPERSAMPLING = 1.5
LIGHT = np.array([-0.35, 0.45, 0.82])
"""Towards the lamp, in the view's own axes."""
STEP = 6
"""The step in depth between neighbouring pixels, in pixels, that is drawn as an outline."""
SMALL_OBJECT_PIXELS = 8
"""An object smaller than this is marked with a ring."""
MAX_NAMES = 60
MAX_MATERIALS = 20
HALO = [withStroke(linewidth=2, foreground=colours.PAGE)]


@dataclass(frozen=True, eq=False)
class PathLine:
    """A propagation path."""

    points: Floats
    """(vertices, 3) in the world, from the radar and back to it."""
    gain_db: float


def save_preview(
    path: Path,
    scene: SceneView,
    framing: Framing,
    eye_deg: tuple[float, float],
    path_lines: Sequence[PathLine],
    title: str,
    notes: Sequence[str],
) -> None:
    """`eye_deg` is the direction of the 3D view's eye."""
    painter = Painter(scene, path_lines)
    above = Projection.looking_from(-90, 90)
    with page(path, WIDTH, HEIGHT) as figure:
        figure.text(60 / WIDTH, 1 - 26 / HEIGHT, title, size=12)
        lines = [line for note in notes for line in textwrap.wrap(note, 230)]
        figure.text(60 / WIDTH, 62 / HEIGHT, "\n".join(lines), va="top", color=colours.TRAJECTORY)

        top = _panel(figure, "From above", 70, PANEL_BOTTOM, 650, PANEL_HEIGHT)
        low, high = framing.whole[:, 2]
        cut = high if framing.ceiling is None else framing.ceiling
        plan = _filled(_view(top, above, framing.close), low, cut)
        painter.draw(top, plan)
        painter.name(top, plan)

        solid = _panel(figure, "3D, in parallel projection", 740, PANEL_BOTTOM, 740, PANEL_HEIGHT)
        slanted = _view(solid, Projection.looking_from(*eye_deg), framing.close)
        painter.draw(solid, slanted)
        _rulers(solid, slanted)

        whole = _panel(figure, "The whole scene", 1550, 500, 270, 270)
        painter.draw(whole, _filled(_view(whole, above, framing.whole), low, high))
        corner, (width, height) = plan.box[0, :2], np.ptp(plan.box[:, :2], axis=0)
        whole.add_patch(Rectangle(tuple(corner), width, height, fill=False, color=colours.TEXT))
        for axes in (top, whole):
            axes.set(xlabel="x (m)", ylabel="y (m)")
        painter.draw_legend(figure)


class Painter:
    """Draws one scene in any view."""

    def __init__(self, scene: SceneView, path_lines: Sequence[PathLine]) -> None:
        self._scene, self._path_lines = (
            scene,
            sorted(path_lines, key=lambda path_line: path_line.gain_db),
        )
        a, b, c = scene.vertices[scene.triangles.T]
        normals = np.cross(b - a, c - a)
        areas = np.linalg.norm(normals, axis=1)
        self._normals = normals / np.maximum(areas, 1e-30)[:, None]
        self._ranking = np.argsort(
            -np.bincount(scene.material_indices, areas, len(scene.materials))
        )
        self._palette = np.zeros((len(scene.materials), 3))
        self._palette[self._ranking] = colours.distinct_colours(
            [scene.materials[n] for n in self._ranking]
        )
        gains = [path_line.gain_db for path_line in path_lines] or [0.0]
        self._gains = ScalarMappable(Normalize(min(*gains, max(gains) - 10), max(gains)), "autumn")

    def draw(self, axes: Axes, view: Projection) -> None:
        (left, bottom, _), (right, top, _) = view.bounds
        axes.imshow(self._image(view), extent=(left, right, bottom, top), origin="lower")
        axes.set(xlim=(left, right), ylim=(bottom, top))
        flat = view.axes[:, :2]
        for number, field in enumerate(self._scene.fields_of_view):
            colour = colours.RADARS[number % len(colours.RADARS)]
            axes.add_patch(Polygon(field.fan @ flat, facecolor=(colour, 0.1), edgecolor=colour))
            # What is below the floor would seem to lie on it.
            floor = view.box[0, 2]
            lines = [np.where(line[:, 2:] < floor, np.nan, line) @ flat for line in field.outline]
            axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.6, alpha=0.6))
            axes.plot(*field.pose.position @ flat, "o", color=colour, mec=colours.PAGE, zorder=4)
        for trajectory in self._scene.trajectories.values():
            line = trajectory @ flat
            axes.plot(*line.T, color=colours.TRAJECTORY, linewidth=1, linestyle=(0, (4, 2)))
            before = line[np.any(line != line[-1], axis=1)][-1:]
            for tail in before:
                arrow = {
                    "arrowstyle": "-|>",
                    "color": colours.TRAJECTORY,
                    "shrinkA": 0,
                    "shrinkB": 0,
                }
                axes.annotate("", tuple(line[-1]), tuple(tail), arrowprops=arrow)
        shades = self._gains.to_rgba(
            np.array([path_line.gain_db for path_line in self._path_lines])
        )
        for path_line, shade in zip(self._path_lines, shades, strict=True):
            style = {"linewidth": 0.8, "markersize": 4, "path_effects": HALO}
            axes.plot(*(path_line.points @ flat).T, ".-", color=shade)[0].set(**style)

    def name(self, axes: Axes, view: Projection) -> None:
        """Label radars, then moving objects, then the rest from the smallest, while they fit."""
        scene, (low, high) = self._scene, view.bounds[:, :2]
        bodies = sorted(
            scene.bodies,
            key=lambda b: (b.name not in scene.trajectories, np.ptp(b.box, axis=0).max()),
        )
        places = [(field.name, field.pose.position[:2], -11) for field in scene.fields_of_view]
        places += [
            (body.name.rpartition("/")[2], np.array([body.box[:, 0].mean(), body.box[1, 1]]), 4)
            for body in bodies
            if (np.ptp(body.box[:, :2], axis=0) < high - low).all()
        ]
        inside = [entry for entry in places if (low < entry[1]).all() and (entry[1] < high).all()]
        specks = [
            b.box.mean(axis=0)
            for b in bodies
            if np.ptp(b.box, axis=0)[:2].max() < SMALL_OBJECT_PIXELS * view.pixel
        ]
        axes.plot(*np.reshape(specks, (-1, 3)).T[:2], "o", color=colours.TEXT, mfc="none", mew=0.6)
        taken: list[Bbox] = []
        for name, place, rise in inside[:MAX_NAMES]:
            text = axes.annotate(
                name, tuple(place), (0, rise), textcoords="offset points", ha="center", zorder=5
            )
            text.set(path_effects=HALO, size=8, clip_on=True, clip_box=axes.bbox)
            if (extent := text.get_window_extent()).count_overlaps(taken):
                text.remove()
            else:
                taken.append(extent)

    def draw_legend(self, figure: Figure) -> None:
        scene = self._scene
        keys: list[Artist] = [
            Patch(color=tuple(self._palette[number]), label=scene.materials[number])
            for number in self._ranking[:MAX_MATERIALS]
        ]
        if len(self._ranking) > MAX_MATERIALS:
            keys.append(Patch(alpha=0, label=f"and {len(self._ranking) - MAX_MATERIALS} more"))
        for number, field in enumerate(scene.fields_of_view):
            label = "{}: {:.0f}° x {:.0f}°, {:.3g} m".format(
                field.name, *field.fov_deg, field.reach
            )
            colour = colours.RADARS[number % len(colours.RADARS)]
            keys.append(Line2D([], [], color=colour, marker="o", label=label))
        if scene.trajectories:
            label = f"trajectory, 0 to {scene.duration:g} s"
            keys.append(Line2D([], [], color=colours.TRAJECTORY, linestyle="--", label=label))
        figure.legend(
            handles=keys,
            loc="upper left",
            bbox_to_anchor=(1500 / WIDTH, 450 / HEIGHT),
            frameon=False,
            labelspacing=0.5 if len(keys) < 18 else 0.1,
        )
        if self._path_lines:
            scale = add_axes(figure, 1210, PANEL_BOTTOM + PANEL_HEIGHT + 22, 270, 8)
            figure.colorbar(self._gains, scale, orientation="horizontal")
            scale.set_title("path gain (dB)", size=8.5, color=colours.FAINT_TEXT)

    def _image(self, view: Projection) -> Floats:
        scene = self._scene
        seen, nearness = rasterise(view, scene.vertices, scene.triangles)
        facing, lit = np.einsum("tw,dw->dt", self._normals, [view.axes[:, 2], view.axes @ LIGHT])
        light = 0.5 + 0.55 * (np.copysign(1, facing) * lit).clip(0)
        shades = np.ones((len(light) + 1, 4), np.float32)
        shades[:-1, :3] = (light[:, None] * self._palette[scene.material_indices]).clip(0, 1)
        shades[NOTHING] = 0
        image = shades[seen]
        # The far side of a step is darkened, or a roof would merge with ground of its material.
        behind = np.zeros(seen.shape, bool)
        for marks, values in ((behind, nearness), (behind.T, nearness.T)):
            marks[1:-1] |= np.diff(values, 2, axis=0) > STEP
        image[behind, :3] *= 0.5
        return image


def _panel(figure: Figure, title: str, *place: float) -> Axes:
    axes = add_axes(figure, *place)
    axes.set_title(title, loc="left")
    return axes


def _view(axes: Axes, directions: Floats, box: Floats) -> Projection:
    width, height = (round(SUPERSAMPLING * side) for side in axes.bbox.size)
    return Projection(directions, box, width, height)


def _filled(plan: Projection, low: float, high: float) -> Projection:
    """Extend a top view's box to fill the picture, between two heights."""
    return replace(plan, box=np.column_stack([plan.bounds[:, :2], [low, high]]))


def _rulers(axes: Axes, view: Projection) -> None:
    """x and y along the floor's near edges, and z up its leftmost corner."""
    (left, bottom, _), (right, top, _) = view.bounds
    room = 0.06 * (right - left)
    axes.set(xticks=[], yticks=[], xlim=(left - room, right + room))
    axes.set_ylim(np.array([bottom, top]) + np.array([-1, 1]) * 0.06 * (top - bottom))
    flat, box = view.axes[:, :2], view.box
    nearest, leftmost = (
        np.append(np.where(towards[:2] > 0, box[1, :2], box[0, :2]), box[0, 2])
        for towards in (view.axes[:, 2], -view.axes[:, 0])
    )
    for axis, corner in enumerate((nearest, nearest, leftmost)):
        length = np.ptp(box[:, axis]) * np.linalg.norm(flat[axis]) / view.pixel / SUPERSAMPLING
        if length < 12:
            continue
        ticks = np.array(
            MaxNLocator(max(2, int(length // 50)), steps=[1, 2, 5, 10]).tick_values(*box[:, axis])
        )
        ticks = ticks[(box[0, axis] <= ticks) & (ticks <= box[1, axis])]
        points = np.tile(corner, (2 + len(ticks), 1))
        points[:, axis] = [*box[:, axis], *ticks]
        ends, marks = np.split(points @ flat, [2])
        away = np.array([flat[axis, 1], -flat[axis, 0]]) / np.linalg.norm(flat[axis])
        away *= np.copysign(1, away @ (ends.mean(axis=0) - box.mean(axis=0) @ flat))
        colour = colours.XYZ[axis]
        axes.plot(*ends.T, color=colour, linewidth=1.2)
        axes.plot(*marks.T, ".", color=colour, markersize=4)
        for tick, mark in zip(ticks, marks, strict=True):
            _label(axes, f"{tick + 0:.10g}", mark, 12 * away, colour)
        if axis == 2:
            _label(axes, "z (m)", ends[1], np.array([0, 10]), colour)
        else:
            _label(axes, f"{'xy'[axis]} (m)", ends.mean(axis=0), 36 * away, colour)


def _label(axes: Axes, text: str, place: Floats, offset: Floats, colour: str) -> None:
    label = axes.annotate(text, tuple(place), tuple(offset), textcoords="offset points")
    label.set(color=colour, path_effects=HALO, ha="center", va="center")

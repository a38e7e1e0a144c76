"""Which part of a scene a preview shows close up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.plots.raster import triangles_in_box
from radar_sim_ros.plots.scene_view import FieldOfView, PosedObject, SceneView, bounding_box

MARGIN = 0.06
SLACK = 1e-3
"""Padding, as a fraction of a box's size, that keeps a floor or roof inside the box."""
NEAR = 1.5
"""An object is near if all of it lies within this many times a radar's range."""
OUTLIER_RANGES = 10
"""An object this many times a radar's range above or below it does not widen the views."""
HEADROOM = 1.0
"""m. What is less than this above a radar is its housing or its vehicle, not a ceiling."""


@dataclass(frozen=True, eq=False)
class Framing:
    """Boxes (2, 3) of low and high corners in the world."""

    close: Floats
    """The box around the radars and what is near them, or around one object or radar."""
    whole: Floats
    ceiling: float | None
    """The height from which the close views are cut away, to look indoors."""


def frame_scene(scene: SceneView, focus: str | None) -> Framing:
    fans = [field.fan for field in scene.fields_of_view]
    standing = [
        body.box for body in scene.bodies if not (_is_ground(body) or _is_outlier(body, scene))
    ]
    whole = _padded(
        bounding_box(np.vstack([*standing, *fans, *scene.trajectories.values()])), MARGIN
    )
    heights, slack = np.append(scene.vertices[:, 2], whole[:, 2]), SLACK * np.ptp(whole[:, 0])
    whole[:, 2] = heights.min() - slack, heights.max() + slack
    for body in scene.bodies:
        if body.name == focus:
            return Framing(_padded(body.box, 3 * MARGIN), whole, None)
    close = _box_around_radars(
        scene, [s for s in scene.fields_of_view if focus in (None, s.name)], bool(focus)
    )
    ceiling = _ceiling(scene)
    if ceiling is None:
        return Framing(close, whole, None)
    close[1, 2] = min(close[1, 2], ceiling)
    return Framing(close, whole, ceiling)


def _box_around_radars(
    scene: SceneView, fields_of_view: Sequence[FieldOfView], whole_view: bool
) -> Floats:
    places = np.array([field.pose.position for field in fields_of_view])
    near = []
    for body in scene.bodies:
        if body.model.endless or _is_outlier(body, scene):
            continue
        if any(
            np.abs(body.box - s.pose.position)[:, :2].max() < NEAR * s.reach for s in fields_of_view
        ):
            near.append(body.box)
        elif not _is_ground(body):
            whole_view = True
    # A long-range radar's view would dwarf a room, or a reflector on a bench.
    fans = [field.fan for field in fields_of_view if whole_view or not near]
    box = _padded(bounding_box(np.vstack([*near, places, *fans])), MARGIN)
    # Fit the height to the geometry in the box, but limit it by the box's width.
    standing = scene.vertices[
        scene.triangles[triangles_in_box(box[:, :2], scene.vertices[:, :2], scene.triangles)], 2
    ]
    heights, size = np.append(standing, places[:, 2]), np.ptp(box, axis=0).max()
    low = max(heights.min(), places[:, 2].min() - size)
    high = min(heights.max(), places[:, 2].max() + size)
    box[:, 2] = low - SLACK * size, high + SLACK * size
    return box


def _is_ground(body: PosedObject) -> bool:
    """Return whether it is a level plane, whose size says nothing about the scene's extent."""
    level = body.model.category == "scenery" and np.ptp(body.box[:, 2]) < 1e-6
    return bool(level or body.model.endless)


def _is_outlier(body: PosedObject, scene: SceneView) -> bool:
    """Return whether it is far above or below every radar, as after a physics engine's fault."""
    low, high = body.box[:, 2]
    heights = [
        (field.pose.position[2], OUTLIER_RANGES * field.reach) for field in scene.fields_of_view
    ]
    return all(low > z + far or high < z - far for z, far in heights)


def _padded(box: Floats, share: float) -> Floats:
    """Grow a box by a `share` of its longest side, to at least a third as wide as it is long."""
    size = np.ptp(box, axis=0)
    longest = size.max() or 1.0
    size[:2] = np.maximum(size[:2], longest / 3) + 2 * share * longest
    size[2] += 2 * SLACK * longest
    return np.asarray(box.mean(axis=0) + np.array([[-0.5], [0.5]]) * size)


def _may_be_a_building(body: PosedObject) -> bool:
    """A corridor is as narrow as a vehicle or a sign, so only its class tells it from them."""
    narrow, long = np.sort(np.ptp(body.box, axis=0)[:2])
    return bool((long if body.model.category in ("scenery", "unknown") else narrow) > 3 * HEADROOM)


def _ceiling(scene: SceneView) -> float | None:
    """Return a height just under the lowest face that hides the highest radar from above."""
    place = max(
        (field.pose.position for field in scene.fields_of_view), key=lambda position: position[2]
    )
    indoors = [_may_be_a_building(body) for body in scene.bodies]
    high = (scene.vertices[:, 2] > place[2] + HEADROOM)[scene.triangles].all(axis=1)
    corners = scene.vertices[scene.triangles[high & np.array(indoors, bool)[scene.owners]]]
    x, y = (corners[..., :2] - place[:2]).T
    turns = x * np.roll(y, 1, axis=0) - y * np.roll(x, 1, axis=0)
    covers = ((turns >= 0).all(axis=0) | (turns <= 0).all(axis=0)) & turns.any(axis=0)
    return float(corners[covers, :, 2].min()) - 0.01 if covers.any() else None

"""A town that is known only as thousands of classed boxes, such as CARLA's static markers.

The boxes of one asset are merged into one static object, so that a frame costs no more for them
than for a town's mesh. Parked vehicles and other road users stay apart, so that each has a label.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.assets.solids import cuboid
from radar_sim_ros.scene.dynamic_objects import (
    CENTRED,
    MIN_SIDE,
    NO_ASSET,
    WALL,
    dynamic_model,
    fitted_size,
)
from radar_sim_ros.scene.model import ROAD_USERS, Link, Model, Surface, join_triangles
from radar_sim_ros.scene.motion import State

CARLA_ASSETS = {
    "roads": "ground",
    "roadlines": NO_ASSET,
    "sidewalks": NO_ASSET,
    "bridge": NO_ASSET,
    "railtrack": NO_ASSET,
    "buildings": "building",
    "walls": WALL,
    "fences": "guard_rail",
    "guardrail": "guard_rail",
    "poles": "pole",
    "trafficlight": "pole",
    "trafficsigns": "sign",
    "vegetation": "tree",
    "carlaprops": NO_ASSET,
}
"""Assets by marker namespace. As boxes, road paint would reflect and a bridge block the road."""
MAX_BARRIER_THICKNESS = 1.5
"""Metres. A wider box surrounds a curve or an enclosure, and does not locate the barrier."""
MIN_PLANT_HEIGHT = 0.5
MAX_POLE_THICKNESS = 0.3
"""Metres. A wider box includes a lamp's arm."""
ROAD_HEIGHT_TOLERANCE = 0.5
"""Metres by which roads may deviate from the ground plane without a warning."""
FLAT_MARKER_HEIGHT = 0.1
"""Metres. CARLA gives flat objects a box this high, centred on their true height."""
SOLID = {"building": "brick", WALL: "concrete"}
"""Built as plain boxes of these materials: a town's windows would take millions of triangles."""


class Box(NamedTuple):
    """One box, as it is sent. Its marker's namespace chooses its asset."""

    namespace: str
    centre: State
    size: Vector


@dataclass(frozen=True, eq=False)
class StaticBoxes:
    """All the boxes of one asset, or the box of one road user."""

    name: str
    asset: str
    boxes: Floats
    """(boxes, 10): centre, quaternion xyzw and size, in the world frame."""
    id: int = -1

    @cached_property
    def digest(self) -> bytes:
        """A hash that distinguishes new scenery from a copy sent by another process."""
        return hashlib.sha1(f"{self.id} {self.asset}".encode() + self.boxes.tobytes()).digest()

    def build(self) -> tuple[Model, State]:
        """Merge the boxes into one model. Return it and its pose, centred to suit float32."""
        origin = self.boxes[:, :3].mean(axis=0)
        if self.asset == "ground":
            return ASSETS["ground"].build(), State(origin)
        rotations = Rotation.from_quat(self.boxes[:, 3:7]).as_matrix()
        if _is_road_user(self.asset):
            x, y, z = self.boxes[0, 7:].tolist()
            base = State(origin - rotations[0][:, 2] * z / 2, rotations[0])
            return dynamic_model(self.asset, fitted_size(self.asset, (x, y, z))), base
        parts: dict[tuple[str, object], list[tuple[Floats, Surface]]] = {}
        template = cache(self._template)
        for centre, rotation, size in zip(
            self.boxes[:, :3], rotations, self.boxes[:, 7:], strict=True
        ):
            # Boxes of similar size share a template, which is stretched to fit.
            rounded = np.exp2(np.rint(2 * np.log2(np.maximum(size, MIN_SIDE))) / 2)
            for surface in template(tuple(rounded.tolist())):
                vertices = (surface.vertices * (size / rounded)) @ rotation.T + (centre - origin)
                parts.setdefault((surface.name, surface.material), []).append((vertices, surface))
        category = "scenery" if self.asset in SOLID else ASSETS[self.asset].category
        surfaces = tuple(_merged(pieces) for pieces in parts.values())
        return Model((Link(surfaces),), category), State(origin)

    def _template(self, size: Vector) -> list[Surface]:
        """Return the asset's surfaces at rest, relative to the centre of its box."""
        if self.asset in SOLID:
            return [cuboid(size).surface("walls", SOLID[self.asset])]
        model = ASSETS[self.asset].build(size)
        rest = State(np.array([0, 0, 0 if self.asset in CENTRED else -size[2] / 2]))
        return [
            Surface(surface.name, surface.material, vertices, surface.triangles)
            for link, posed in zip(model.links, model.posed(rest, 0.0), strict=True)
            if not link.scatterers
            for surface, vertices in zip(
                link.surfaces,
                np.split(posed, np.cumsum([len(s.vertices) for s in link.surfaces])[:-1]),
                strict=True,
            )
        ]


def static_boxes_of(
    topic: str,
    assets: Sequence[str],
    boxes: Floats,
    report: Callable[[str, str], None],
    has_map: bool = False,
) -> Iterator[StaticBoxes]:
    """Group `boxes`, laid out as in `StaticBoxes`, by asset, and fit each to its asset's shape.

    With `has_map`, the roads are known at their true heights, and a plane would cut through them.
    """
    kinds, skipped = np.array(assets), 0
    for asset in sorted(set(assets) - {NO_ASSET}):
        own, name = boxes[kinds == asset], f"{topic.removeprefix('/')}/{asset}"
        if _is_road_user(asset):
            yield from (StaticBoxes(f"{name}/{n}", asset, box[None]) for n, box in enumerate(own))
            continue
        if asset == "ground" and has_map:
            continue
        if asset == "ground":
            own = _ground(own, partial(report, f"ground of {topic}"))
        elif asset in ("guard_rail", WALL):
            straight = own[:, 7:9].min(axis=1) <= MAX_BARRIER_THICKNESS
            skipped += int(np.count_nonzero(~straight))
            own = _swap_xy(own[straight], own[straight, 8] > own[straight, 7])
        elif asset == "building":
            roads = boxes[kinds == "ground", :3]
            clear = np.array([not _covers(box, roads) for box in own])
            skipped += int(np.count_nonzero(~clear))
            own = own[clear]
        elif asset == "sign":
            own = _swap_xy(own, own[:, 7] > own[:, 8])
            own[:, 7] = np.minimum(own[:, 7], ASSETS["sign"].size[0])
        elif asset == "pole":
            own[:, 7:9] = np.minimum(own[:, 7:9].min(axis=1, keepdims=True), MAX_POLE_THICKNESS)
        elif asset == "tree":
            if (low := own[:, 9] < MIN_PLANT_HEIGHT).any():
                text = f"plants under {MIN_PLANT_HEIGHT} m high are left out ({low.sum()} of them)"
                report(f"plants of {topic}", f"{text}; to have those, give the town as a mesh")
            own = own[~low]
        if len(own):
            yield StaticBoxes(name, asset, own)
    if skipped:
        report(
            f"barriers of {topic}",
            f"{skipped} boxes are left out because they are much larger than their objects "
            f"(barriers over {MAX_BARRIER_THICKNESS} m thick, or buildings that cover a road); "
            "to have those, give the town as a mesh",
        )


def _is_road_user(asset: str) -> bool:
    return asset in ASSETS and ASSETS[asset].category in (*ROAD_USERS, "parked_bicycle")


def _ground(roads: Floats, warn: Callable[[str], None]) -> Floats:
    """Return the box of one infinite plane, at the roads' area-weighted median height."""
    heights = roads[:, 2] - np.maximum(roads[:, 9] - FLAT_MARKER_HEIGHT, 0) / 2
    order = np.argsort(heights)
    areas = np.cumsum(roads[order, 7] * roads[order, 8])
    level = heights[order[np.searchsorted(areas, areas[-1] / 2)]]
    if (worst := np.max(np.abs(roads[:, 2] - level) + roads[:, 9] / 2)) > ROAD_HEIGHT_TOLERANCE:
        warn(
            f"the ground is one plane at z = {level:.2f} m, and roads lie up to {worst:.1f} m "
            "from it; for a town with hills, add its OpenDRIVE map to `inputs`"
        )
    return np.array([[*roads[:, :2].mean(axis=0), level, 0, 0, 0, 1, 0, 0, 0]])


def _covers(box: Floats, points: Floats) -> bool:
    """Whether any of the points is within a box's outline, seen from above."""
    own = Rotation.from_quat(box[3:7]).apply(points - box[:3], inverse=True)
    return bool(np.all(np.abs(own[:, :2]) < box[7:9] / 2, axis=1).any())


def _swap_xy(boxes: Floats, which: np.ndarray) -> Floats:
    """Swap the x and y axes of the selected boxes, in place, keeping the volume they occupy."""
    if which.any():
        quarter = Rotation.from_euler("z", 90, degrees=True)
        boxes[which, 3:7] = (Rotation.from_quat(boxes[which, 3:7]) * quarter).as_quat()
        boxes[which, 7:9] = boxes[which, 8:6:-1]
    return boxes


def _merged(pieces: Sequence[tuple[Floats, Surface]]) -> Surface:
    surfaces = [surface for _, surface in pieces]
    vertices = np.concatenate([placed for placed, _ in pieces])
    return Surface(surfaces[0].name, surfaces[0].material, vertices, join_triangles(surfaces))

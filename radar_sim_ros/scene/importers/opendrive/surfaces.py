"""Mesh a road's lanes, the steps between them, and the tunnels and bridges along it."""

import math
from collections.abc import Iterator
from itertools import pairwise
from xml.etree.ElementTree import Element

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.opendrive.grids import UPWARDS, needed_rows, sheet
from radar_sim_ros.scene.importers.opendrive.network import FOOTWAYS, Lane, Road, Section
from radar_sim_ros.scene.importers.opendrive.parts import LANES, MATERIALS, Parts
from radar_sim_ros.scene.importers.opendrive.records import in_road, number, word

PIECE = 200.0
"""Metres of road that are meshed at a time."""
MAX_WIDTH = 1000.0
SHAPE_STEP, MAX_SHAPE_STEPS = 0.1, 100
"""Metres between samples across a lane with a shape, and the most of them."""
MAX_TWIST = 1e-3
"""Lanes are meshed as one if their grades differ by less than this."""
LANE_MATERIALS = {**dict.fromkeys((*FOOTWAYS, "curb"), "concrete"), "median": "soil"}
"""By type. All others are asphalt."""
UNDERLAY = 5e-4
"""Metres by which other materials lie below asphalt, so that it covers them where roads overlap."""
MIN_STEP = 0.005
"""Metres. A lower step between lanes gets no face."""
TUNNEL_HEIGHT, DECK_DEPTH = 4.5, 1.0


def add_surfaces(parts: Parts, road: Road) -> None:
    with in_road(road.id):
        for section, s in pieces(road, 0, road.length):
            edges = road.edges(section, s)
            if not np.abs(edges).max() <= MAX_WIDTH:
                raise UserError(
                    f"its lanes reach {np.abs(edges).max():.3g} m from its reference line, over "
                    f"the limit of {MAX_WIDTH:g} m; check their widths"
                )
            if np.ptp(edges, axis=1).any():
                _add_lanes(parts, road, section, s, edges)


def pieces(road: Road, start: float, end: float) -> Iterator[tuple[Section, Floats]]:
    """Divide a span of a road at its lane sections, and where a lane's material changes.

    Yield each piece's section and stations.
    """
    for section in road.sections:
        first, last = max(start, section.start), min(end, section.end)
        if first < last:
            even = np.linspace(first, last, math.ceil((last - first) / PIECE) + 1)
            changes = [s for lane in section.lanes for s, _ in lane.surfaces if first < s < last]
            cuts = sorted({*even.tolist(), *changes})
            yield from ((section, road.stations(*span)) for span in pairwise(cuts))


def _material(road: Road, section: Section, lane: Lane, s: float) -> str:
    is_land = section.index[lane.id] not in section.built and not road.in_junction
    usual = "soil" if is_land else LANE_MATERIALS.get(lane.kind, "asphalt")
    return MATERIALS.get(lane.surface_at(s), usual)


def _add_lanes(parts: Parts, road: Road, section: Section, s: Floats, edges: Floats) -> None:
    """Mesh the lanes, and an upright face at each step between them and at the road's edges."""
    lanes, t = [], [edges[:, :1]]
    h: list[Floats] = [np.zeros((len(s), 1))]
    for lane, (low, high) in zip(section.lanes, pairwise(edges.T[..., None]), strict=True):
        if width := (high - low).max():
            steps = min(math.ceil(width / SHAPE_STEP), MAX_SHAPE_STEPS) if road.is_shaped else 1
            share = np.linspace(0, 1, steps + 1)
            lanes.append(lane)
            t.append(low + share * (high - low))
            h.append(lane.height(s[:, None], share if lane.id > 0 else 1 - share))
    t, h = [*t, edges[:, -1:]], [*h, h[0]]
    points = road.points(section, s, np.hstack(t), np.hstack(h))
    right, *grids, left = np.split(points, np.cumsum([own.shape[1] for own in t[:-1]]), axis=1)

    strips: list[tuple[str, Floats]] = []
    for lane, grid in zip(lanes, grids, strict=True):
        grid, material = _needed_columns(grid), _material(road, section, lane, s.mean())
        if strips and strips[-1][0] == material and _are_one(strips[-1][1], grid):
            grid = np.stack([strips.pop()[1][:, 0], grid[:, -1]], axis=1)
        strips.append((material, grid))
    across = [right, *(grid for _, grid in strips), left]
    rows = needed_rows(np.concatenate(across, axis=1))
    for material, grid in strips:
        parts.add(LANES, material, sheet(grid[rows] - (0, 0, UNDERLAY * (material != "asphalt"))))
    for one, other in pairwise(across):
        step = np.stack([one[rows, -1], other[rows, 0]], axis=1)
        if np.ptp(step[..., 2], axis=1).max() > MIN_STEP:
            parts.add("kerbs", "concrete", sheet(step))


def _needed_columns(grid: Floats) -> Floats:
    return grid[:, needed_rows(grid.swapaxes(0, 1), twist=False)]


def _are_one(right: Floats, left: Floats) -> bool:
    """Return whether two strips side by side can be one, which is straight across."""
    if right.shape[1] + left.shape[1] > 4:
        return False
    both = np.concatenate([right, left], axis=1)
    steps = np.diff(both[:, [0, -1]], axis=0)
    lengths = np.linalg.norm(steps, axis=-1)
    grades = (steps[..., 2] / np.maximum(lengths, UPWARDS))[(lengths > UPWARDS).all(axis=1)]
    twisted = np.abs(np.diff(grades)).max(initial=0) > MAX_TWIST
    return not twisted and _needed_columns(both).shape[1] == 2


def add_structures(parts: Parts, road: Road) -> None:
    """Add the walls and roof of each tunnel, and the sides and underside of each bridge."""
    for tag, rise in (("tunnel", TUNNEL_HEIGHT), ("bridge", -DECK_DEPTH)):
        for element in road.furniture.iterfind(tag):
            # esmini's mark for a tunnel that the map builds from objects.
            if element.find("userData[@code='generate3DModel'][@value='false']") is None:
                with in_road(road.id):
                    _add_structure(parts, road, element, rise)


def _add_structure(parts: Parts, road: Road, element: Element, rise: float) -> None:
    start, length, kind = number(element, "s"), number(element, "length"), word(element, "type")
    parts.count(1 + max(min(length, road.length), 0) / PIECE)
    spans = [
        sorted(number(own, name) for name in ("fromLane", "toLane"))
        for own in element.iterfind("validity")
    ]
    for section, s in pieces(road, start, start + length):
        valid = [n for n in section.built if any(a <= section.lanes[n].id <= b for a, b in spans)]
        if lanes := valid or section.built:
            sides = np.repeat([lanes[0], lanes[-1] + 1], 2)
            grid = road.points(section, s, road.edges(section, s)[:, sides])
            grid[:, 1:3, 2] += rise
            grid = grid[:, 1:3] if kind == "underpass" else grid  # Its sides are open.
            solid = sheet(grid[needed_rows(grid, twist=False)])
            parts.add(f"{element.tag}s", MATERIALS.get(kind, "concrete"), solid)

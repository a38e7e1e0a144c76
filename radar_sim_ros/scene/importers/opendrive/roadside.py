"""A seeded roadside beside a map's roads, and the land that it stands on."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import Delaunay, KDTree

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.assets.solids import Solid
from radar_sim_ros.scene.importers.opendrive.grids import without_slivers
from radar_sim_ros.scene.importers.opendrive.network import FOOTWAYS, Network, Road
from radar_sim_ros.scene.importers.opendrive.paving import Paving, even_stations
from radar_sim_ros.scene.model import Link, Model, Surface
from radar_sim_ros.scene.road.edge import Street
from radar_sim_ros.scene.road.kinds import Roadside
from radar_sim_ros.scene.road.line import Line
from radar_sim_ros.scene.road.roadside import lay_out_roadsides
from radar_sim_ros.scene.scenery.pieces import Piece

MAX_MAP_ROADSIDE = 60_000.0
"""The limit on the metres of roadside, both sides counted, times their density."""
BEHIND_A_PAVEMENT = {"kerb": False, "pavement": 0.0, "verge": 1.0, "parked_cars": 0.0, "bays": 0.0}
"""What changes on a side where the map has a pavement of its own."""
LAND_STEP, LAND_MARGIN = 8.0, 20.0
"""Metres between the land's vertices, and by which it reaches past the roadside's depth."""
LAND_DROP = 0.02
"""Metres by which the land lies below a road's edge."""


class _Outline(NamedTuple):
    road: Road
    edges: Floats
    """(samples, 2, 3): the road's right and left edge."""


def roadside_of(network: Network, keys: Roadside, seed: str) -> dict[str, Piece]:
    """Return the objects beside a map's roads, by name. Roads within junctions get none."""
    roads = network.roads.values()
    amount = 2 * max(keys.density, 1) * sum(road.length for road in roads if not road.in_junction)
    if amount > MAX_MAP_ROADSIDE:
        raise ValueError(
            f"has {amount:,.0f} m of roadside, counting both sides and the density, over the limit "
            f"of {MAX_MAP_ROADSIDE:,.0f} m"
        )
    outlines = [_outline(road) for road in roads]
    # Manhole covers would lie level on a sloping carriageway.
    keys = keys.model_copy(update={"drains": 0.0})
    streets = [street for outline in outlines for street in _streets(outline, keys)]
    land = _land(outlines, keys.depth + LAND_MARGIN)
    return {"land": Piece(land)} | lay_out_roadsides(streets, seed)


def _outline(road: Road) -> _Outline:
    rows = []
    for section in road.sections:
        if len(s := even_stations(section)) > 1:
            rows.append(road.points(section, s, road.edges(section, s)[:, [0, -1]]))
    return _Outline(road, np.concatenate([*(own[:-1] for own in rows), rows[-1][-1:]]))


def _streets(outline: _Outline, keys: Roadside) -> Iterator[Street]:
    """Yield a street along each edge, as the edges may differ in height. Each spans the road."""
    road, flat = outline.road, outline.edges[..., :2] @ (1, 1j)
    widths = np.abs(flat[:, 1] - flat[:, 0])
    for left in (0, 1):
        line = Line(flat[:, left], heights=outline.edges[:, left, 2])
        outer = [section.lanes[-left] for section in road.sections if section.lanes]
        paved = any(lane.kind in FOOTWAYS and (lane.id > 0) == left for lane in outer)
        own = keys.model_copy(update=BEHIND_A_PAVEMENT) if paved else keys
        side = None if road.in_junction else own
        if line.length > 0.01:
            spans, sides = ((0.0, widths), (side, None)) if left else ((widths, 0.0), (None, side))
            yield Street(line, spans, sides, keeps_left=road.keeps_left)


def _land(outlines: Sequence[_Outline], reach: float) -> Model:
    """Return ground that joins the roads' edges, and is as high as the nearest one elsewhere."""
    edges = np.concatenate([own.edges.reshape(-1, 3) for own in outlines])
    nearest = KDTree(edges[:, :2])
    cells = np.unique(np.rint(edges[:, :2] / LAND_STEP), axis=0)
    for step in np.eye(2):
        shifts = np.arange(-(count := math.ceil(reach / LAND_STEP)), count + 1)[:, None] * step
        cells = np.unique((cells[:, None] + shifts).reshape(-1, 2), axis=0)
    distance, index = nearest.query(LAND_STEP * cells)
    grid = np.column_stack([LAND_STEP * cells, edges[index, 2]])
    paving = Paving([own.edges for own in outlines])
    grid = grid[(distance > LAND_STEP / 2) & (distance < reach) & ~paving.covers(grid)]

    vertices = np.concatenate([edges, grid]) - (0, 0, LAND_DROP)
    triangles = Delaunay(vertices[:, :2] - vertices[0, :2]).simplices
    corners = vertices[triangles]
    short = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1) < reach / 2
    solid = without_slivers(
        Solid(vertices, triangles[short & ~paving.covers(corners.mean(axis=1))])
    )
    surface = Surface("land", "soil", solid.vertices, solid.triangles, terrain=True)
    return Model((Link((surface,)),), "scenery")

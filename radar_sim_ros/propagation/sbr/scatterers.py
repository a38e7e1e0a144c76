"""Diffuse scatterers fixed to the surface, so that speckle moves with it from frame to frame.

Each face is divided into a quadtree of square cells, and small faces are pooled into one cell. A
cell holds one scatterer, whose position and phase are hashed from the cell alone, and which is also
the scatterer of one of its four children. A ray gives its power to the scatterer of the cell that
it hits. The quadtree level is chosen so that several rays share a cell.
"""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import choose, hash_combine, struct, uniform
from radar_sim_ros.propagation.geometry.device_scene import (
    BODY_CELL_ANGLE,
    DeviceScene,
    Facet,
    SurfacePoint,
)
from radar_sim_ros.propagation.geometry.mesh import FINEST_CELL, LEVELS

MIN_RAYS_PER_CELL, MAX_RAYS_PER_CELL = 2.0, 5.0
"""For scenery. More rays make a cell's power steadier, but fewer keep the cell within a range bin.
"""
RESOLVED_ANGLE = 0.008
"""Radians. However many rays are cast, cells stop shrinking at this angle or half a range bin,
whichever is less."""
GRAZING = 0.01
"""Cells stop growing as the cosine of incidence falls below this."""


@struct
class Cell:
    face: mi.UInt32
    level: mi.UInt32
    """The quadtree level, or `LEVELS` for a pool of small faces that `face` represents."""
    x: mi.UInt32
    y: mi.UInt32

    def key(self, slot: mi.UInt32) -> mi.UInt64:
        return hash_combine(0, _pack(slot, self.face), _pack(self.x, self.y << 4 | self.level))


def find_cell(
    scene: DeviceScene,
    location: SurfacePoint,
    facet: Facet,
    ray_solid_angle: mi.Float,
    range_bin: mi.Float,
) -> Cell:
    """Return the cell that contains `location`.

    Its size depends on where it is relative to the radar, not on the path that the ray took.
    """
    point = mi.Vector3f(facet.point)
    distance = dr.norm(point)
    cosine = dr.maximum(dr.abs(dr.dot(point, mi.Vector3f(facet.normal))) / distance, GRAZING)
    limit = dr.gather(mi.Float, scene.links.cell, location.slot)
    footprint = distance * dr.sqrt(ray_solid_angle / cosine)
    resolved = dr.select(footprint > 0, RESOLVED_ANGLE * distance, 0)
    widest = dr.maximum(MAX_RAYS_PER_CELL**0.5 * footprint, resolved)
    width = dr.select(
        limit > 0,
        dr.minimum(BODY_CELL_ANGLE * distance, limit),
        dr.clip(range_bin / 2, MIN_RAYS_PER_CELL**0.5 * footprint, widest),
    )
    level = dr.clip(dr.log2(width / FINEST_CELL), 0, LEVELS - 1.001)
    fine, coarse = (_cell_at(scene, location, mi.UInt32(level) + step) for step in (0, 1))
    # Each cell splits at its own random distance, so a body's speckle never changes all at once.
    return choose(uniform(coarse.key(location.slot)) < level - dr.floor(level), coarse, fine)


def _cell_at(scene: DeviceScene, location: SurfacePoint, level: mi.UInt32) -> Cell:
    base, along, across = scene.outline(location.face)
    width = FINEST_CELL * mi.Float(mi.UInt32(1) << level)
    representative = dr.gather(
        mi.UInt32, scene.faces.representative, location.face * LEVELS + level
    )
    pool = Cell(representative, mi.UInt32(LEVELS), mi.UInt32(0), mi.UInt32(0))
    # A thin triangle uses larger cells, or too few rays would share each.
    stretch = dr.select(across < width / 4, 2, dr.select(across < width / 2, 1, 0))
    endless, first = _grid_origin(scene, location.slot)
    level = dr.select(endless, level, dr.minimum(level + mi.UInt32(stretch), LEVELS - 1))
    position = mi.Vector2f(location.u * base + location.v * along, location.v * across)
    position = dr.select(endless, position, dr.maximum(position, 0))
    x, y = (first + mi.Vector2u(mi.Vector2i(dr.floor(position / FINEST_CELL)))) >> level
    return choose((base <= 2 * width) & ~endless, pool, Cell(location.face, level, x, y))


def _grid_origin(scene: DeviceScene, slot: mi.UInt32) -> tuple[mi.Bool, mi.Vector2u]:
    """Return whether the link is an endless plane, and the column and row of its first cell."""
    links = scene.links
    return dr.gather(mi.Bool, links.endless, slot), dr.gather(mi.Vector2u, links.first_cell, slot)


def scatterer(
    scene: DeviceScene, slot: mi.UInt32, cell: Cell, seed: mi.UInt64
) -> tuple[SurfacePoint, mi.UInt64]:
    """Return the location of the cell's scatterer, and a hash that identifies the scatterer."""
    pooled = cell.level == LEVELS
    face_key = hash_combine(0, seed, _pack(slot, cell.face))

    def descend(level: mi.UInt32, x: mi.UInt32, y: mi.UInt32) -> tuple[mi.UInt32, ...]:
        child = mi.UInt32(hash_combine(face_key, _pack(x, y << 4 | level)) >> 62)
        return level - 1, 2 * x + (child & 1), 2 * y + (child >> 1)

    start = dr.select(pooled, 0, cell.level), mi.UInt32(cell.x), mi.UInt32(cell.y)
    _, x, y = dr.while_loop(start, lambda level, *_: level > 0, descend)
    key = hash_combine(face_key, _pack(x, y << 4))
    jitter = mi.Vector2f(uniform(hash_combine(key, 1)), uniform(hash_combine(key, 2)))

    base, along, across = scene.outline(cell.face)
    endless, first = _grid_origin(scene, slot)
    position = (mi.Vector2f(mi.Vector2i(mi.Vector2u(x, y) - first)) + jitter) * FINEST_CELL
    apex = mi.Vector2f(along, across)
    # A cell on the face's edge may put its point outside. Move it to the nearest point of the edge.
    for corner, outward in ((mi.Vector2f(0), 1.0), (mi.Vector2f(base, 0), -1.0)):
        edge, offset = apex - corner, position - corner
        outside = outward * (edge.x * offset.y - edge.y * offset.x) > 0
        nearest = corner + edge * dr.clip(dr.dot(offset, edge) / dr.squared_norm(edge), 0, 1)
        position = dr.select(outside & ~endless, nearest, position)
    v = position.y / across
    on_grid = mi.Point2f((position.x - v * along) / base, v)
    u, v = dr.select(pooled, mi.warp.square_to_uniform_triangle(mi.Point2f(jitter)), on_grid)
    return SurfacePoint(slot, cell.face, u, v), key


def _pack(high: mi.UInt32, low: mi.UInt32) -> mi.UInt64:
    return mi.UInt64(high) << 32 | mi.UInt64(low)

"""Diffuse scatterers that belong to the surface, so that speckle follows it from frame to frame.

Each face is ruled into nested square cells, and small faces are pooled. A cell holds one scatterer,
whose place and phase are hashed from the cell alone and which is also that of one of its children.
A ray gives its power to the scatterer of the cell it hits, at a level that several rays share.
"""

from radar_sim_ros.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import choose, hash_combine, struct, uniform
from radar_sim_ros.propagation.geometry.device_scene import (
    BODY_CELL_ANGLE,
    DeviceScene,
    Facet,
    SurfacePoint,
)
from radar_sim_ros.propagation.geometry.mesh import FINEST_CELL, LEVELS

FEWEST_RAYS, MOST_RAYS = 2.0, 5.0
"""To a cell of scenery: more hold its power steadier, but fewer keep it within a range bin."""
RESOLVED_ANGLE = 0.008
"""Radians. However many the rays, cells stay this wide or half a range bin, whichever is less."""
GRAZING = 0.01
"""Cells stop growing as the cosine of incidence falls below this."""


@struct
class Cell:
    face: mi.UInt32
    level: mi.UInt32
    """`LEVELS` for a pool of small faces, which `face` stands for."""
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
    """The cell that holds `location`. Its size depends on the radar alone, not on the ray's way."""
    point = mi.Vector3f(facet.point)
    distance = dr.norm(point)
    cosine = dr.maximum(dr.abs(dr.dot(point, mi.Vector3f(facet.normal))) / distance, GRAZING)
    limit = dr.gather(mi.Float, scene.slots.cell, location.slot)
    footprint = distance * dr.sqrt(ray_solid_angle / cosine)
    resolved = dr.select(footprint > 0, RESOLVED_ANGLE * distance, 0)
    widest = dr.maximum(MOST_RAYS**0.5 * footprint, resolved)
    width = dr.select(
        limit > 0,
        dr.minimum(BODY_CELL_ANGLE * distance, limit),
        dr.clip(range_bin / 2, FEWEST_RAYS**0.5 * footprint, widest),
    )
    level = dr.clip(dr.log2(width / FINEST_CELL), 0, LEVELS - 1.001)
    fine, coarse = (_cell_at(scene, location, mi.UInt32(level) + step) for step in (0, 1))
    # Each cell splits at a distance of its own, so a whole body never changes its speckle at once.
    return choose(uniform(coarse.key(location.slot)) < level - dr.floor(level), coarse, fine)


def _cell_at(scene: DeviceScene, location: SurfacePoint, level: mi.UInt32) -> Cell:
    base, along, across = scene.outline(location.face)
    width = FINEST_CELL * mi.Float(mi.UInt32(1) << level)
    delegate = dr.gather(mi.UInt32, scene.faces.delegate, location.face * LEVELS + level)
    pool = Cell(delegate, mi.UInt32(LEVELS), mi.UInt32(0), mi.UInt32(0))
    # A sliver takes longer cells, or too few rays would share each.
    stretch = dr.select(across < width / 4, 2, dr.select(across < width / 2, 1, 0))
    endless, first = _ruling(scene, location.slot)
    level = dr.select(endless, level, dr.minimum(level + mi.UInt32(stretch), LEVELS - 1))
    place = mi.Vector2f(location.u * base + location.v * along, location.v * across)
    place = dr.select(endless, place, dr.maximum(place, 0))
    x, y = (first + mi.Vector2u(mi.Vector2i(dr.floor(place / FINEST_CELL)))) >> level
    return choose((base <= 2 * width) & ~endless, pool, Cell(location.face, level, x, y))


def _ruling(scene: DeviceScene, slot: mi.UInt32) -> tuple[mi.Bool, mi.Vector2u]:
    """Whether a link's cells run on past its face, and the numbers that they start from."""
    slots = scene.slots
    return dr.gather(mi.Bool, slots.endless, slot), dr.gather(mi.Vector2u, slots.first_cell, slot)


def scatterer(
    scene: DeviceScene, slot: mi.UInt32, cell: Cell, seed: mi.UInt64
) -> tuple[SurfacePoint, mi.UInt64]:
    """The cell's scatterer, and a hash that is its own."""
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
    endless, first = _ruling(scene, slot)
    place = (mi.Vector2f(mi.Vector2i(mi.Vector2u(x, y) - first)) + jitter) * FINEST_CELL
    apex = mi.Vector2f(along, across)
    # A cell on the face's rim may put its point outside: take the nearest point of the rim.
    for foot, outward in ((mi.Vector2f(0), 1.0), (mi.Vector2f(base, 0), -1.0)):
        edge, offset = apex - foot, place - foot
        outside = outward * (edge.x * offset.y - edge.y * offset.x) > 0
        nearest = foot + edge * dr.clip(dr.dot(offset, edge) / dr.squared_norm(edge), 0, 1)
        place = dr.select(outside & ~endless, nearest, place)
    v = place.y / across
    ruled = mi.Point2f((place.x - v * along) / base, v)
    u, v = dr.select(pooled, mi.warp.square_to_uniform_triangle(mi.Point2f(jitter)), ruled)
    return SurfacePoint(slot, cell.face, u, v), key


def _pack(high: mi.UInt32, low: mi.UInt32) -> mi.UInt64:
    return mi.UInt64(high) << 32 | mi.UInt64(low)

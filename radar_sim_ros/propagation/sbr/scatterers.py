"""Diffuse scatterers fixed to the surface, so that speckle moves with it from frame to frame.

Each face is divided into a quadtree of square cells, and small faces are pooled into one cell. A
cell holds one scatterer, whose position and phase are hashed from the cell alone, and which is also
the scatterer of one of its four children. A ray gives its power to the scatterer of the cell that
it hits. The quadtree level is chosen so that several rays share a cell. A *quartered* cell shares
its power among the scatterers of its four children.
"""

from dataclasses import dataclass

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import choose, hash_combine, struct, uniform
from radar_sim_ros.propagation.geometry.device_scene import (
    BODY_CELL_ANGLE,
    DeviceScene,
    Facet,
    Patch,
    SurfacePoint,
)
from radar_sim_ros.propagation.geometry.mesh import FINEST_CELL, LEVELS
from radar_sim_ros.propagation.legs import SolverContext

MIN_RAYS_PER_CELL, MAX_RAYS_PER_CELL = 2.0, 5.0
"""For scenery. More rays make a cell's power steadier, but fewer keep the cell within a range bin.
"""
RESOLVED_ANGLE = 0.008
"""Radians. However many rays are cast, cells stop shrinking at this angle or half a range bin,
whichever is less."""
GRAZING = 0.01
"""Cells stop growing as the cosine of incidence falls below this."""
SCATTERERS_PER_BIN = 4.0
"""Scenery needs no more in one bin of range, Doppler and angle. With Hann windows that is nine in a
cell of the maps, whose speckle is then close to Rayleigh's."""
SCATTERERS_PER_PATCH = 64.0
"""A flat patch that lies within a few bins keeps at least so many."""
THINNED_RAYS_PER_CELL = 4.0
"""The fewest that a cell gets where only a share of the lattice is cast."""
QUARTERS = 4
LEAST_SHARE_IN_VIEW = 0.2
"""A cell with less has about one ray, whose weight says nothing of the rest."""


@struct
class Cell:
    face: mi.UInt32
    level: mi.UInt32
    """The quadtree level, or `LEVELS` for a pool of small faces that `face` represents."""
    x: mi.UInt32
    y: mi.UInt32

    def key(self, slot: mi.UInt32) -> mi.UInt64:
        return hash_combine(0, _pack(slot, self.face), _pack(self.x, self.y << 4 | self.level))

    def width_near(self, wanted: mi.Float) -> mi.Float:
        """Return about how wide it is, given the width that `cell_of` was asked for."""
        width = dr.minimum(FINEST_CELL * mi.Float(mi.UInt32(1) << self.level), 2 * wanted)
        return dr.select(self.level == LEVELS, wanted, width)

    def quarter(self, number: mi.UInt32) -> "Cell":
        x, y = 2 * self.x + (number & 1), 2 * self.y + (number >> 1)
        return Cell(self.face, self.level - 1, x, y)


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
    width = _width(scene, location, facet, ray_solid_angle, range_bin)
    return cell_of(scene, location, width, width)[0]


@dataclass
class DirectCells:
    """The cells into which primary rays are grouped, around a hit."""

    width: mi.Float
    finest: mi.Float
    """The width that `find_cell` would give. Scenery in the open has up to twice that."""
    spacing: mi.Float
    """That of their scatterers: between their width and half of it."""
    share_needed: mi.Float
    """The share of the lattice that gives each cell enough rays."""


def direct_cells(
    context: SolverContext,
    location: SurfacePoint,
    facet: Facet,
    patch: Patch,
    ray_solid_angle: mi.Float,
    share_cast: mi.Float,
    passage: mi.UInt32 | None = None,
) -> DirectCells:
    """`ray_solid_angle` is that of the whole lattice, of which `share_cast` was cast here.

    Rays only find what is lit, and diffraction blurs a shadow's edge over a Fresnel zone. So a cell
    may be that wide, or a range bin if that is less. It is quartered if the radar resolves more.
    """
    scene, footprint = context.scene, _footprint(facet, ray_solid_angle)
    finest = _width(scene, location, facet, ray_solid_angle, context.range_bin)
    is_body = dr.gather(mi.Float, scene.links.cell, location.slot) > 0
    widest = 2 * dr.minimum(finest, MAX_RAYS_PER_CELL**0.5 * footprint) & ~is_body
    if passage is not None:
        widest &= passage == 0  # A ray that was aimed at a pane is far sparser than the lattice.
    # The edge of the view costs a cell some power, which `share_in_view` restores only to a square.
    point, across = mi.Vector3f(facet.point), _across(scene, location.slot, location.face)
    in_view = context.antenna.sees(dr.normalize(point), widest / dr.norm(point))
    widest &= in_view | (2 * widest < across)
    enough = dr.maximum(dr.minimum(_resolving_width(context, facet, patch), widest), finest)
    zone = dr.sqrt(scene.wavelength * dr.norm(point))
    # On a narrower face, a cell could be a pool, which has no quarters.
    divisible = dr.minimum(dr.minimum(context.range_bin, zone), across / 4)
    least = footprint * dr.sqrt(MIN_RAYS_PER_CELL / share_cast) & ~is_body
    width = dr.maximum(dr.maximum(dr.minimum(divisible, widest), enough), least)
    # A lattice that is finer than scenery's least cells was asked for, and stays so.
    lit = dr.select(is_body, footprint, dr.maximum(footprint, finest / MAX_RAYS_PER_CELL**0.5))
    spacing = dr.select(least > divisible, width, enough)
    return DirectCells(width, finest, spacing, THINNED_RAYS_PER_CELL * dr.square(lit / width))


def _resolving_width(context: SolverContext, facet: Facet, patch: Patch) -> mi.Float:
    """Return the widest cell that gives `SCATTERERS_PER_BIN`, and spans half a range bin at most.

    The bins in a square metre are the cross product of two gradients along the surface, in bins a
    metre: those two of range, Doppler and angle for which it is greatest.
    """
    point, normal = mi.Vector3f(facet.point), mi.Vector3f(facet.normal)
    nearness = dr.rsqrt(dr.squared_norm(point))
    sight, velocity = point * nearness, facet.origin_velocity
    velocity_bin, angle_bin = dr.gather(mi.Vector2f, context.bins, mi.UInt32(0))
    ranges = sight / context.range_bin
    rates = (velocity - sight * dr.dot(velocity, sight)) * (nearness / velocity_bin)
    angles = nearness / angle_bin
    along = [dr.squared_norm(own) - dr.square(dr.dot(own, normal)) for own in (ranges, rates)]
    steepest = dr.sqrt(dr.maximum(dr.maximum(*along), dr.square(angles)))
    bins = dr.maximum(dr.abs(dr.dot(dr.cross(ranges, rates), normal)), angles * steepest)
    density = dr.maximum(SCATTERERS_PER_BIN * bins, SCATTERERS_PER_PATCH / patch.area)
    return dr.rsqrt(dr.maximum(density, 4 * along[0]))


def _footprint(facet: Facet, ray_solid_angle: mi.Float) -> mi.Float:
    """Return the side of the square that each ray from the radar lights."""
    point = mi.Vector3f(facet.point)
    distance = dr.norm(point)
    cosine = dr.maximum(dr.abs(dr.dot(point, mi.Vector3f(facet.normal))) / distance, GRAZING)
    return distance * dr.sqrt(ray_solid_angle / cosine)


def _width(
    scene: DeviceScene,
    location: SurfacePoint,
    facet: Facet,
    ray_solid_angle: mi.Float,
    range_bin: mi.Float,
) -> mi.Float:
    distance, footprint = dr.norm(mi.Vector3f(facet.point)), _footprint(facet, ray_solid_angle)
    limit = dr.gather(mi.Float, scene.links.cell, location.slot)
    resolved = dr.select(footprint > 0, RESOLVED_ANGLE * distance, 0)
    widest = dr.maximum(MAX_RAYS_PER_CELL**0.5 * footprint, resolved)
    return dr.select(
        limit > 0,
        dr.minimum(BODY_CELL_ANGLE * distance, limit),
        dr.clip(range_bin / 2, MIN_RAYS_PER_CELL**0.5 * footprint, widest),
    )


def cell_of(
    scene: DeviceScene, location: SurfacePoint, width: mi.Float, spacing: mi.Float
) -> tuple[Cell, mi.Bool]:
    """Return the cell of about this width that contains `location`, and whether to quarter it so
    that its scatterers have about this spacing."""
    level, finer = (dr.clip(dr.log2(w / FINEST_CELL), 0, LEVELS - 1.001) for w in (width, spacing))
    fine, coarse = (_cell_at(scene, location, mi.UInt32(level) + step) for step in (0, 1))
    # Each cell splits at its own random distance, so a body's speckle never changes all at once.
    threshold = uniform(coarse.key(location.slot))
    whole = threshold < level - dr.floor(level)
    quartered = threshold > finer - dr.floor(level) + dr.select(whole, 0, mi.Float(1))
    return choose(whole, coarse, fine), quartered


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


def _across(scene: DeviceScene, slot: mi.UInt32, face: mi.UInt32) -> mi.Float:
    """Return the face's least width."""
    return dr.select(dr.gather(mi.Bool, scene.links.endless, slot), dr.inf, scene.outline(face).z)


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
    on_grid = _uv_at(scene, cell.face, position)
    u, v = dr.select(pooled, mi.warp.square_to_uniform_triangle(mi.Point2f(jitter)), on_grid)
    return SurfacePoint(slot, cell.face, u, v), key


def share_in_view(context: SolverContext, slot: mi.UInt32, cell: Cell, facet: Facet) -> mi.Float:
    """Return the share of a cell of `facet` that primary rays light, or 1 if it is no square."""
    scene, width = context.scene, FINEST_CELL * mi.Float(mi.UInt32(1) << cell.level)
    corner = mi.Vector2i((mi.Vector2u(cell.x, cell.y) << cell.level) - _grid_origin(scene, slot)[1])
    u, v = _uv_at(scene, cell.face, mi.Vector2f(corner) * FINEST_CELL + width / 2)
    a, b, c = facet.corners
    centre = mi.Vector3f(a) + u * mi.Vector3f(b - a) + v * mi.Vector3f(c - a)
    share = context.antenna.share_in_view(centre, mi.Vector3f(facet.normal), width)
    is_square = (cell.level < LEVELS) & (width < _across(scene, slot, cell.face))
    return dr.select(is_square, dr.maximum(share, LEAST_SHARE_IN_VIEW), 1)


def _uv_at(scene: DeviceScene, face: mi.UInt32, position: mi.Vector2f) -> mi.Point2f:
    """`position` is in metres along and across the face's first edge."""
    base, along, across = scene.outline(face)
    v = position.y / across
    return mi.Point2f((position.x - v * along) / base, v)


def _pack(high: mi.UInt32, low: mi.UInt32) -> mi.UInt64:
    return mi.UInt64(high) << 32 | mi.UInt64(low)

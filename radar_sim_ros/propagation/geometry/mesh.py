"""Prepare a link's triangles once: clean the faces, find flat patches and pool the small faces."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Bools, Floats, Ints
from radar_sim_ros.propagation.geometry.bodywork import Panels, find_panels
from radar_sim_ros.propagation.geometry.curvature import Bulges, components, find_bulges
from radar_sim_ros.propagation.geometry.inset import inset_vertices
from radar_sim_ros.scene.model import Link

WELD = 1e-6
"""Vertices within this many metres of each other are merged."""
FLAT_ANGLE = 1e-3
FLAT_DEPTH = 5e-4
"""Faces form a patch if neighbours agree to this many radians, and all to this many metres."""
FINEST_CELL = 2.0**-7
LEVELS = 11
"""Scatterer cells at level n are FINEST_CELL * 2^n metres wide: 8 mm to 8 m."""
PLANE_RADIUS = 1e6
"""Metres. The patch radius given to an endless plane, larger than that of any real patch."""


@dataclass(frozen=True, eq=False)
class Patches:
    """Connected flat regions of one material."""

    centre: Floats
    """(patches, 3) m."""
    radius: Floats
    """(patches,) m, of the sphere about `centre` that holds the patch."""
    area: Floats
    """(patches,) m^2."""
    width: Floats
    """(patches,) m: 4 area / perimeter, which is a square's side."""


@dataclass(frozen=True, eq=False)
class PreparedMesh:
    """A link's faces, without degenerate or repeated ones, sorted by position."""

    vertices: Floats
    """(vertices, 3) m at rest, as in the link."""
    faces: Ints
    """(faces, 3); the edge from the first corner to the second is the longest."""
    surface: Ints
    """(faces,) index in the link's surfaces."""
    outline: Floats
    """(faces, 3) m: the longest edge's length, and the third corner's offset along and across it.
    """
    neighbour: Ints
    """(faces, 3) the face across the edge from each corner to the next, or -1."""
    outward: Ints
    """(faces,) 1 or -1 as the normal points out of or into a closed solid; 0 on an open surface."""
    homogeneous: Bools
    """(faces,) whether it bounds a closed solid that is all of one material."""
    patch: Ints
    """(faces,) index in `patches`."""
    patches: Patches
    representative: Ints
    """(faces, LEVELS) the face that represents all the small faces in this face's cell."""
    panels: Panels
    bulges: Bulges
    cast_vertices: Floats
    """(vertices, 3) m: those that rays are cast against (see `inset`)."""


def prepare(link: Link) -> PreparedMesh:
    if link.endless:
        return _endless_plane(link)
    vertices, faces = link.vertices, link.triangles
    surface = np.repeat(np.arange(len(link.surfaces)), [len(s.triangles) for s in link.surfaces])
    welded = _unique_rows(np.rint(vertices / WELD).astype(np.int64))[1]

    distinct = np.sort(_unique_rows(np.sort(welded[faces], axis=1))[0])
    corners = vertices[faces[distinct]]
    edges = np.roll(corners, -1, axis=1) - corners
    lengths = np.linalg.norm(edges, axis=2)
    twice_area = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
    valid = np.flatnonzero(twice_area > 2 * WELD * lengths.max(axis=1))
    order = valid[KDTree(corners[valid].mean(axis=1), balanced_tree=False).indices]
    corner_order = (lengths[order].argmax(axis=1)[:, None] + np.arange(3)) % 3
    faces, surface = (
        np.take_along_axis(faces[distinct[order]], corner_order, 1),
        surface[distinct[order]],
    )

    corners = vertices[faces]
    base, side = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    length, twice_area = np.linalg.norm(base, axis=1), twice_area[order]
    normal = np.cross(base, side) / twice_area[:, None]
    outline = np.stack([length, np.einsum("fi,fi->f", base, side) / length, twice_area / length], 1)

    pairs = _shared_edges(welded[faces])
    neighbour = np.full(faces.size, -1)
    neighbour[pairs] = pairs[::-1] // 3
    solid = _components(pairs, len(faces))
    outward = _outward(welded[faces], pairs, corners, solid)
    materials = [own.material for own in link.surfaces]
    numbers = {material: number for number, material in enumerate(materials)}
    first, second = np.array([numbers[material] for material in materials])[surface[pairs // 3]]
    homogeneous = (outward != 0) & ~np.isin(solid, solid[pairs[0, first != second] // 3])
    # A deforming surface does not stay flat.
    joins = pairs[:, :0] if link.deformation else pairs
    patch, patches = _patches(corners, normal, twice_area / 2, surface, joins)
    representative = _representatives(corners.mean(axis=1), normal, surface, length, twice_area)
    panels = find_panels(corners, normal, materials, surface, solid)
    # Panels have their own curvature.
    joins = joins[:, (panels.of_face[joins // 3, 0] < 0).all(axis=0)]
    bulges = find_bulges(corners, normal, twice_area, patches.width[patch], welded[faces], joins)
    return PreparedMesh(
        vertices,
        faces,
        surface,
        outline,
        neighbour.reshape(-1, 3),
        outward,
        homogeneous,
        patch,
        patches,
        representative,
        panels,
        bulges,
        inset_vertices(vertices, welded, faces, outward * homogeneous, solid),
    )


def _endless_plane(link: Link) -> PreparedMesh:
    """Return one face with two perpendicular sides of 1 m, so that u and v on it are in metres.

    They may have any value, as the face represents its whole plane.
    """
    radius = np.array([PLANE_RADIUS])
    zero = np.zeros(1, int)
    return PreparedMesh(
        vertices=link.plane.to_parent(np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0]])),
        faces=np.array([[0, 1, 2]]),
        surface=zero,
        outline=np.array([[1.0, 0, 1]]),
        neighbour=np.full((1, 3), -1),
        outward=zero,
        homogeneous=np.zeros(1, bool),
        patch=zero,
        patches=Patches(link.plane.position[None], radius, np.pi * radius**2, 2 * radius),
        representative=np.zeros((1, LEVELS), np.uint32),
        panels=Panels.none(1),
        bulges=Bulges.none(1),
        cast_vertices=np.zeros((0, 3)),
    )


def _unique_rows(rows: Ints) -> tuple[Ints, Ints]:
    """Return the index of the first of each set of equal rows, and the set that each row is in."""
    order = np.lexsort(rows.T)
    ordered = rows[order]
    new = np.ones(len(rows), bool)
    new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    number = np.empty(len(rows), np.intp)
    number[order] = np.cumsum(new) - 1
    return order[new], number


def _shared_edges(faces: Ints) -> Ints:
    """Return the (2, pairs) edges with the same two ends. An edge's index is 3 * face + corner."""
    start, end = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    key = np.minimum(start, end) << 32 | np.maximum(start, end)
    order = np.argsort(key, kind="stable")
    # Up to four faces may meet at an edge, as where a wall stands on a floor's seam.
    pairs = np.concatenate([np.stack([order[:-step], order[step:]]) for step in (3, 2, 1)], axis=1)
    return pairs[:, key[pairs[0]] == key[pairs[1]]]


def _components(pairs: Ints, faces: int) -> Ints:
    """Return each face's connected component, where `pairs` of edges connect the faces."""
    return components(pairs // 3, faces)


def _outward(faces: Ints, pairs: Ints, corners: Floats, solid: Ints) -> Ints:
    """Return `PreparedMesh.outward`. In a closed solid, each edge has exactly one opposite edge."""
    valid = np.bincount(pairs.ravel(), minlength=faces.size) == 1
    valid[pairs[:, np.equal(*faces.ravel()[pairs])]] = False
    volume = np.bincount(solid, np.linalg.det(corners - corners[:1, :1]))
    closed = np.bincount(solid, ~valid.reshape(-1, 3).all(axis=1)) == 0
    return (np.sign(volume) * (closed & (np.abs(volume) > WELD**2))).astype(int)[solid]


def _patches(
    corners: Floats, normal: Floats, area: Floats, surface: Ints, pairs: Ints
) -> tuple[Ints, Patches]:
    first, second = pairs // 3
    bend = np.linalg.norm(np.cross(normal[first], normal[second]), axis=1)
    pairs = pairs[:, (bend < FLAT_ANGLE) & (surface[first] == surface[second])]

    def connect(pairs: Ints) -> tuple[Ints, np.ndarray, Floats]:
        patch = _components(pairs, len(area))
        total = np.bincount(patch, area)
        moments = [np.bincount(patch, area * axis) for axis in corners.mean(axis=1).T]
        return patch, total, np.stack(moments, axis=1) / total[:, None]

    # Small bends can add up to a curved surface. Split such a patch into its single faces.
    patch, total, centre = connect(pairs)
    by_area = np.argsort(area, kind="stable")
    plane = np.empty_like(centre)
    plane[patch[by_area]] = normal[by_area]
    depth = np.abs(np.einsum("fci,fi->fc", corners - centre[patch, None], plane[patch]))
    curved = np.isin(patch, patch[depth.max(axis=1) > FLAT_DEPTH])
    pairs = pairs[:, ~curved[pairs[0] // 3]]
    patch, total, centre = connect(pairs)

    boundary = np.linalg.norm(np.roll(corners, -1, axis=1) - corners, axis=2)
    min_perimeter = 2 * np.sqrt(np.pi * total)
    boundary.ravel()[pairs] = 0
    perimeter = np.maximum(np.bincount(patch, boundary.sum(axis=1)), min_perimeter)
    radius = np.zeros_like(total)
    np.maximum.at(radius, patch, np.linalg.norm(corners - centre[patch, None], axis=2).max(axis=1))
    return patch, Patches(centre, radius, total, 4 * total / perimeter)


def _representatives(
    centre: Floats, normal: Floats, surface: Ints, length: Floats, area: Floats
) -> Ints:
    """Choose one face, weighted by area, from each cell's small faces of one surface and direction.

    A face has the same random priority at all levels, so a cell's representative also represents
    one of the cell's children.
    """
    count = len(area)
    priority = np.random.default_rng(0).exponential(size=count) / area
    by_priority = np.argsort(priority, kind="stable")
    kind = 3 * surface + np.abs(normal).argmax(axis=1)
    representative = np.empty((count, LEVELS), np.uint32)
    current = np.arange(count)
    for level in range(LEVELS):
        cell = FINEST_CELL * 2**level
        candidates = by_priority[
            ((current == np.arange(count)) & (length <= 2 * cell))[by_priority]
        ]
        place = np.floor(centre[candidates] / cell).astype(np.int64)
        winners, number = _unique_rows(np.column_stack([place, kind[candidates]]))
        successor = np.arange(count)
        successor[candidates] = candidates[winners[number]]
        representative[:, level] = current = successor[current]
    return representative

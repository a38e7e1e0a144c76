"""What is worked out once about a link's triangles: clean faces, flat patches and clusters."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from radar_sim_ros.arrays import Bools, Floats, Ints
from radar_sim_ros.scene.model import Link

WELD = 1e-6
"""Vertices this many metres apart are one."""
FLAT_ANGLE = 1e-3
FLAT_DEPTH = 5e-4
"""Faces form a patch if neighbours agree to this many radians, and all to this many metres."""
FINEST_CELL = 2.0**-7
LEVELS = 11
"""Scatterer cells at level n are FINEST_CELL * 2^n metres wide: 8 mm to 8 m."""
PLANE_RADIUS = 1e6
"""Metres. An endless plane is a patch this large, which is more than any other."""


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
    """A link's faces, without degenerate or repeated ones, near ones next to each other."""

    vertices: Floats
    """(vertices, 3) m at rest, as in the link."""
    faces: Ints
    """(faces, 3); the edge from the first corner to the second is the longest."""
    surface: Ints
    """(faces,) index in the link's surfaces."""
    outline: Floats
    """(faces, 3) m: that edge's length, and the third corner's place along and across it."""
    neighbour: Ints
    """(faces, 3) the face across the edge from each corner to the next, or -1."""
    outward: Ints
    """(faces,) 1 or -1 as the normal points out of or into a closed solid; 0 on an open surface."""
    homogeneous: Bools
    """(faces,) whether it bounds a closed solid that is all of one material."""
    patch: Ints
    """(faces,) index in `patches`."""
    patches: Patches
    delegate: Ints
    """(faces, LEVELS) the face that stands for all the small faces in this one's cell."""


def prepare(link: Link) -> PreparedMesh:
    if link.endless:
        return _endless(link)
    vertices, faces = link.vertices, link.triangles
    surface = np.repeat(np.arange(len(link.surfaces)), [len(s.triangles) for s in link.surfaces])
    welded = _numbered(np.rint(vertices / WELD).astype(np.int64))[1]

    distinct = np.sort(_numbered(np.sort(welded[faces], axis=1))[0])
    corners = vertices[faces[distinct]]
    edges = np.roll(corners, -1, axis=1) - corners
    lengths = np.linalg.norm(edges, axis=2)
    twice_area = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
    sound = np.flatnonzero(twice_area > 2 * WELD * lengths.max(axis=1))
    order = sound[KDTree(corners[sound].mean(axis=1), balanced_tree=False).indices]
    turn = (lengths[order].argmax(axis=1)[:, None] + np.arange(3)) % 3
    faces, surface = np.take_along_axis(faces[distinct[order]], turn, 1), surface[distinct[order]]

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
    delegate = _delegates(corners.mean(axis=1), normal, surface, length, twice_area)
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
        delegate,
    )


def _endless(link: Link) -> PreparedMesh:
    """One face with two perpendicular sides of 1 m, so that a site's u and v are in metres.

    They may have any value, as the face stands for its whole plane.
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
        delegate=np.zeros((1, LEVELS), np.uint32),
    )


def _numbered(rows: Ints) -> tuple[Ints, Ints]:
    """The first of each set of equal rows, and for each row the number of its set."""
    order = np.lexsort(rows.T)
    ordered = rows[order]
    new = np.ones(len(rows), bool)
    new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    number = np.empty(len(rows), np.intp)
    number[order] = np.cumsum(new) - 1
    return order[new], number


def _shared_edges(faces: Ints) -> Ints:
    """(2, pairs) of edges, numbered 3 * face + corner, that have the same two ends."""
    start, end = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    key = np.minimum(start, end) << 32 | np.maximum(start, end)
    order = np.argsort(key, kind="stable")
    # Up to four faces may meet at an edge, as where a wall stands on a floor's seam.
    pairs = np.concatenate([np.stack([order[:-step], order[step:]]) for step in (3, 2, 1)], axis=1)
    return pairs[:, key[pairs[0]] == key[pairs[1]]]


def _components(pairs: Ints, faces: int) -> Ints:
    """Each face's number among the sets that these pairs of edges join."""
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs // 3)), shape=(faces, faces))
    return connected_components(graph, directed=False)[1]


def _outward(faces: Ints, pairs: Ints, corners: Floats, solid: Ints) -> Ints:
    """A solid is closed if just one other face runs along each edge, and the other way."""
    sound = np.bincount(pairs.ravel(), minlength=faces.size) == 1
    sound[pairs[:, np.equal(*faces.ravel()[pairs])]] = False
    volume = np.bincount(solid, np.linalg.det(corners - corners[:1, :1]))
    closed = np.bincount(solid, ~sound.reshape(-1, 3).all(axis=1)) == 0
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

    # Small bends can add up to a curve, which is then no patch.
    patch, total, centre = connect(pairs)
    by_area = np.argsort(area, kind="stable")
    plane = np.empty_like(centre)
    plane[patch[by_area]] = normal[by_area]
    depth = np.abs(np.einsum("fci,fi->fc", corners - centre[patch, None], plane[patch]))
    curved = np.isin(patch, patch[depth.max(axis=1) > FLAT_DEPTH])
    pairs = pairs[:, ~curved[pairs[0] // 3]]
    patch, total, centre = connect(pairs)

    rim = np.linalg.norm(np.roll(corners, -1, axis=1) - corners, axis=2)
    shortest_rim = 2 * np.sqrt(np.pi * total)
    rim.ravel()[pairs] = 0
    perimeter = np.maximum(np.bincount(patch, rim.sum(axis=1)), shortest_rim)
    radius = np.zeros_like(total)
    np.maximum.at(radius, patch, np.linalg.norm(corners - centre[patch, None], axis=2).max(axis=1))
    return patch, Patches(centre, radius, total, 4 * total / perimeter)


def _delegates(centre: Floats, normal: Floats, surface: Ints, length: Floats, area: Floats) -> Ints:
    """Draw, by area, one face for each cell of small faces of like material and direction.

    Each face draws one ticket for all levels, so a cell's delegate is that of one of its children.
    """
    count = len(area)
    ticket = np.random.default_rng(0).exponential(size=count) / area
    by_ticket = np.argsort(ticket, kind="stable")
    kind = 3 * surface + np.abs(normal).argmax(axis=1)
    delegate = np.empty((count, LEVELS), np.uint32)
    current = np.arange(count)
    for level in range(LEVELS):
        cell = FINEST_CELL * 2**level
        running = by_ticket[((current == np.arange(count)) & (length <= 2 * cell))[by_ticket]]
        place = np.floor(centre[running] / cell).astype(np.int64)
        winners, number = _numbered(np.column_stack([place, kind[running]]))
        successor = np.arange(count)
        successor[running] = running[winners[number]]
        delegate[:, level] = current = successor[current]
    return delegate

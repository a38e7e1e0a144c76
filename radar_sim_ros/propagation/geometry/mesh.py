"""Prepare a link's triangles once: clean the faces, find flat patches and pool the small faces."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Bools, Floats, Ints, cross
from radar_sim_ros.propagation.geometry.bodywork import Panels, find_panels
from radar_sim_ros.propagation.geometry.curvature import Bulges, find_bulges
from radar_sim_ros.propagation.geometry.inset import inset_vertices
from radar_sim_ros.propagation.geometry.patches import Patches, find_patches
from radar_sim_ros.propagation.geometry.topology import (
    components,
    corners_by_block,
    distinct_faces,
    dot,
    edge_lengths,
    group_numbers,
    group_rows,
    norm,
    shared_edges,
)
from radar_sim_ros.scene.model import Link

WELD = 1e-6
"""Vertices within this many metres of each other are merged."""
FINEST_CELL = 2.0**-7
LEVELS = 11
"""Scatterer cells at level n are FINEST_CELL * 2^n metres wide: 8 mm to 8 m."""
TURNS = (np.arange(3)[:, None] + np.arange(3)) % 3
PLANE_RADIUS = 1e6
"""Metres. The patch radius given to an endless plane, larger than that of any real patch."""
RUN = 64
"""The faces within one of `PreparedMesh.spheres`, and the spheres within a coarse one."""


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
    area: Floats
    """(faces,) m^2."""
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
    spheres: Floats
    """(runs, 4) m: the centre and radius of a sphere about each run of faces."""
    coarse_spheres: Floats

    @cached_property
    def as_one_panel(self) -> "PreparedMesh":
        """The mesh as a vehicle's wheel."""
        count = len(self.faces)
        return replace(self, panels=Panels.single(count), bulges=Bulges.none(count))


def prepare(link: Link) -> PreparedMesh:
    """Vectors are (3, faces) here, as in `topology`."""
    if link.endless:
        return _endless_plane(link)
    vertices, materials = link.vertices, [own.material for own in link.surfaces]
    welded = group_numbers(*group_rows(np.rint(vertices.T / WELD).astype(np.int64, order="C")))
    faces, surface = _sorted_faces(link, welded)
    count = len(faces)

    middle, normal = np.empty((3, count)), np.empty((3, count))
    outline, length, twice_area = np.empty((count, 3), np.float32), np.empty(count), np.empty(count)
    for own, (a, b, c) in corners_by_block(vertices, faces):
        base, side = b - a, c - a
        across = cross(base, side)
        length[own], twice_area[own] = norm(base), norm(across)
        middle[:, own], normal[:, own] = (a + b + c) / 3, across / twice_area[own]
        outline[own].T[:] = (
            length[own],
            dot(base, side) / length[own],
            twice_area[own] / length[own],
        )

    joined = welded[faces]
    pairs = shared_edges(joined)
    neighbour = np.full(faces.size, -1, np.int32)
    neighbour[pairs.T.ravel()] = pairs[::-1].T.ravel() // 3
    solid = components(pairs // 3, count)
    outward = _outward(vertices, faces, joined, pairs, solid)
    numbers = {material: number for number, material in enumerate(materials)}
    material = np.array([numbers[own] for own in materials], np.int32)[surface]
    mixed = pairs[0, np.not_equal(*material[pairs // 3])] // 3
    homogeneous = (outward != 0) & (np.bincount(solid[mixed], minlength=count) == 0)[solid]
    # A deforming surface does not stay flat.
    pairs = pairs[:, :0] if link.deformation else pairs
    area = twice_area / 2
    patch, patches = find_patches(vertices, faces, middle, normal, area, surface, pairs)
    panels = find_panels(vertices, faces, normal.T, materials, surface, solid)
    if len(panels.axis):  # They have their own curvature.
        pairs = pairs[:, (panels.of_face[pairs // 3, 0] < 0).all(axis=0)]
    bulges = find_bulges(vertices, faces, normal, twice_area, patches.width[patch], joined, pairs)
    kind = 3 * surface + _largest(np.abs(normal))
    del joined, pairs, normal
    return PreparedMesh(
        vertices,
        faces,
        surface,
        outline,
        area,
        neighbour.reshape(-1, 3),
        outward,
        homogeneous,
        patch,
        patches,
        _representatives(middle, kind, length, twice_area),
        panels,
        bulges,
        inset_vertices(vertices, welded, faces, outward * homogeneous, solid),
        *_spheres(vertices, faces),
    )


def _sorted_faces(link: Link, welded: Ints) -> tuple[Ints, Ints]:
    """Return `PreparedMesh.faces` and `surface`. `welded` numbers the vertices' distinct places."""
    distinct = distinct_faces(welded[link.triangles])
    faces = link.triangles.astype(np.int32)[distinct]
    middle, valid = np.empty((len(faces), 3)), np.empty(len(faces), bool)
    for own, corners in corners_by_block(link.vertices, faces):
        (a, b, c), lengths = corners, edge_lengths(corners)
        valid[own] = norm(cross(b - a, c - b)) > 2 * WELD * lengths.max(axis=0)
        middle[own].T[:] = (a + b + c) / 3
        faces[own] = np.take_along_axis(faces[own], TURNS[_largest(lengths)], 1)
    order = np.flatnonzero(valid)[KDTree(middle[valid], balanced_tree=False).indices]
    sizes = [len(surface.triangles) for surface in link.surfaces]
    return faces.take(order, axis=0), np.arange(len(sizes), dtype=np.int32).repeat(sizes)[
        distinct[order]
    ]


def _largest(values: Floats) -> Ints:
    """Return `values.argmax(axis=0)` of three rows, in a fraction of its time."""
    a, b, c = values
    return np.where(c > np.maximum(a, b), np.int8(2), b > a)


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
        area=np.array([0.5]),
        neighbour=np.full((1, 3), -1),
        outward=zero,
        homogeneous=np.zeros(1, bool),
        patch=zero,
        patches=Patches(link.plane.position[None], radius, np.pi * radius**2, 2 * radius),
        representative=np.zeros((1, LEVELS), np.uint32),
        panels=Panels.none(1),
        bulges=Bulges.none(1),
        cast_vertices=np.zeros((0, 3)),
        spheres=np.zeros((1, 4)),
        coarse_spheres=np.zeros((1, 4)),
    )


def _outward(vertices: Floats, faces: Ints, joined: Ints, pairs: Ints, solid: Ints) -> Ints:
    """Return `PreparedMesh.outward`. In a closed solid, each edge has exactly one opposite edge.

    `joined` has the faces' welded vertices.
    """
    valid = np.bincount(pairs.ravel(), minlength=faces.size) == 1
    valid[pairs[:, np.equal(*joined.ravel()[pairs])]] = False
    closed = np.bincount(solid[np.flatnonzero(~valid) // 3], minlength=len(faces)) == 0
    inside = np.flatnonzero(closed[solid])
    volumes = np.empty(len(inside))
    for own, corners in corners_by_block(vertices, faces[inside]):
        a, b, c = corners - vertices[faces[:1, 0]].T if len(inside) else corners
        volumes[own] = dot(a, cross(b, c))
    volume = np.bincount(solid[inside], volumes, len(faces))
    return np.asarray((np.sign(volume) * (np.abs(volume) > WELD**2)).astype(np.int8)[solid])


def _representatives(middle: Floats, kind: Ints, length: Floats, area: Floats) -> Ints:
    """Choose one face, weighted by area, from each cell's small faces of one `kind`: that is, of
    one surface and direction.

    A face has the same random priority at all levels, so a cell's representative also represents
    one of the cell's children.
    """
    count = len(area)
    priority = np.random.default_rng(0).exponential(size=count) / area
    representative = np.empty((count, LEVELS), np.uint32)
    current, leads = np.arange(count, dtype=np.int32), np.ones(count, bool)
    for level in range(LEVELS):
        cell = FINEST_CELL * 2**level
        if len(small := np.flatnonzero(leads & (length <= 2 * cell))) > 1:
            place = (np.floor(axis[small] / cell).astype(np.int64) for axis in middle)
            order, starts = group_rows([*place, kind[small]])
            small, number = small[order], np.cumsum(starts) - 1
            ranks = priority[small]
            wins = ranks == np.minimum.reduceat(ranks, np.flatnonzero(starts))[number]
            winners = np.empty(number[-1] + 1, np.int32)
            winners[number[wins]] = small[wins]
            successor = np.arange(count, dtype=np.int32)
            successor[small] = winners[number]
            leads[small], current = winners[number] == small, successor[current]
        representative[:, level] = current
    return representative


def _spheres(vertices: Floats, faces: Ints) -> list[Floats]:
    """Return the bounding spheres of the fine runs, and those of the coarse runs."""
    starts = np.arange(0, faces.size, 3 * RUN)
    boxes = []
    for axis in vertices.T:
        values = axis.take(faces.ravel())
        boxes.append([np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)])
    low, high = np.transpose(boxes, (1, 2, 0))
    starts = np.arange(0, len(low), RUN)
    coarse = np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
    return [
        np.column_stack([(low + high) / 2, np.linalg.norm(high - low, axis=1) / 2])
        for low, high in ((low, high), coarse)
    ]

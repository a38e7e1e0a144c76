"""Find the bodies of vehicles in a mesh, and divide each into panels that face along its axes."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.propagation.geometry.topology import components
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import Link

SKINS = ("car_paint", "smooth_car_paint", "car_trim")
"""The materials that mark a vehicle's body."""
SMALLEST_BODY = 0.8, 1.0, 2.0
"""Metres along its three axes, in rising order."""
GAP = 0.1
"""Metres. Parts about this close together belong to one body."""
AXIS_POINTS = 30_000
"""The most corners from which a body's axes are found."""
PANEL_DEPTH = 1.0
"""Metres. Faces that lie further behind the front of a panel belong to the next one."""
STRUCTURE_AREA, MAX_SQUARE_SHARE = 2.16, 0.9
"""A mesh lacks the radiator, the crash beams and the steps and seams of the skin, which are square
to the body's axes. They fill this many m^2 of its cross-section, up to this share of it."""


@dataclass(frozen=True, eq=False)
class Panels:
    """The parts of vehicles' bodies that face one way at one depth, such as a car's whole tail."""

    of_face: Ints
    """(faces, 2) the panel of the side that the normal points to, and of the other side; or -1."""
    axis: Floats
    """(panels, 4) the direction in which the panel faces, and which of the body's axes that is."""
    square_share: Floats
    """(panels,) the share of its area that reflects as if it faced exactly along `axis`."""

    @classmethod
    def none(cls, faces: int) -> "Panels":
        return cls(np.broadcast_to(np.int8(-1), (faces, 2)), np.zeros((0, 4)), np.zeros(0))

    @classmethod
    def single(cls, faces: int) -> "Panels":
        """Return one panel with no axis, as of a wheel."""
        return cls(np.zeros((faces, 2), int), np.zeros((1, 4)), np.zeros(1))


def has_tyre(link: Link) -> bool:
    return any(surface.material == "rubber" for surface in link.surfaces)


def find_panels(
    vertices: Floats,
    triangles: Ints,
    normal: Floats,
    materials: list[str | Material],
    surface: Ints,
    part: Ints,
) -> Panels:
    """Return the panels. `part` numbers the faces' connected components.

    Everything within a body's box is part of it, such as windows, lamps and number plates. The
    exceptions are smooth `metal`, as of a reflector on board, and a scene file's own materials.
    """
    skin = np.flatnonzero(np.array([own in SKINS for own in materials])[surface])
    if not len(skin):
        return Panels.none(len(triangles))
    corners = vertices[triangles]
    free = np.array([isinstance(own, str) and own != "metal" for own in materials])[surface]
    centres = KDTree(corners.mean(axis=1), balanced_tree=False)
    of_face, rows = np.full((len(corners), 2), -1, np.int32), [np.zeros((0, 5))]
    for own in _clusters(corners[skin], part[skin]):
        points = corners[skin[own]].reshape(-1, 3)
        if np.linalg.norm(np.ptp(points, axis=0)) < max(SMALLEST_BODY):
            continue
        axes = _body_axes(points[:: 1 + len(points) // AXIS_POINTS])
        low, high = (points @ axes.T).min(axis=0), (points @ axes.T).max(axis=0)
        if (np.sort(high - low) < SMALLEST_BODY).any():
            continue
        reach = np.linalg.norm(high - low) / 2 + 2 * GAP
        faces = np.array(centres.query_ball_point((low + high) / 2 @ axes, reach))
        placed = corners[faces] @ axes.T
        inside = free[faces] & ((placed > low - 2 * GAP) & (placed < high + 2 * GAP)).all((1, 2))
        faces, centre = faces[inside], placed[inside].mean(axis=1)

        facing = normal[faces] @ axes.T
        # As on an ellipsoid in the box, a long axis gets the faces that slope, such as a bonnet.
        axis = np.abs(facing * (high - low)).argmax(axis=1)[:, None]
        forward = (np.take_along_axis(facing, axis, 1) > 0) == [True, False]
        position = np.take_along_axis(centre, axis, 1)
        depth = np.where(forward, high[axis] - position, position - low[axis]) / PANEL_DEPTH
        codes, panel = np.unique(6 * depth.astype(int) + 2 * axis + forward, return_inverse=True)
        of_face[faces] = sum(map(len, rows)) + panel.reshape(-1, 2)
        number, sign = codes % 6 // 2, codes % 2 * 2 - 1
        section = np.sort(high - low)[:2].prod()
        share = np.full(len(codes), min(STRUCTURE_AREA / section, MAX_SQUARE_SHARE))
        rows.append(np.column_stack([axes[number] * sign[:, None], number, share]))
    table = np.concatenate(rows)
    return Panels(of_face, table[:, :4], table[:, 4])


def _clusters(corners: Floats, part: Ints) -> list[Ints]:
    """Return the faces of each set of parts that have corners in neighbouring cells of a grid."""
    cells = np.floor(corners.reshape(-1, 3) / GAP).astype(np.int64)
    cells -= cells.min(axis=0)
    keys = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)
    _, first, cell = np.unique(keys, return_index=True, return_inverse=True)
    touching = KDTree(cells[first]).query_pairs(1, p=np.inf, output_type="ndarray")
    links = np.hstack([touching.T, [cell, len(first) + part.repeat(3)]])
    cluster = components(links, links.max() + 1)[cell[::3]]
    order = np.argsort(cluster, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(cluster[order])) + 1)


def _body_axes(points: Floats) -> Floats:
    """Return, as rows, the mesh's own axes, turned about z if that gives a tighter box."""
    yaws = np.radians(np.arange(90))
    turns = np.array([[np.cos(yaws), np.sin(yaws)], [-np.sin(yaws), np.cos(yaws)]]).transpose(
        2, 0, 1
    )
    footprints = [np.ptp(turn @ points[:, :2].T, axis=1).prod() for turn in turns]
    axes = np.eye(3)
    if min(footprints) < 0.98 * footprints[0]:
        axes[:2, :2] = turns[np.argmin(footprints)]
    return axes

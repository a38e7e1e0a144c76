"""Smooth metal shapes of known RCS, centred on their origin and facing -x."""

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.assets.solids import Solid, cuboid, loft, rings_about_z
from radar_sim_ros.scene.model import Link


def box(size: Floats) -> tuple[Link, ...]:
    return _metal(cuboid(size))


def sphere(size: Floats) -> tuple[Link, ...]:
    """Return an icosphere that is within lambda / 25 of a true sphere at 77 GHz.

    That takes 20,480 facets for a diameter of 1 m, and 81,920 for 4 m.
    """
    import trimesh

    mesh = trimesh.creation.icosphere(subdivisions=5 if size.max() <= 1 else 6, radius=0.5)
    return _metal(Solid(np.array(mesh.vertices), np.array(mesh.faces)).placed(size))


def cylinder(size: Floats) -> tuple[Link, ...]:
    """Return a cylinder along z. Its 128 sides lie within lambda / 25 of a 1 m circle at 77 GHz."""
    return _metal(loft(rings_about_z([(0.5, -0.5), (0.5, 0.5)], 128)).placed(size))


def corner_reflector(size: Floats) -> tuple[Link, ...]:
    """Return a triangular trihedral with its apex at the origin.

    `size` holds the lengths of its three inner edges, because stretching it to fill a box would
    change its right angles.
    """
    angles = np.radians([0, 120, 240])
    edges = (
        np.column_stack([-np.ones(3), 2**0.5 * np.sin(angles), 2**0.5 * np.cos(angles)]) / 3**0.5
    )
    vertices = np.concatenate([np.zeros((1, 3)), edges * size[:, None]])
    return _metal(Solid(vertices, np.array([[0, 1, 2], [0, 2, 3], [0, 3, 1]])))


def _metal(solid: Solid) -> tuple[Link, ...]:
    return (Link((solid.surface("body", "metal"),)),)

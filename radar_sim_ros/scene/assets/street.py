"""The ground and static roadside objects."""

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.assets.solids import (
    Solid,
    cuboid,
    fit_to_box,
    joined,
    loft,
    rings_about_z,
    split_quads,
)
from radar_sim_ros.scene.model import Link

STOREY_HEIGHT = 3.0
"""m. It is also the spacing of windows along a wall."""
POST_SPACING = 2.0
MAX_BAYS = 40
MAX_POSTS = 2000
LEAF_CLUSTERS = 140
LEAF_CLUSTER_RADIUS = 0.2
"""As a share of the crown's radius."""
BARE_TRUNK = 0.35
"""The share of a tree's height that is under its crown."""


def ground(size: Floats) -> tuple[Link, ...]:
    """Return a plane at z = 0, or a slab below z = 0 if `size` has a height."""
    slab = cuboid(size).placed(offset=(0, 0, -size[2] / 2))
    return (Link((slab.surface("ground", "asphalt"),)),)


def pole(size: Floats) -> tuple[Link, ...]:
    """Return a tapered post. With fewer sides, its RCS would peak at each face and dip between."""
    post = loft(rings_about_z([(0.5, 0), (0.3, 1)], 36)).placed(size)
    return (Link((post.surface("pole", "rough_metal"),)),)


def sign(size: Floats) -> tuple[Link, ...]:
    """Return a square panel that faces -x, at the top of a post."""
    depth, width, height = size
    panel_height = min(width, height / 2)
    panel = cuboid((0, width, panel_height)).placed(
        offset=(-depth / 2, 0, height - panel_height / 2)
    )
    shaft = loft(rings_about_z([(0.45, 0), (0.45, 0.98)], 24))
    post = shaft.placed((depth, min(depth, width), height), offset=(0.05 * depth, 0, 0))
    return (Link((panel.surface("panel", "rough_metal"), post.surface("post", "rough_metal"))),)


def tree(size: Floats) -> tuple[Link, ...]:
    """Return a trunk and a crown of separate triangles, each of which is a cluster of leaves.

    Unlike a closed surface, such a crown echoes from its whole depth and lets some rays through.
    """
    random = np.random.default_rng(0)
    rotations = Rotation.from_quat(random.normal(size=(2 * LEAF_CLUSTERS, 4))).as_matrix()
    centres = rotations[:LEAF_CLUSTERS, 0] * np.linspace(0.15, 1, LEAF_CLUSTERS)[:, None] ** (1 / 3)
    clusters = (
        centres[:, None] + rings_about_z([(LEAF_CLUSTER_RADIUS, 0)], 3) @ rotations[LEAF_CLUSTERS:]
    )
    lift = np.array([0, 0, BARE_TRUNK * size[2]])
    crown = fit_to_box(clusters.reshape(-1, 3), size - lift) + lift
    leaves = Solid(crown, np.arange(len(crown)).reshape(-1, 3))
    trunk = loft(rings_about_z([(0.05, 0), (0.038, 0.08), (0.03, 0.4), (0.008, 0.8)], 7))
    trunk = trunk.placed((min(size[:2]), min(size[:2]), size[2]))
    return (Link((trunk.surface("trunk", "bark"), leaves.surface("leaves", "vegetation"))),)


def guard_rail(size: Floats) -> tuple[Link, ...]:
    """Return a corrugated beam along x on a row of posts. Both of its sides are the same."""
    length, width, height = size
    spans = int(np.clip(round(length / POST_SPACING), 1, MAX_POSTS))
    # Only the vertical crests reflect horizontally and make ghosts. The slopes reflect up or down.
    side = np.column_stack([[0.3, 0.5, 0.5, 0.3, 0.5, 0.5], [0.58, 0.63, 0.76, 0.81, 0.87, 1.0]])
    section = np.concatenate([side, side[::-1] * (-1, 1)])
    rings = np.array([[(x, *yz) for yz in section] for x in np.linspace(-0.5, 0.5, spans + 1)])
    span = length / spans
    post = cuboid((min(0.1, span / 4), 0.4 * width, 0.7 * height))
    positions = (np.arange(spans) + 0.5) * span - length / 2
    posts = joined([post.placed(offset=(x, 0, 0.35 * height)) for x in positions])
    beam = loft(rings).placed(size)
    return (Link((beam.surface("beam", "rough_metal"), posts.surface("posts", "rough_metal"))),)


def building(size: Floats) -> tuple[Link, ...]:
    """Return a block with a recessed window in each bay of each storey."""
    along_x, along_y, storeys = np.clip(np.round(size / STOREY_HEIGHT), 1, MAX_BAYS).astype(int)
    corners = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5)])
    plan = np.concatenate(
        [
            np.linspace(corners[wall], corners[wall + 1], bays, endpoint=False)
            for wall, bays in enumerate([along_x, along_y] * 2)
        ]
    )
    rings = np.array([[(*xy, z) for xy in plan] for z in np.linspace(0, 1, storeys + 1)]) * size
    ends = loft(rings[[0, -1]])
    floor_and_roof = Solid(ends.vertices, ends.triangles[2 * len(plan) :])

    beside = np.roll(rings, -1, axis=1)
    bays = np.stack([rings[:-1], beside[:-1], beside[1:], rings[1:]], axis=2).reshape(-1, 4, 3)
    centres = bays.mean(axis=1, keepdims=True)
    openings = centres + 0.5 * (bays - centres)
    outward = np.cross(bays[:, 1] - bays[:, 0], bays[:, 3] - bays[:, 0])[:, None]
    recess = min(0.15, size[:2].min() / 10)
    panes = openings - recess * outward / np.linalg.norm(outward, axis=-1, keepdims=True)

    walls = joined([_between(bays, openings), _between(openings, panes), floor_and_roof])
    return (Link((walls.surface("walls", "brick"), _quads(panes).surface("windows", "glass"))),)


def _between(outer: Floats, inner: Floats) -> Solid:
    """Return four quads that join each `outer` rectangle (n, 4, 3) to its `inner` rectangle."""
    return _quads(np.stack([outer, np.roll(outer, -1, 1), np.roll(inner, -1, 1), inner], axis=2))


def _quads(corners: Floats) -> Solid:
    vertices = corners.reshape(-1, 3)
    return Solid(vertices, split_quads(np.arange(len(vertices)).reshape(-1, 4)))

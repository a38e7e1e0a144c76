"""A ray-cast view of the scene, flat-shaded by material under one sun."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.plots import colours
from radar_sim_ros.scene.model import Model, join_triangles
from radar_sim_ros.scene.motion import State

SUN = np.array([-0.55, -0.3, 0.78])
"""Towards the sun, in the world frame."""
SHADOW_LIFT = 0.02
"""m. Shadow rays start this far towards the sun, clear of their own surface."""
BEAM_TINT = 0.13
HORIZON = 1e4
"""Metres from the camera to which an endless plane is drawn."""
SUBPIXELS = np.array([[-1, 1], [1, -1]]) / 3
"""Where a pixel on an edge is sampled, besides its centre."""


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole that looks along its frame's x axis. Pixels count from the top left."""

    pose: State
    width: int
    height: int
    fov_deg: float
    """From the left edge to the right."""

    @property
    def focal_length(self) -> float:
        return self.width / 2 / math.tan(math.radians(self.fov_deg) / 2)

    def project(self, points: Floats) -> Floats:
        """(points, 2): the column and row of world `points`; NaN behind the camera."""
        local = (points - self.pose.position) @ self.pose.rotation
        depth = np.where(local[:, :1] > 0, local[:, :1], np.nan)
        return np.array([self.width, self.height]) / 2 - self.focal_length * local[:, 1:] / depth


@dataclass(frozen=True, eq=False)
class Beam:
    """A radar's sector. The ground that the radar sees is tinted, which shows its shadows."""

    pose: State
    reach: float
    """m."""
    width_deg: float


class Renderer:
    def __init__(self, models: Sequence[Model]) -> None:
        self._models = models
        links = [link for model in models for link in model.links]
        self._endless = {n: link.triangles[0] for n, link in enumerate(links) if link.endless}
        self._triangles = join_triangles(links) if links else np.zeros((0, 3), int)
        parts = [
            (colours.material_colour(surface.material, index), len(surface.triangles))
            for index, model in enumerate(models)
            for link in model.links
            for surface in link.surfaces
        ]
        self._colours = np.repeat(
            np.reshape([colour for colour, _ in parts], (-1, 3)), [n for _, n in parts], axis=0
        )

    def render(self, camera: Camera, states: Sequence[State], time: float, beam: Beam) -> Ints:
        """(height, width, 4) uint8 RGBA of the models at their world `states`."""
        posed = [v for m, s in zip(self._models, states, strict=True) for v in m.posed(s, time)]
        for number, triangle in self._endless.items():
            posed[number] = _extend_to_horizon(posed[number], triangle, camera.pose.position)
        # Mitsuba works in float32, so the camera is the origin.
        vertices = np.concatenate([np.zeros((0, 3)), *posed]) - camera.pose.position
        scene, shades = self._scene(vertices), self._shades(vertices)

        def sample(columns: Floats, rows: Floats) -> Ints:
            return shades.take(_cast(scene, camera, beam, columns, rows), axis=0)

        rows, columns = np.indices((camera.height, camera.width), np.float32).reshape(2, -1) + 0.5
        picture = sample(columns, rows)
        edges = _edges(picture.view(np.uint32).reshape(camera.height, camera.width))
        if len(edges):
            finer = sample(columns[edges] + SUBPIXELS[:, :1], rows[edges] + SUBPIXELS[:, 1:])
            total = picture[edges] + finer.reshape(len(SUBPIXELS), -1, 4).sum(axis=0)
            picture[edges] = total // (1 + len(SUBPIXELS))
        return picture.reshape(camera.height, camera.width, 4)

    def _scene(self, vertices: Floats) -> Any:
        if not len(vertices):
            return mi.load_dict({"type": "scene"})
        mesh = mi.Mesh("view", len(vertices), len(self._triangles))
        buffers = mi.traverse(mesh)
        buffers["vertex_positions"] = mi.Float(vertices.astype(np.float32).ravel())
        buffers["faces"] = mi.UInt(self._triangles.astype(np.uint32).ravel())
        buffers.update()
        return mi.load_dict({"type": "scene", "view": mesh})

    def _shades(self, vertices: Floats) -> Ints:
        """(1 + 4 * triangles, 4) uint8: the sky, then each triangle by (in beam, in shadow)."""
        a, b, c = vertices[self._triangles.T]
        normals = np.cross(b - a, c - a)
        towards_camera = -np.sign(np.sum(normals * a, axis=1, keepdims=True))
        normals *= towards_camera / np.maximum(np.linalg.norm(normals, axis=1)[:, None], 1e-30)
        skylight = 0.55 + 0.1 * normals[:, 2]
        light = np.column_stack([skylight + 0.42 * np.maximum(normals @ SUN, 0), skylight])
        plain = light[:, :, None] * self._colours[:, None]
        tint = BEAM_TINT * (normals[:, 2, None, None] > 0.999) * np.array(to_rgb(colours.BEAM))
        shaded = np.stack([plain, plain + tint], axis=1).reshape(-1, 3)
        rgb = np.concatenate([[to_rgb(colours.SKY)], shaded]).clip(0, 1)
        return (255 * np.column_stack([rgb, np.ones(len(rgb))])).round().astype(np.uint8)


def _extend_to_horizon(vertices: Floats, triangle: Ints, camera: Floats) -> Floats:
    """Centre a plane's vertices under the camera and scale them up, within the same plane."""
    a, b, c = vertices[triangle]
    normal = np.cross(b - a, c - a)
    centre = camera - normal * ((camera - a) @ normal) / (normal @ normal)
    offsets = vertices - vertices.mean(axis=0)
    return np.asarray(centre + offsets * HORIZON / np.abs(offsets).max())


def _cast(scene: Any, camera: Camera, beam: Beam, columns: Floats, rows: Floats) -> Ints:
    """Return what each pixel sees, as an index into `Renderer._shades`."""
    forward, left, up = (mi.Vector3f(axis.tolist()) for axis in camera.pose.rotation.T)
    dr.make_opaque(forward, left, up)
    across = camera.width / 2 - mi.Float(np.ravel(columns).astype(np.float32))
    above = camera.height / 2 - mi.Float(np.ravel(rows).astype(np.float32))
    direction = dr.normalize(camera.focal_length * forward + across * left + above * up)
    hit = scene.ray_intersect_preliminary(mi.Ray3f(mi.Point3f(0), direction), coherent=True)
    sun = mi.Vector3f(SUN.tolist())
    point = mi.Point3f(direction * hit.t + SHADOW_LIFT * sun)
    shadowed = scene.ray_test(mi.Ray3f(point, sun), coherent=True, active=hit.is_valid())

    radar = mi.Point3f((beam.pose.position - camera.pose.position).tolist())
    boresight = mi.Vector3f(beam.pose.rotation[:, 0].tolist())
    dr.make_opaque(radar, boresight)
    distance, bearing = dr.norm(point - radar), dr.normalize(point - radar)
    in_beam = hit.is_valid() & (distance < beam.reach)
    in_beam &= dr.dot(bearing, boresight) > math.cos(math.radians(beam.width_deg) / 2)
    line_of_sight = mi.Ray3f(mi.Ray3f(radar, bearing), distance)
    in_beam &= ~scene.ray_test(line_of_sight, coherent=True, active=in_beam)

    shade = 1 + 4 * hit.prim_index + 2 * mi.UInt(in_beam) + mi.UInt(shadowed)
    return np.array(dr.select(hit.is_valid(), shade, 0))


def _edges(picture: Ints) -> Ints:
    """The flat indices of the pixels that differ from a neighbour."""
    edges = np.zeros(picture.shape, bool)
    for marks, values in ((edges, picture), (edges.T, picture.T)):
        differs = values[1:] != values[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
    return np.flatnonzero(edges)

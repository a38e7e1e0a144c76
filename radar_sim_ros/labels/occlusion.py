"""How much of each object other objects hide from the radar."""

from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import kernel, on_host, upload
from radar_sim_ros.propagation.geometry.caster import Caster, Segment
from radar_sim_ros.propagation.geometry.world import Snapshot
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State

RAYS = 128
"""For each object."""
MOST_SAMPLED_TRIANGLES = 200_000
"""Points are drawn from about this many of a model's triangles at most."""
END_GAP = 0.02
"""Metres short of its point at which a ray ends, so that what an object touches hides nothing."""
_STEPS = np.array([0.7548776662466927, 0.5698402909980532])
"""Of a sequence that covers the unit square evenly."""
_SAMPLES: WeakKeyDictionary[Model, Floats] = WeakKeyDictionary()


class SightLines:
    """Rays from the radar to points spread over the objects' surfaces. Use it within `jit_lock`.

    The rays are launched at once and read later, so that nothing waits for the device.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        models: Mapping[int, Model],
        states: Sequence[State],
        elapsed: float,
        reach: float,
    ) -> None:
        """`states` are from `elapsed` seconds before the snapshot, which holds what is within
        `reach` metres. Scenery and objects beyond that are left out."""
        radar = snapshot.radar
        bodies = [i for i, model in models.items() if model.category != "scenery"]
        bodies = [i for i in bodies if not models[i].endless]
        position, velocity = (
            np.reshape([getattr(states[i], name) for i in bodies], (-1, 3))
            for name in ("position", "velocity")
        )
        axes = np.reshape([states[i].rotation.T for i in bodies], (-1, 3, 3)) @ radar.rotation
        origin = (position + velocity * elapsed - radar.position) @ radar.rotation
        low, high = np.reshape([models[i].bounds for i in bodies], (-1, 2, 3)).swapaxes(0, 1)
        eye = -np.einsum("nai,ni->na", axes, origin)
        near = np.linalg.norm(eye - eye.clip(low, high), axis=1) < reach
        self.objects = np.array(bodies, int)[near]
        if not len(self.objects):
            return
        samples = np.stack([_surface_samples(models[i]) for i in self.objects.tolist()], axis=1)
        points, normals = samples @ axes[near].astype(np.float32)
        points += origin[near, None]
        # A point stands for the solid angle of its part of the surface.
        lengths = np.sqrt(np.einsum("nri,nri->nr", points, points)).clip(END_GAP)
        self._weights = abs(np.einsum("nri,nri->nr", points, normals)) / lengths**3 + 1e-15
        rays = upload(points, mi.Float), upload(lengths, mi.Float)
        self._met = _first_objects(snapshot.caster, snapshot.scene.links.owner, *rays)

    def hidden_shares(self) -> Floats:
        """Return, for each of `objects`, the share of its rays that meet another object first."""
        if not len(self.objects):
            return np.zeros(0)
        met = on_host(self._met).reshape(-1, RAYS)
        hidden = (met >= 0) & (met != self.objects[:, None])
        return np.asarray(np.average(hidden, axis=1, weights=self._weights))


@kernel
def _first_objects(caster: Caster, owners: mi.UInt32, ends: mi.Float, length: mi.Float) -> mi.Int32:
    """Return the first object on the way from the radar to each end, or -1."""
    end = dr.gather(mi.Vector3f, ends, dr.arange(mi.UInt32, dr.width(length)))
    hit = caster.nearest(Segment(mi.Vector3f(0), end / length, length - END_GAP))
    found = dr.isfinite(hit.distance)
    return dr.select(found, mi.Int32(dr.gather(mi.UInt32, owners, hit.location.slot, found)), -1)


def _surface_samples(model: Model) -> Floats:
    """Return (2, RAYS, 3): points spread evenly over the model at rest, and their unit normals."""
    if model not in _SAMPLES:
        parts = list(zip(model.links, model.posed(State(), 0.0), strict=True))
        solid = [part for part in parts if not (part[0].scatterers or part[0].endless)] or parts
        step = 1 + model.triangle_count // MOST_SAMPLED_TRIANGLES
        corners = np.concatenate([vertices[link.triangles[::step]] for link, vertices in solid])
        sides = corners[:, 1:] - corners[:, :1]
        normals = np.cross(sides[:, 0], sides[:, 1])
        areas = np.linalg.norm(normals, axis=1) + 1e-30
        numbers = np.arange(RAYS) + 0.5
        chosen = np.searchsorted(areas.cumsum(), numbers * (areas.sum() / RAYS))
        uv = numbers[:, None] * _STEPS % 1
        uv = np.where(uv.sum(axis=1, keepdims=True) > 1, 1 - uv, uv)
        points = corners[chosen, 0] + np.einsum("rs,rsi->ri", uv, sides[chosen])
        _SAMPLES[model] = np.array([points, normals[chosen] / areas[chosen, None]], np.float32)
    return _SAMPLES[model]

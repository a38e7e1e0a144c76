"""How much of each object other objects hide from the radar."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import blank, kernel, on_host, padded
from radar_sim_ros.propagation.device.threads import Held
from radar_sim_ros.propagation.geometry.caster import Caster, Segment
from radar_sim_ros.propagation.geometry.tables import named_table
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


class SightLines(Held):
    """Casts rays from the radar to points on the objects' surfaces. Use it within `jit_lock`."""

    def __init__(self) -> None:
        self._places: dict[Model, int] = {}
        self._samples = mi.Float()

    def lines(
        self, snapshot: Snapshot, objects: Ints, models: Mapping[int, Model]
    ) -> mi.Float | None:
        """Launch the rays, for `hidden_shares` to read later, so that nothing waits for them."""
        if not len(objects):
            return None
        own = [models[index] for index in objects.tolist()]
        if not self._places.keys() >= set(own):
            places = {model: place for place, model in enumerate(dict.fromkeys(own))}
            samples = padded(np.array([_surface_samples(model) for model in places]))
            self._places, self._samples = places, named_table("sight", mi.Float, samples)
        # Each object's axes and origin. The spare column holds its index and its model's place.
        rows = np.zeros((len(objects), 4, 4))
        rows[:, :, :3] = snapshot.object_poses[objects, :4]
        rows[:, 0, 3], rows[:, 1, 3] = objects, [self._places[model] for model in own]
        tables = snapshot.scene.links.owner, self._samples, named_table("sighted", mi.Float, rows)
        return _cast(snapshot.caster, *tables, blank(mi.UInt32, RAYS * len(own), RAYS * len(own)))


def hidden_shares(lines: mi.Float | None) -> Floats:
    """Return, for each object, the share of its rays that meet another object first."""
    if lines is None:
        return np.zeros(0)
    signed = on_host(lines)
    signed = signed[: len(signed) // RAYS * RAYS].reshape(-1, RAYS)
    return np.asarray(np.maximum(signed, 0).sum(axis=1) / abs(signed).sum(axis=1))


@kernel
def _cast(
    caster: Caster, owners: mi.UInt32, samples: mi.Float, rows: mi.Float, count: mi.UInt32
) -> mi.Float:
    """Return the solid angle that each point stands for, negated if no other object hides it."""
    lane = dr.minimum(dr.arange(mi.UInt32, len(count)), count - 1)
    x, y, z, origin = (dr.gather(mi.Vector4f, rows, 4 * (lane // RAYS) + n) for n in range(4))
    first = 2 * RAYS * mi.UInt32(y.w) + lane % RAYS
    offset, normal = (
        x.xyz * own.x + y.xyz * own.y + z.xyz * own.z
        for own in (dr.gather(mi.Vector4f, samples, first + n) for n in (0, RAYS))
    )
    end = origin.xyz + offset
    length = dr.maximum(dr.norm(end), END_GAP)
    hit = caster.nearest(Segment(mi.Vector3f(0), end / length, length - END_GAP))
    found = dr.isfinite(hit.distance)
    hidden = found & (dr.gather(mi.UInt32, owners, hit.location.slot, found) != mi.UInt32(x.w))
    weight = dr.abs(dr.dot(end, normal)) / length**3 + 1e-15
    return dr.select(hidden, weight, -weight)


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

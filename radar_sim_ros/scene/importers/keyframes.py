"""Animation tracks, and the samplers of glTF 2.0 (its appendix C)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError

Channel = Literal["translation", "rotation", "stretch", "weights"]
INTERPOLATIONS = ("STEP", "LINEAR", "CUBICSPLINE")


@dataclass(frozen=True, eq=False)
class KeyframeTrack:
    """The keyframes of one property of one node. It is constant before and after its keys."""

    node: int
    channel: Channel
    times: Floats
    """(keys,) s."""
    values: Floats
    """(keys, ..., width): that field of `NodeTransforms`, or the morph targets' weights."""
    interpolation: str = "LINEAR"
    tangents: Floats | None = None
    """(2, keys, ..., width): a cubic spline's slopes per second, into and out of each key."""

    def __post_init__(self) -> None:
        if self.interpolation not in INTERPOLATIONS:
            raise UserError(f"has an animation with the unknown sampler '{self.interpolation}'")
        arrays = self.times, self.values, 0.0 if self.tangents is None else self.tangents
        if not all(np.isfinite(array).all() for array in arrays):
            raise UserError("has an animation key that is NaN or infinite")
        if self.channel == "rotation" and not self.values.any(axis=-1).all():
            raise UserError("has an animation key whose quaternion is all zeros")
        if (np.diff(self.times) < 0).any():
            raise UserError("has animation keys that go back in time")

    @cached_property
    def varies(self) -> bool:
        """Whether the values change by more than rounding: exporters write keys for every bone."""
        bent = self.tangents is not None and np.abs(self.tangents).max() > 1e-5
        return bool(bent or np.ptp(self.values, axis=0).max() > 1e-5)

    def at(self, time: float) -> Floats:
        times, values = self.times, self.values
        key = int(np.searchsorted(times, time, side="right")) - 1
        if not 0 <= key < len(times) - 1 or self.interpolation == "STEP":
            return values[max(key, 0)]
        span = times[key + 1] - times[key]
        u = (time - times[key]) / span
        first, second = values[key], values[key + 1]
        if self.tangents is not None:
            slopes = (1 - u) * self.tangents[1, key] - u * self.tangents[0, key + 1]
            return first + u * u * (3 - 2 * u) * (second - first) + span * u * (1 - u) * slopes
        if self.channel == "rotation":
            return _slerp(first, second, u)
        return first + u * (second - first)


def _slerp(first: Floats, second: Floats, u: float) -> Floats:
    """Interpolate (..., 4) quaternions the short way round. The result is not normalised."""
    cosine = (first * second).sum(axis=-1, keepdims=True)
    turn = np.arccos(np.minimum(np.abs(cosine), 1)) / np.pi
    near, far = (1 - u) * np.sinc((1 - u) * turn), u * np.sinc(u * turn)
    return near * first + np.copysign(far, cosine) * second

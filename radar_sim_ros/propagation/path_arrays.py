"""The fields of `Paths` as the kernels of synthesis and labelling read them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.errors import UserError
from radar_sim_ros.propagation.paths import VERTEX_FIELDS, WAVE_FIELDS, Paths


@dataclass(frozen=True, eq=False)
class Waves:
    """The last axis of every array is the paths."""

    amplitude: Any
    delay: Any
    range_rate: Any
    departure: Any
    arrival: Any
    span: Any = None

    @classmethod
    def of(cls, paths: Paths, device: Device = HOST) -> "Waves":
        if traced := paths.unread_on_device(WAVE_FIELDS):
            return traced.waves(device)
        types = np.complex64, np.float64, np.float32, np.float32, np.float32, np.float64
        shapes = (), (), (), (3,), (3,), (2,)
        fields = zip((*WAVE_FIELDS, "span"), types, shapes, strict=True)
        return cls(*(_by_path(paths, *field, device) for field in fields))

    def __len__(self) -> int:
        return len(self.delay)


@dataclass(frozen=True, eq=False)
class Bounces:
    """Each path's vertices without its transmissions. The last axis is the paths."""

    kinds: Any
    objects: Any
    points: Any
    """(3, depth, paths)."""

    @classmethod
    def of(cls, paths: Paths, device: Device = HOST) -> "Bounces":
        if traced := paths.unread_on_device(VERTEX_FIELDS):
            return traced.bounces(device)
        # Kernels count on room for one vertex.
        paths = paths.without_transmissions() if paths.kinds.size else Paths.blank(len(paths), 1)
        depth = paths.kinds.shape[1]
        shapes = (depth,), (depth,), (depth, 3)
        fields = zip(VERTEX_FIELDS, (np.uint32, np.int32, np.float32), shapes, strict=True)
        return cls(*(_by_path(paths, *field, device) for field in fields))

    def point(self, vertex: Any, path: Any) -> list[Any]:
        """Within a kernel, read one vertex's position."""
        return list(self.points.column((vertex, path), 3))


def hand_over(paths: Paths, device: Device) -> None:
    """Copy traced paths to a GPU's own arrays now. A job would have to wait for the next trace."""
    if traced := paths.unread_on_device(WAVE_FIELDS):
        traced.waves(device)


def _by_path(paths: Paths, name: str, dtype: type, shape: tuple[int, ...], device: Device) -> Any:
    if (values := getattr(paths, name)) is None:
        return None
    if np.shape(values) != (len(paths), *shape):
        raise UserError(
            f"the paths' `{name}` has shape {np.shape(values)}, and should have "
            f"{(len(paths), *shape)}; to keep only some paths, use paths[mask]"
        )
    return device.put(np.ascontiguousarray(np.transpose(values), dtype))

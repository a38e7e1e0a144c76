"""One simulated frame, and the layout of its cloud and labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Records
from radar_sim_ros.processing.cloud import MEASURED_FIELDS
from radar_sim_ros.processing.maps import PowerMap
from radar_sim_ros.products import PRODUCTS
from radar_sim_ros.scene.motion import State

POINT = np.dtype(
    [
        *((name, "<f4") for name in MEASURED_FIELDS),
        ("object_id", "<i4"),
        ("class_id", "<u2"),
        ("origin", "<u2"),
        ("compensated_velocity", "<f4"),
    ]
)
"""One detection. `intensity` is SNR in dB plus `level_offset_db`, `velocity` the measured range
rate and `rcs` in dBsm; `object_id` is a label's `id`, or -1 for a false alarm, rain or a cover, and
`origin` is an `Origin`. `compensated_velocity` is `velocity` without the radar's own motion."""

EXTENTS = ("range_extent", "range_rate_extent", "azimuth_extent")
LABEL = np.dtype(
    [
        ("id", "<i4"),
        ("class_id", "<u2"),
        ("center", "<f4", 3),
        ("size", "<f4", 3),
        ("heading", "<f4"),
        ("velocity", "<f4", 3),
        ("visible", "?"),
        ("snr_db", "<f4"),
        *((name, "<f4", 2) for name in EXTENTS),
        ("occlusion", "<f4"),
        ("occlusion_level", "i1"),
        ("point_count", "<i4"),
    ]
)
"""One ground-truth object in the radar's frame. `id` is its index in the scenario's `objects`, or a
higher number if it came from an object list. `class_id` is its index in `CLASSES`. `velocity` is
that of the box's centre relative to the radar. `visible`, `snr_db` and the extents describe its
echo, without ghosts. `occlusion` is the share of it that other objects hide from the radar."""

UNKNOWN = {
    "compensated_velocity": np.nan,
    "occlusion": np.nan,
    "occlusion_level": -1,
    "point_count": -1,
}
"""The fields of points and labels that may not be known, and the value that says so."""


def blank_records(count: int, dtype: np.dtype) -> Records:
    """Return points or labels that are zero, or `UNKNOWN` in the fields that can be."""
    records = np.zeros(count, dtype)
    for name in UNKNOWN.keys() & set(dtype.names or ()):
        records[name] = UNKNOWN[name]
    return records


def upgraded(records: Records, dtype: np.dtype) -> Records:
    """Return stored points or labels with the fields that their version lacked as `UNKNOWN`."""
    names = list(records.dtype.names or ())
    missing = set(dtype.names or ()) - set(names)
    if not missing or not missing <= UNKNOWN.keys() or not set(names) <= set(dtype.names or ()):
        return records
    whole = blank_records(len(records), dtype)
    whole[names] = records
    return whole


PRODUCT_FIELDS = tuple(dict.fromkeys(p.field for p in PRODUCTS.values() if p.layout != "array"))
"""The products that are fields of a `Frame`."""


class Origin(IntEnum):
    """What caused a detection."""

    FALSE_ALARM = 0
    DIRECT = 1
    MULTIPATH = 2
    CLUTTER = 3


@dataclass(frozen=True, eq=False)
class Frame:
    """One radar's outputs for one frame. A product that was not requested is None."""

    radar: str
    index: int
    stamp: int
    """Simulation time of the first sample, in nanoseconds."""
    pose: State
    """The radar's pose and twist in the world frame at `stamp`."""
    adc: Complexes | None
    """(samples, chirps, channels) complex64, C-contiguous, in the ADC's units."""
    range_doppler: PowerMap | None
    range_azimuth: PowerMap | None
    points: Records | None
    """(detections,) of `POINT`; serves the `detections` and `points` outputs."""
    labels: Records | None
    """(objects,) of `LABEL`, at `stamp`."""
    names: Mapping[int, str] = field(default_factory=dict)
    """The names of the objects in `labels`, by id."""
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The outputs that have no field of their own, by name."""

    @classmethod
    def of(
        cls,
        radar: str,
        index: int,
        stamp: int,
        pose: State,
        products: Mapping[str, Any],
        names: Mapping[int, str] | None = None,
    ) -> "Frame":
        """Make a frame from its products by name."""
        own = {name: products.get(name) for name in PRODUCT_FIELDS}
        arrays = {name: value for name, value in products.items() if name not in own}
        return cls(radar, index, stamp, pose, **own, names=names or {}, arrays=arrays)

    @property
    def products(self) -> dict[str, Any]:
        """Every product that the frame holds, by name."""
        own = {name: getattr(self, name) for name in PRODUCT_FIELDS}
        return {name: value for name, value in own.items() if value is not None} | {**self.arrays}

    @property
    def product_arrays(self) -> dict[str, np.ndarray]:
        """As `products`, with each map's `power_db` in place of the map."""
        return {
            name: value.power_db if isinstance(value, PowerMap) else value
            for name, value in self.products.items()
        }

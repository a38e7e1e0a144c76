"""Scattering centres: the details of an asset that its mesh is too coarse to show."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.model import Link, PointScatterer
from radar_sim_ros.scene.point_targets import scatterer_link


class Centre(NamedTuple):
    """A point with one level lobe, on an asset of its default size."""

    rcs_dbsm: float
    bearing_deg: float
    """Of the lobe, from x towards y."""
    beamwidth_deg: float

    def mirrored(self, end: int, side: int) -> "Centre":
        """Return the same centre at the rear if `end` is -1, and on the right if `side` is -1."""
        bearing_deg = self.bearing_deg if end > 0 else 180 - self.bearing_deg
        return self._replace(bearing_deg=side * bearing_deg)


def centres_link(
    centres: Sequence[Centre], positions: Floats, stretch: Floats, gain_db: float = 0.0
) -> Link:
    """Return the centres at `positions` (centres, 3). They must be outside the asset's surfaces.

    `stretch` is the asset's size over its default size. The RCS grows as an area does.
    """
    gain_db += 20 * math.log10(np.cbrt(stretch.prod()))
    scatterers = []
    for rcs_dbsm, bearing_deg, beamwidth_deg in centres:
        axis = math.cos(math.radians(bearing_deg)), math.sin(math.radians(bearing_deg)), 0.0
        scatterers.append(PointScatterer(rcs_dbsm + gain_db, axis, beamwidth_deg))
    return scatterer_link(positions.tolist(), scatterers)

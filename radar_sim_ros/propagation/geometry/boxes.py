"""The boxes around posed objects, and whether they reach into a field of view."""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Boxes:
    """One for each object, in the radar's frame."""

    axes: Floats
    """(objects, 3, 3) as rows."""
    centres: Floats
    half_sizes: Floats
    """(objects, 3) along the axes, with a margin for moving parts."""

    def may_be_in_view(self, objects: Ints, fov_deg: tuple[float, float]) -> Bools:
        """Return False only for those of the `objects` that are wholly out of view."""
        centres, half_sizes = self.centres[objects], self.half_sizes[objects]
        azimuth, elevation = np.radians(fov_deg) / 2
        sine, cosine = np.sin(azimuth), np.cos(azimuth)
        # The inward normals of the view's two sides, and of the plane behind a narrow one.
        normals = np.array([[sine, sine, 1], [-cosine, cosine, 0], [0, 0, 0]])
        extents = (half_sizes[:, None] @ np.abs(self.axes[objects] @ normals))[:, 0]
        inside = centres @ normals + extents >= 0
        in_azimuth = inside.all(axis=1) if cosine >= 0 else inside[:, :2].any(axis=1)
        # The distance of each centre above or below the cone of the view's elevation.
        x, y, z = centres.T
        gap = np.abs(z) * np.cos(elevation) - np.hypot(x, y) * np.sin(elevation)
        return np.asarray(in_azimuth & (gap <= np.linalg.norm(half_sizes, axis=1)))

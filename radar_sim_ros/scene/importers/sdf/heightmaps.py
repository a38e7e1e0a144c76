"""A <heightmap>: terrain from an image or a GeoTIFF, laid out as Gazebo draws it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.assets.solids import Solid, split_quads
from radar_sim_ros.scene.importers.checks import check_count, parsing

IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm")
ELEVATION_MODELS = (".tif", ".tiff")
NODATA_TAG = 42113
"""GDAL's TIFF tag for the value of a cell that has no elevation."""
DEFAULT_NODATA = -9999


@dataclass(frozen=True)
class Heightmap:
    """The file's top row is at +y and its left column at -x; its edges are those of `size`."""

    path: Path
    size: tuple[float, ...]
    position: tuple[float, ...]
    """The position of the terrain's centre, at a height of zero."""

    def solid(self) -> Solid:
        try:
            with parsing(self.path):
                heights = self._heights()
        except UserError as error:
            raise UserError(f"{self.path}: {error}") from None
        rows, columns = heights.shape
        x = np.linspace(-0.5, 0.5, columns) * self.size[0]
        y = np.linspace(0.5, -0.5, rows) * self.size[1]
        vertices = np.stack([*np.meshgrid(x, y), heights], axis=-1).reshape(-1, 3)
        index = np.arange(heights.size).reshape(rows, columns)
        quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1)
        return Solid(vertices + self.position, split_quads(quads))

    def _heights(self) -> Floats:
        from PIL import Image

        with Image.open(self.path) as image:
            if min(image.size) < 2:
                raise UserError("needs at least 2 by 2 pixels")
            if self.path.suffix.lower() in ELEVATION_MODELS and len(image.getbands()) == 1:
                check_count(2 * (max(image.size) - 1) ** 2)
                nodata = float(getattr(image, "tag_v2", {}).get(NODATA_TAG, DEFAULT_NODATA))
                return _elevations(np.asarray(image, float), nodata, self.size[2])
            check_count(2 * (image.width - 1) * (image.height - 1))
            deep = image.mode.startswith("I")
            levels = np.asarray(image if deep else image.convert("RGBA").getchannel("R"), float)
        # Black is at zero, and the brightest pixel is at the full height even if it is not white.
        return levels * self.size[2] / max(levels.max(), 1)


def _elevations(metres: Floats, nodata: float, height: float) -> Floats:
    """Rescale elevations: the lowest keeps its value, and the highest is `height` above it.

    Gazebo pads the raster to a square on its right or bottom. The padding, and any cell without
    data, gets the lowest elevation.
    """
    known = np.isfinite(metres) & ~np.isclose(metres, nodata, rtol=1e-6, atol=0)
    if not known.any():
        raise UserError("holds no elevations")
    lowest = metres[known].min()
    above = np.where(known, metres - lowest, 0)
    above = np.pad(above, [(0, max(above.shape) - count) for count in above.shape])
    return lowest + above * height / (above.max() or 1)

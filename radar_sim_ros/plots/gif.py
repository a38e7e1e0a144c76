"""Write a looping GIF one picture at a time.

Pillow's own writer keeps every picture in memory. For 100 pictures of the demo's size, it adds 69
MB to the peak memory, and this writer adds 2 MB.
"""

from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

from radar_sim_ros.base.arrays import Ints

UNCHANGED = 255
"""The transparent palette entry, through which the previous picture shows."""


class GifWriter:
    """Uses the palette of `sample` for every picture, so that the colours do not flicker."""

    def __init__(self, file: BinaryIO, sample: Image.Image, seconds_each: float) -> None:
        self._file = file
        # Viewers slow down anything quicker than 20 ms, and GIF allows at most 655 s.
        self._milliseconds = int(np.clip(1000 * seconds_each, 20, 60_000))
        self._palette = sample.quantize(UNCHANGED, Image.Quantize.MAXCOVERAGE, kmeans=1)
        self._shown: Ints | None = None

    def add(self, picture: Image.Image) -> None:
        indexed = picture.quantize(palette=self._palette, dither=Image.Dither.NONE)
        indices = np.array(indexed)
        if self._shown is None:
            colours = self._palette.getpalette() or []
            indexed.putpalette(colours + [0] * (768 - len(colours)))
            self._file.writelines(GifImagePlugin.getheader(indexed, info={"loop": 0})[0])
        else:
            indexed.frombytes(np.where(indices == self._shown, UNCHANGED, indices).tobytes())
        self._file.writelines(
            GifImagePlugin.getdata(
                indexed, duration=self._milliseconds, transparency=UNCHANGED, disposal=1
            )
        )
        self._shown = indices

    def close(self) -> None:
        self._file.write(b";")
        self._file.close()

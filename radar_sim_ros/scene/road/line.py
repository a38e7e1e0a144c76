"""A curve on the ground, given by many points."""

from collections.abc import Iterator

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats

MAX_DEVIATION = 0.03
MAX_PIECE_LENGTH = 100.0
"""Metres. Limits on the straight pieces that approximate a curve."""


class Line:
    """A densely sampled curve. `stations` are the matching distances along the centre line."""

    def __init__(
        self, points: Complexes, stations: Floats | None = None, heights: Floats | None = None
    ) -> None:
        self.points = points
        self.metres = np.append(0, np.cumsum(np.abs(np.diff(points))))
        self.stations = self.metres if stations is None else stations
        self.heights = np.zeros(len(points)) if heights is None else heights
        self.length = float(self.metres[-1])
        tangents = np.gradient(points)
        self.directions = tangents / np.maximum(np.abs(tangents), 1e-12)

    def offset(self, left: float | Floats) -> "Line":
        return Line(self.points + 1j * left * self.directions, self.stations, self.heights)

    def reversed(self) -> "Line":
        return Line(self.points[::-1], self.stations[::-1], self.heights[::-1])

    def at(self, metres: float) -> tuple[complex, float]:
        """Return the position and heading at a distance along the curve."""
        place, direction = (
            np.interp(metres, self.metres, v) for v in (self.points, self.directions)
        )
        return complex(place), float(np.angle(direction))

    def chords(self, first: int, last: int) -> Iterator[tuple[complex, complex]]:
        """Yield the ends of chords that approximate the curve between two sample indices."""
        start, end = self.points[[first, last]]
        deviation = ((self.points[first:last] - start) * np.exp(-1j * np.angle(end - start))).imag
        if last - first > 1 and (
            abs(end - start) > MAX_PIECE_LENGTH or np.abs(deviation).max() > MAX_DEVIATION
        ):
            yield from self.chords(first, (first + last) // 2)
            yield from self.chords((first + last) // 2, last)
        else:
            yield complex(start), complex(end)

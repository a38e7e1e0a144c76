"""List the slabs that paths pass through as vertices of `Paths`, on the host."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Ints
from radar_sim_ros.propagation.paths import Interaction, Paths

END_MARGIN = 1e-5
"""The least fraction of a segment between a transmission and either end."""


@dataclass(frozen=True, eq=False)
class SlabVertices:
    """The transmissions of those paths that have any."""

    crossings: Mapping[str, np.ndarray]
    """The tables of `Crossings`, by name."""
    members: Ints
    """The indices of those paths."""
    passages: Ints
    """(segments, members)."""
    counts: Ints
    """(segments, members) the number of slabs in each passage."""

    @classmethod
    def of(cls, crossings: Mapping[str, np.ndarray], passages: Ints) -> "SlabVertices | None":
        """Take the (segments, paths) passages of all paths. Return None if all are free."""
        if not len(members := np.flatnonzero(passages.any(axis=0))):
            return None
        passages = passages.take(members, axis=1).astype(np.intp)
        counts = crossings["links"].take(4 * passages + 1).astype(np.intp) * (passages > 0)
        return cls(crossings, members, passages, counts)

    @property
    def most(self) -> int:
        """The most transmissions on one path."""
        return int(self.counts.sum(axis=0).max())

    def insert(self, paths: Paths) -> None:
        """Insert the transmissions among the vertices of `paths`. It has `most` spare columns."""
        turns, size = len(self.counts) - 1, len(self.members)
        # The column of the vertex that ends each segment.
        ends = self.counts.cumsum(axis=0) + np.arange(turns + 1)[:, None]
        flat = paths.kinds.T.ravel(), paths.objects.T.ravel(), *paths.points.T.reshape(3, -1)
        old = np.arange(turns)[:, None] * len(paths) + self.members
        vertices = [table.take(old) for table in flat]
        for table, values in zip(flat, vertices, strict=True):
            table.put(ends[:-1] * len(paths) + self.members, values)

        segment, row = self._rows()
        corners = np.pad(vertices[2:], ((0, 0), (1, 1), (0, 0))).reshape(3, -1)
        start = corners.take(segment, axis=1)
        span = corners.take(segment + size, axis=1) - start
        normal, point, face = (
            self.crossings[name].reshape(-1, 4).take(row, axis=0).T
            for name in ("slab", "entry", "face")
        )
        # A slab was recorded for a nearby ray, which may have gone the opposite way.
        slope, height = ((own * normal[:3]).sum(axis=0) for own in (span, point[:3] - start))
        share = np.clip(height / np.where(slope == 0, 1, slope), END_MARGIN, 1 - END_MARGIN)
        # Order the slabs along the segment itself, which may meet a grazed one's plane anywhere.
        ordered, from_end = np.argsort(segment + share.astype(float), kind="stable"), 0 * segment
        from_end[ordered] = self.counts.cumsum().take(segment[ordered]) - np.arange(len(segment))
        place = (ends.take(segment) - from_end) * len(paths) + self.members.take(segment % size)
        added = Interaction.TRANSMISSION, face[3], *(start + share * span)
        for table, value in zip(flat, added, strict=True):
            table.put(place, value)

    def _rows(self) -> Ints:
        """Return each slab's flat index in `passages`, and its row."""
        links, segment = self.crossings["links"], np.flatnonzero(self.passages)
        row, order, found = self.passages.take(segment), self.counts.take(segment), []
        while len(segment):
            found.append((segment, row))
            more = order > 1
            segment, row, order = segment[more], links.take(4 * row[more]), order[more] - 1
        return np.hstack(found)

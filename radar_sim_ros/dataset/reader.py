"""A data set's frames under one flat index."""

import operator
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np

from radar_sim_ros.base.text import unknown
from radar_sim_ros.dataset.contents import SPLITS, SequenceInfo, read_contents
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.recording.recording import Recording

MAX_CACHED_RECORDINGS = 1024
"""The number of sequences whose lists of frames are kept in memory."""


class Dataset:
    """The frames that `radar-sim dataset` wrote, sequence after sequence.

    It reads a frame when asked and keeps no file open, so it serves as a PyTorch map-style data
    set. An item is a `Frame`, or what `transform` makes of it. A data set that is not finished is
    refused, unless `partial` asks for its complete sequences.
    """

    def __init__(
        self,
        path: str | Path,
        split: str | None = None,
        *,
        radar: str | None = None,
        products: Collection[str] | None = None,
        transform: Callable[[Frame], Any] | None = None,
        partial: bool = False,
    ) -> None:
        self.path, self.manifest = Path(path).absolute(), read_contents(Path(path))
        if split not in (None, *SPLITS):
            raise UserError(f"{path}: {unknown('split', split, SPLITS)}")
        radars = {name for info in self.manifest.sequences for name in info.frames}
        if radar not in (None, *radars):
            raise UserError(f"{path}: {unknown('radar', radar, radars)}")
        self._radar, self._products, self._transform = radar, products, transform
        listed = [
            info
            for info in self.manifest.sequences
            if split in (None, info.split) and radar in (None, *info.frames)
        ]
        self.sequences = tuple(info for info in listed if info.folder(self.path).is_dir())
        if len(self.sequences) < len(listed) and not partial:
            raise UserError(
                f"{path}: only {len(self.sequences)} of {len(listed)} sequences are there; run "
                "radar-sim dataset again to finish it, or read those with partial=True"
            )
        self._starts = np.cumsum([0, *map(self._length, self.sequences)])
        self._indexed: dict[int, Recording] = {}
        if self.sequences:
            # A product that is not stored is reported here, not in a loader's worker.
            self.recording(self.sequences[0])

    def recording(self, sequence: SequenceInfo) -> Recording:
        """One of `sequences`, with this data set's radar and products."""
        if (recording := self._indexed.get(sequence.index)) is None:
            folder = sequence.folder(self.path)
            recording = Recording(folder).select(self._radar, self._products)
            if len(recording) != self._length(sequence):
                raise UserError(
                    f"{folder}: has {len(recording)} frames of {self._length(sequence)}; remove "
                    "it, and run radar-sim dataset again"
                )
            # Evict the newest. In a shuffled epoch, every sequence is equally likely to be next.
            if len(self._indexed) >= MAX_CACHED_RECORDINGS:
                self._indexed.popitem()
            self._indexed[sequence.index] = recording
        return recording

    def locate(self, position: SupportsIndex) -> tuple[SequenceInfo, int]:
        """The sequence that an item is from, and its position in that sequence's `recording`."""
        flat = operator.index(position)
        flat += len(self) * (flat < 0)
        if not 0 <= flat < len(self):
            raise IndexError(f"{self.path} has {len(self)} frames, and none at position {position}")
        number = int(np.searchsorted(self._starts, flat, "right")) - 1
        return self.sequences[number], flat - int(self._starts[number])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, position: SupportsIndex) -> Any:
        sequence, within = self.locate(position)
        frame = self.recording(sequence)[within]
        return self._transform(frame) if self._transform else frame

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        return (
            f"<Dataset {str(self.path)!r}: {len(self)} frames in {len(self.sequences)} sequences>"
        )

    def _length(self, info: SequenceInfo) -> int:
        return info.frames[self._radar] if self._radar else sum(info.frames.values())

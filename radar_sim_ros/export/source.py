"""A recording or a data set, as sequences of frames whose time runs forwards."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import groupby, zip_longest
from operator import itemgetter
from pathlib import Path

from radar_sim_ros.base.text import pluralise
from radar_sim_ros.dataset.contents import MANIFEST
from radar_sim_ros.dataset.reader import Dataset
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.recording.recording import Recording
from radar_sim_ros.recording.source import PERIOD, RecordedRadar

SPLITS = ("train", "val")
"""All three formats keep `test` for frames without labels, so our test split is their `val`."""


@dataclass(frozen=True, eq=False)
class Stream:
    """One radar's frames in one sequence. They can be read once."""

    name: str
    settings: list[RecordedRadar]
    """There are several if the radar was tuned while it was recorded."""
    frames: Iterator[tuple[Frame, RecordedRadar]]
    """Each with the settings that made it."""


@dataclass(frozen=True, eq=False)
class Sequence:
    name: str
    split: str
    streams: list[Stream]


class Source:
    """The frames that have labels and at least one of `products`."""

    def __init__(self, path: Path, radar: str | None, products: Collection[str]) -> None:
        self._path, self._products = path, products
        self._data: Dataset | Recording = (
            Dataset(path, radar=radar)
            if (path / MANIFEST).is_file()
            else Recording(path).select(radar)
        )
        self._left_out: dict[str, int] = {}
        self.exported = 0
        """The number of frames read so far."""

    def __len__(self) -> int:
        return len(self._data)

    def sequences(self, advance: Callable[[], None] = lambda: None) -> Iterator[Sequence]:
        """Read the sequences in turn, and call `advance` for each frame."""
        for name, split, recording in self._recordings():
            radars: dict[str, list[RecordedRadar]] = {}
            for radar in recording.radars.values():
                radars.setdefault(radar.name.rsplit(PERIOD, 1)[0], []).append(radar)
            runs = [
                groupby(self._numbered(recording, settings, advance), itemgetter(0))
                for settings in radars.values()
            ]
            for number, groups in enumerate(zip_longest(*runs)):
                streams = [
                    Stream(own, settings, map(itemgetter(1), group[1]))
                    for (own, settings), group in zip(radars.items(), groups, strict=True)
                    if group
                ]
                yield Sequence(f"{name}-{number}" if number else name, split, streams)
        if not self.exported:
            raise UserError(
                f"{self._path}: has no frame with {self._needs}; simulate it with those outputs"
            )

    def omissions(self) -> list[str]:
        return [
            f"Left out {pluralise(count, 'frame')} of '{name}' without {self._needs}"
            for name, count in self._left_out.items()
        ]

    @property
    def _needs(self) -> str:
        return f"both labels and {' or '.join(self._products)}"

    def _recordings(self) -> Iterator[tuple[str, str, Recording]]:
        if isinstance(self._data, Recording):
            yield f"{0:06d}", "train", self._data
            return
        for info in self._data.sequences:
            split = "train" if info.split == "train" else "val"
            yield f"{info.index:06d}", split, self._data.recording(info)

    def _numbered(
        self, recording: Recording, settings: list[RecordedRadar], advance: Callable[[], None]
    ) -> Iterator[tuple[int, tuple[Frame, RecordedRadar]]]:
        """Yield each usable frame, after the number of times that the clock has restarted."""
        wanted = [name for name in ("labels", *self._products) if name in settings[0].products]
        frames = ((f, radar) for radar in settings for f in recording.select(radar.name, wanted))
        restarts, last = 0, None
        for frame, radar in frames:
            advance()
            restarts += last is not None and frame.stamp <= last
            last = frame.stamp
            if frame.labels is None or frame.products.keys().isdisjoint(self._products):
                self._left_out[radar.name] = self._left_out.get(radar.name, 0) + 1
            else:
                self.exported += 1
                yield restarts, (frame, radar)

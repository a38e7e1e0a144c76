"""Any of radar-sim's outputs, as a sequence of frames."""

import copy
import operator
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import SupportsIndex

from radar_sim_ros import npz
from radar_sim_ros.base.packages import needed_for
from radar_sim_ros.base.text import unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import PRODUCT_FIELDS, Frame
from radar_sim_ros.recording.bag_layout import INDEX, UNFINISHED, unfinished_files
from radar_sim_ros.recording.npz_reader import VERSIONS, FolderSource
from radar_sim_ros.recording.source import PERIOD, RecordedRadar, Source


class Recording:
    """The frames in a bag, a folder of npz frames or one such frame, radar after radar.

    A frame is read when it is asked for and no file stays open, so a `Recording` can be pickled,
    forked or shared between threads.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._sources = {source.radar.name: source for source in _sources(self.path)}
        stored = (product for radar in self.radars.values() for product in radar.products)
        self._known = {*PRODUCT_FIELDS, *stored}
        self._products: Collection[str] = self._known

    @property
    def radars(self) -> dict[str, RecordedRadar]:
        return {name: source.radar for name, source in self._sources.items()}

    def radar(self, name: str | None = None) -> RecordedRadar:
        """The radar of that name, or the first."""
        for radar in self.radars.values():
            if name in (None, radar.name):
                return radar
        if periods := self.periods(name or ""):
            raise UserError(
                f"{self.path}: the settings of '{name}' changed while it was recorded; choose one "
                f"of {periods[0]} to {periods[-1]}"
            )
        raise UserError(f"{self.path}: {unknown('radar', name, self.radars)}")

    def periods(self, name: str) -> list[str]:
        """If a radar was tuned while it was recorded, list its names under each set of settings."""
        return [other for other in self._sources if other.startswith(name + PERIOD)]

    def select(
        self, radar: str | None = None, products: Collection[str] | None = None
    ) -> "Recording":
        """Return a view of only that radar's frames, or of only those products."""
        chosen = copy.copy(self)
        if radar is not None:
            names = self.periods(radar) or [self.radar(radar).name]
            chosen._sources = {name: self._sources[name] for name in names}
        if products is not None:
            chosen._products = (products,) if isinstance(products, str) else tuple(products)
            for product in chosen._products:
                if product not in self._known:
                    raise UserError(unknown("product", product, self._known))
                for name, stored in chosen.radars.items():
                    if product not in stored.products:
                        held = ", ".join(stored.products) or "no frames"
                        raise UserError(f"{self.path}: '{name}' has no {product}; it has {held}")
        return chosen

    def __len__(self) -> int:
        return sum(len(source.radar.indices) for source in self._sources.values())

    def __getitem__(self, position: SupportsIndex) -> Frame:
        """Return a frame by position. This equals its `index` only if no frame is missing."""
        rest = operator.index(position)
        rest += len(self) * (rest < 0)
        for source in self._sources.values():
            if 0 <= rest < len(source.radar.indices):
                return source.read(rest, self._products)
            rest -= len(source.radar.indices)
        raise IndexError(f"{self.path} has {len(self)} frames, and none at position {position}")

    def __iter__(self) -> Iterator[Frame]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        return f"<Recording {str(self.path)!r}: {len(self)} frames of {', '.join(self._sources)}>"


def _bag_sources(path: Path) -> Sequence[Source]:
    with needed_for(f"{path}: reading a bag"):
        from radar_sim_ros.recording.bag_reader import bag_sources
    return bag_sources(path)


def _sources(path: Path) -> Sequence[Source]:
    if not path.exists():
        raise UserError(f"{path}: there is no such file or folder")
    if path.suffix.lower() == ".npz" and path.is_file():
        if not path.with_name(npz.INFO).is_file():
            raise UserError(f"{path}: needs the {npz.INFO} of its run beside it, for the axes")
        return [FolderSource(path.parent, path)]
    mcap_file = path.suffix.lower() == ".mcap" and path.is_file()
    if mcap_file or (path / INDEX).is_file() or unfinished_files(path):
        return _bag_sources(path)
    if (path / npz.INFO).is_file():
        return [FolderSource(path)]
    # Ignore an info.json of another program, unless there are frames beside it.
    folders = [info.parent for info in sorted(path.glob(f"*/{npz.INFO}"))]
    folders = [
        folder
        for folder in folders
        if any(folder.glob(npz.FRAME_PATTERN))
        or any(npz.written_files(folder, f) for f in VERSIONS)
    ]
    if folders:
        sources = [FolderSource(folder) for folder in folders]
        if len({source.radar.name for source in sources}) < len(sources):
            raise UserError(f"{path}: several of its folders hold the same radar; name one of them")
        return sources
    if any(path.glob("*.mcap")):
        return _bag_sources(path)
    if (path / UNFINISHED).is_dir():
        raise UserError(f"{path}: was never closed, and holds no whole frame")
    raise UserError(
        f"{path}: is not an output of radar-sim: a bag with its {INDEX}, an .mcap file, a folder "
        f"of npz frames with their {npz.INFO}, one of those frames, or a folder in a data set's "
        "sequences"
    )

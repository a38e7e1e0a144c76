"""Read `manifest.json` with the standard library alone."""

from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

from radar_sim_ros.base.atomic_files import check_version, read_json, reading
from radar_sim_ros.errors import UserError

FORMAT = "radar_sim_ros/dataset"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SEQUENCES = "sequences"
SPLITS = ("train", "test")


@dataclass(frozen=True)
class SequenceInfo:
    index: int
    split: Literal["train", "test"]
    seed: int
    frames: dict[str, int]
    """The number of frames, by radar."""
    digest: str

    def folder(self, root: Path) -> Path:
        """Return the sequence's folder, which exists only once the sequence is complete."""
        return root / SEQUENCES / f"{self.index:06d}"


def manifest_values(folder: Path) -> dict[str, Any]:
    """Return the JSON of the manifest in `folder`, if its format and version are known."""
    path = folder / MANIFEST
    if not path.exists():
        raise UserError(f"{folder}: is not a data set, since it has no {MANIFEST}")
    values = read_json(path)
    if not isinstance(values, dict) or values.get("format") != FORMAT:
        raise UserError(f"{path}: is not a file in the format {FORMAT}")
    if isinstance(found := values.get("format_version"), int):
        check_version(path, found, FORMAT_VERSION)
    return values


def read_contents(folder: Path) -> SimpleNamespace:
    """Return the manifest with its keys as attributes, and a `SequenceInfo` for each sequence."""
    values = manifest_values(folder)
    with reading(folder / MANIFEST):
        options = {
            k: tuple(v) if isinstance(v, list) else v for k, v in dict(values["options"]).items()
        }
        sequences = tuple(map(_sequence, values["sequences"]))
    return SimpleNamespace(
        **values | {"options": SimpleNamespace(**options), "sequences": sequences}
    )


def _sequence(values: dict[str, Any]) -> SequenceInfo:
    info = SequenceInfo(**{key: values[key] for key in SequenceInfo.__annotations__})
    counts = (info.index, *dict.values(info.frames))
    if info.split not in SPLITS or not all(isinstance(n, int) and n >= 0 for n in counts):
        raise ValueError
    return info

"""`manifest.json`: how a data set was made, and the sequences that it is to hold."""

from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from radar_sim_ros import __version__
from radar_sim_ros.base.atomic_files import check_version, read_json
from radar_sim_ros.base.settings import Settings, validate
from radar_sim_ros.dataset.template import DatasetOptions
from radar_sim_ros.errors import UserError

FORMAT = "radar_sim_ros/dataset"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SEQUENCES = "sequences"
SCENARIO = "scenario.yaml"
LIBRARIES = ("sionna-rt", "mitsuba", "drjit", "finufft", "numpy", "scipy", "rosbags")


class SequenceInfo(Settings):
    index: int
    split: Literal["train", "test"]
    seed: int
    frames: dict[str, int]
    """The number of frames, by radar."""
    digest: str

    def folder(self, root: Path) -> Path:
        """Return the sequence's folder, which exists only once the sequence is complete."""
        return root / SEQUENCES / f"{self.index:06d}"


class Manifest(Settings):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    versions: dict[str, str]
    seed: int
    options: DatasetOptions
    scenario: dict[str, Any]
    """The scenario as written, with its distributions."""
    sequences: tuple[SequenceInfo, ...]


def versions() -> dict[str, str]:
    """Return the versions of the software that determines a sequence's bytes."""
    return {"radar_sim_ros": __version__} | {name: metadata.version(name) for name in LIBRARIES}


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.exists():
        raise UserError(f"{folder}: is not a data set, since it has no {MANIFEST}")
    values = read_json(path)
    if not isinstance(values, dict) or values.get("format") != FORMAT:
        raise UserError(f"{path}: is not a file in the format {FORMAT}")
    if isinstance(found := values.get("format_version"), int):
        check_version(path, found, FORMAT_VERSION)
    return validate(Manifest, values, path, folder)

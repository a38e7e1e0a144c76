"""`manifest.json`: how a data set was made, and the sequences that it is to hold."""

from importlib import metadata
from pathlib import Path
from typing import Any

from radar_sim_ros import __version__
from radar_sim_ros.base.settings import Settings, validate
from radar_sim_ros.dataset.contents import FORMAT, FORMAT_VERSION, MANIFEST, manifest_values
from radar_sim_ros.dataset.contents import SEQUENCES as SEQUENCES
from radar_sim_ros.dataset.contents import SequenceInfo as SequenceInfo
from radar_sim_ros.dataset.template import DatasetOptions

SCENARIO = "scenario.yaml"
LIBRARIES = ("sionna-rt", "mitsuba", "drjit", "llvmlite", "numpy", "scipy", "rosbags")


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
    return validate(Manifest, manifest_values(folder), folder / MANIFEST, folder)

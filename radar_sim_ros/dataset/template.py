"""A scenario file with variation, and its `dataset` block."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from radar_sim_ros.base.settings import Fraction, Settings, read_yaml, validate
from radar_sim_ros.errors import UserError

MAX_SEQUENCES = 10**6


class DatasetOptions(Settings):
    """The `dataset` block."""

    sequences: int = Field(default=10, ge=1, le=MAX_SEQUENCES)
    test_share: Fraction = 0.2
    format: Literal["npz", "mcap"] = "npz"
    outputs: tuple[str, ...] | None = Field(default=None, min_length=1)
    """Overrides the `outputs` of every radar."""
    frames: int | None = Field(default=None, ge=1, le=10**9)
    """Frames per radar in each sequence. Overrides `duration`."""
    int16: bool = False
    compress: bool = False

    @field_validator("format", mode="before")
    @classmethod
    def _in_any_case(cls, name: Any) -> Any:
        return name.lower() if isinstance(name, str) else name

    @field_validator("outputs")
    @classmethod
    def _in_any_order(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return names and tuple(sorted(set(names)))

    def split(self, index: int) -> Literal["train", "test"]:
        """Spread the test sequences evenly, so that adding sequences changes no earlier split."""
        before, after = (math.floor(n * self.test_share + 0.5) for n in (index, index + 1))
        return "test" if after > before else "train"


class _Fixed(Settings):
    """The keys that cannot hold a distribution."""

    seed: int = Field(default=0, ge=0, lt=2**63)
    dataset: DatasetOptions = DatasetOptions()


@dataclass(frozen=True, eq=False)
class Template:
    source: str
    """The file, for messages."""
    folder: Path
    """The absolute folder that the file's paths are relative to."""
    values: dict[str, Any]
    """The file's keys as written, without `seed` and `dataset`."""
    seed: int
    options: DatasetOptions

    def sequence_seed(self, index: int) -> int:
        """Return a hashed seed, so that data sets with neighbouring seeds share no sequence."""
        digest = hashlib.sha256(f"{self.seed}/{index}".encode()).digest()
        return int.from_bytes(digest[:8], "little") >> 1


def load_template(path: Path, seed: int | None = None, **options: Any) -> Template:
    """Read a template. `seed` and the `options` that are not None override the file's."""
    try:
        # Round-trip through JSON, so that the manifest holds exactly the values that are sampled.
        values = json.loads(json.dumps(read_yaml(path), default=str))
    except (TypeError, ValueError) as error:
        raise UserError(f"{path}: is not a plain tree of keys and values: {error}") from None
    own = {
        key: value for key in _Fixed.model_fields if (value := values.pop(key, None)) is not None
    }
    fixed = validate(_Fixed, own, path, path.parent)
    given = fixed.dataset.model_dump() | _set(options)
    chosen = validate(DatasetOptions, given, "the command line", path.parent)
    seed = fixed.seed if seed is None else seed
    return Template(str(path), path.parent.absolute(), values, seed, chosen)


def _set(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}

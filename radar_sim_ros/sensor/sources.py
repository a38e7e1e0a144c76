"""The ways of naming a sensor: a preset, a YAML file, a TI profile or a mapping."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radar_sim_ros.base.settings import read_yaml, unknown, validate
from radar_sim_ros.base.user_files import is_file, path_in
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor.sensor import Sensor
from radar_sim_ros.sensor.ti import Profile, is_profile

PRESETS = {path.stem: path for path in Path(__file__).with_name("presets").glob("*.yaml")}
COMPLETE_PATTERN_KEYS = {"model", "cuts", "table"}
"""A pattern with one of these keys takes nothing from the one that it replaces."""
PROFILE_KEYS = ("profile", "board", "subframe")

_Source = tuple[dict[str, Any], Path, Path | None]


@dataclass(frozen=True)
class Subframe:
    sensor: Sensor
    time_offset: float
    """Seconds after the first sub-frame."""


def load_sensor(source: str | Path | dict[str, Any], folder: Path = Path()) -> Sensor:
    """A sensor from a preset's name, a YAML file or TI profile (in `folder`), or a mapping."""
    return _build_sensor(*_mapping(source, folder))


def load_subframes(source: str | Path | dict[str, Any], folder: Path = Path()) -> list[Subframe]:
    """A sensor for each sub-frame of a TI profile. Any other source gives just one."""
    offsets = time_offsets(source, folder)
    values, folder, path = _mapping(source, folder)
    if len(offsets) == 1:
        return [Subframe(_build_sensor(values, folder, path), 0.0)]
    return [
        Subframe(_build_sensor(values | {"subframe": number}, folder, path), offset)
        for number, offset in enumerate(offsets)
    ]


def with_sensor_processing(source: Any, own: Any, folder: Path = Path()) -> Any:
    """Return the `processing` block of a sensor's file or mapping, overridden by the keys `own`."""
    if not isinstance(source, str | Path | dict):
        return own
    values, _, path = _mapping(source, folder)
    with _errors_prefixed(path, values):
        return _merge(_processing_in(values), own)


def _processing_in(values: dict[str, Any]) -> dict[str, Any]:
    """Return a sensor's `processing` block. It names no code, as sensor files are passed around."""
    block = values.get("processing", {})
    if not isinstance(block, dict):
        raise UserError(f"processing: should be a mapping, got {block!r:.80}")
    if "processor" in block:
        raise UserError("processing: a sensor takes no `processor`; move it to the radar's block")
    return block


def time_offsets(source: str | Path | dict[str, Any], folder: Path) -> list[float]:
    """Seconds from the first of a source's sub-frames to each."""
    values, folder, path = _mapping(source, folder)
    if "profile" not in values or "subframe" in values:
        return [0.0]
    with _errors_prefixed(path, values):
        return _profile(values, folder).time_offsets


def _mapping(source: str | Path | dict[str, Any], folder: Path) -> _Source:
    """The keys that a source holds, the folder that their paths start from, and its file."""
    if isinstance(source, dict):
        return source, folder, None
    path = PRESETS.get(str(source).lower(), path_in(folder, source))
    if is_profile(path):
        return {"profile": path}, Path(), path
    if not path.suffix and not is_file(path):
        raise UserError(unknown("sensor preset", source, PRESETS))
    return read_yaml(path), path.parent, path


def _build_sensor(values: dict[str, Any], folder: Path, path: Path | None) -> Sensor:
    with _errors_prefixed(path, values):
        whole = _apply_overrides(values, folder)
    return validate(Sensor, whole, path or "sensor", folder)


@contextmanager
def _errors_prefixed(path: Path | None, values: dict[str, Any]) -> Iterator[None]:
    """Start errors with the sensor file's name. A profile's errors already have theirs."""
    try:
        yield
    except UserError as error:
        if path in (None, values.get("profile")):
            raise
        raise UserError(f"{path}: {error}") from None


def resolve_sensor(source: Any, folder: Path) -> Any:
    """Resolve a scenario's `sensor` key to a `Sensor`, or to a complete, unchecked mapping."""
    try:
        if isinstance(source, str | Path):
            return load_sensor(source, folder)
        return _apply_overrides(source, folder) if isinstance(source, dict) else source
    except UserError as error:
        raise ValueError(str(error)) from None


def _profile(values: dict[str, Any], folder: Path) -> Profile:
    name = values["profile"]
    if "preset" in values:
        raise UserError("give `preset` or `profile`, not both; a profile takes a `board`")
    if not isinstance(name, str | Path):
        raise UserError(f"profile: should be the name of a TI .cfg file, got {name!r:.80}")
    return Profile(path_in(folder, name), values.get("board"))


def _apply_overrides(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Apply the other keys as overrides to the sensor that `preset` or `profile` names, if any."""
    _processing_in(values)
    values = {key: value for key, value in values.items() if key != "processing"}
    overrides = {key: value for key, value in values.items() if key not in PROFILE_KEYS}
    if "profile" in values:
        return _merge(_profile(values, folder).sensor(values.get("subframe")), overrides)
    for key in PROFILE_KEYS:
        if key in values:
            raise UserError(f"`{key}` goes with `profile`, the name of a TI .cfg file")
    if "preset" not in values:
        return values
    name = str(overrides.pop("preset"))
    if name.lower() not in PRESETS:
        raise UserError(unknown("sensor preset", name, PRESETS))
    return _merge(read_yaml(PRESETS[name.lower()]), overrides)


def _merge(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)) or COMPLETE_PATTERN_KEYS & set(over):
        return over
    return base | {key: _merge(base.get(key), value) for key, value in over.items()}

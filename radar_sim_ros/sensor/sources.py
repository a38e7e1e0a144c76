"""The ways of naming a sensor: a preset, a YAML file, a TI profile or a mapping."""

from pathlib import Path
from typing import Any

from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor.sensor import Sensor
from radar_sim_ros.sensor.ti import read_profile
from radar_sim_ros.settings import read_yaml, unknown, validate
from radar_sim_ros.user_files import is_file, path_in

PRESETS = {path.stem: path for path in Path(__file__).with_name("presets").glob("*.yaml")}
WHOLE_PATTERNS = {"model", "cuts", "table"}
"""A pattern with one of these keys takes nothing from the one that it replaces."""


def load_sensor(source: str | Path | dict[str, Any], folder: Path = Path()) -> Sensor:
    """A sensor from a preset's name, a YAML or TI `.cfg` file (in `folder`), or a mapping."""
    if isinstance(source, dict):
        return validate(Sensor, _over_base(source, folder), "sensor", folder)
    path = PRESETS.get(str(source).lower(), path_in(folder, source))
    if path.suffix.lower() == ".cfg":
        return validate(Sensor, read_profile(path), path, folder)
    if not path.suffix and not is_file(path):
        raise UserError(unknown("sensor preset", source, PRESETS))
    values = read_yaml(path)
    try:
        values = _over_base(values, path.parent)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return validate(Sensor, values, path, path.parent)


def resolve_sensor(source: Any, folder: Path) -> Any:
    """What a scenario's `sensor` key stands for: a `Sensor`, or a whole mapping yet to check."""
    try:
        if isinstance(source, str | Path):
            return load_sensor(source, folder)
        return _over_base(source, folder) if isinstance(source, dict) else source
    except UserError as error:
        raise ValueError(str(error)) from None


def _over_base(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Lay the other keys over what `preset`, or `profile` and `board`, name, if anything."""
    overrides = dict(values)
    if "profile" in values:
        profile, board = overrides.pop("profile"), overrides.pop("board", None)
        if "preset" in values:
            raise UserError("give `preset` or `profile`, not both; a profile takes a `board`")
        if not isinstance(profile, str | Path):
            raise UserError(f"profile: should be the name of a TI .cfg file, got {profile!r:.80}")
        return _merge(read_profile(path_in(folder, profile), board), overrides)
    if "board" in values:
        raise UserError("`board` goes with `profile`, the name of a TI .cfg file")
    if "preset" not in values:
        return values
    name = str(overrides.pop("preset"))
    if name.lower() not in PRESETS:
        raise UserError(unknown("sensor preset", name, PRESETS))
    return _merge(read_yaml(PRESETS[name.lower()]), overrides)


def _merge(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)) or WHOLE_PATTERNS & set(over):
        return over
    return base | {key: _merge(base.get(key), value) for key, value in over.items()}

"""The scenario's keys that can change while it runs, under dotted names such as `weather.wind`."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast, get_args

from radar_sim_ros.base.settings import Settings, unknown, validate
from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.frame_ids import check_frame_ids
from radar_sim_ros.scenario.scenario import MAX_TRACES, Radar, Scenario
from radar_sim_ros.scene.weather import Weather

MOUNTING = ("position", "rpy_deg")
NONE = "none"
"""Stands for a key that is not set, as a ROS parameter always has a value."""

S = TypeVar("S", bound=Settings)


class Tunable(NamedTuple):
    value: Any
    """A number, flag or text, or a list of numbers. A table is JSON text."""
    optional: bool
    constraints: str


def tunables(scenario: Scenario) -> dict[str, Tunable]:
    """List the keys. A radar that moves by its own script has no mounting to change."""
    found = dict(_flattened("weather", scenario.weather))
    for radar in scenario.radars:
        found |= _flattened(f"{radar.name}.processing", radar.processing)
        found |= _flattened(f"{radar.name}.waveform", radar.sensor.waveform)
        for key in () if radar.scripted else MOUNTING:
            found[f"{radar.name}.{key}"] = Tunable(list(getattr(radar, key)), False, "3 numbers")
    return found


def check_names(names: Iterable[str], known: Collection[str]) -> None:
    """Refuse a name that is not `known`, but lies in one of its blocks, such as `weather`."""
    blocks = tuple({name.rpartition(".")[0] + "." for name in known})
    for name in names:
        if name.startswith(blocks) and name not in known:
            raise UserError(unknown("parameter", name, known))


def tuned(scenario: Scenario, values: Mapping[str, Any]) -> Scenario:
    """Return the scenario with these values of its `tunables`, checked as in a file."""
    known, changes = tunables(scenario), dict[str, Any]()
    for name, value in values.items():
        if value != known[name].value:
            *blocks, key = name.split(".")
            block = changes
            for part in blocks:
                block = block.setdefault(part, {})
            block[key] = _parsed(value, known[name])
    if not changes:
        return scenario
    # A radar may be named `weather`.
    air = {k: v for k, v in changes.get("weather", {}).items() if k in Weather.model_fields}
    weather = validate(Weather, scenario.weather.model_dump() | air, "weather", Path())
    radars = tuple(_tuned_radar(radar, changes.get(radar.name, {})) for radar in scenario.radars)
    try:
        check_frame_ids([(r, r.frame_id) for r in radars], scenario.objects, scenario.world_frame)
    except ValueError as error:
        raise UserError(str(error)) from None
    return with_settings(scenario, radars, weather)


def with_settings(scenario: Scenario, radars: tuple[Radar, ...], weather: Weather) -> Scenario:
    changed = _replaced(scenario, radars=radars, weather=weather)
    changed._source = scenario.source
    return changed


def _tuned_radar(radar: Radar, changes: Mapping[str, Any]) -> Radar:
    if not changes:
        return radar
    sensor = _merged(radar.sensor.model_dump(), {"waveform": changes.get("waveform", {})})
    processing = _merged(radar.processing.model_dump(), changes.get("processing", {}))
    values = {key: changes.get(key, getattr(radar, key)) for key in MOUNTING}
    values |= {"sensor": sensor if "waveform" in changes else radar.sensor}
    values |= {"processing": processing | {"processor": radar.processing.processor}}
    checked = validate(Radar, values | {"name": radar.name}, radar.name, Path())
    if radar.solver.trace_count(checked.sensor.waveform.chirps) > MAX_TRACES:
        raise UserError(f"{radar.name}: that is over the limit of {MAX_TRACES:,} traces a frame")
    return _replaced(radar, **{key: getattr(checked, key) for key in values})


def _replaced(settings: S, **changes: Any) -> S:
    """Copy without the cached properties, which `model_copy` would keep."""
    values = {name: getattr(settings, name) for name in type(settings).model_fields}
    return cast(S, type(settings).model_construct(**values | changes))


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    own = {k: _merged(base[k], v) if isinstance(v, dict) else v for k, v in over.items()}
    return {**base, **own}


def _flattened(prefix: str, settings: Settings) -> Iterator[tuple[str, Tunable]]:
    for key, field in type(settings).model_fields.items():
        name, value = f"{prefix}.{key}", getattr(settings, key)
        if field.exclude:  # It names code, which nobody on the network may choose.
            continue
        if isinstance(value, Settings):
            yield from _flattened(name, value)
        else:
            optional = type(None) in get_args(field.annotation)
            yield name, Tunable(_plain(value), optional, _constraints(type(settings))[key])


@cache
def _constraints(model: type[Settings]) -> dict[str, str]:
    """Return what each key accepts, as JSON Schema."""
    return {
        key: json.dumps({k: v for k, v in schema.items() if k not in ("title", "default")})
        for key, schema in model.model_json_schema()["properties"].items()
    }


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(value) if value and isinstance(value[0], int | float) else json.dumps(value)
    return NONE if value is None else value


def _parsed(value: Any, tunable: Tunable) -> Any:
    """`ros2 param set` sends a table as text, and also `1e-4` and a list like [1, 0.5]."""
    if isinstance(value, str) and value.startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return None if tunable.optional and value == NONE else value

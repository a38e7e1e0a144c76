"""The result of a calibration, and its sensor file."""

import textwrap
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path
from typing import Any, TypeVar

from ruamel.yaml import YAML

from radar_sim_ros.base.settings import Settings, validate
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.sensor import Sensor

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Fit:
    """A sensor with its processing."""

    sensor: Sensor
    processing: ProcessingSettings
    notes: tuple[str, ...] = ()
    """What the data could not tell, or the model could not match."""

    def with_sensor(self, **keys: Any) -> "Fit":
        return replace(self, sensor=changed(self.sensor, keys))

    def with_processing(self, **keys: Any) -> "Fit":
        processor = {"processor": self.processing.processor}
        return replace(self, processing=changed(self.processing, keys).model_copy(update=processor))

    def noting(self, note: str) -> "Fit":
        return replace(self, notes=(*self.notes, note))

    @property
    def values(self) -> dict[str, Any]:
        """The keys of a complete sensor file."""
        processing = {"processing": self.processing.model_dump(mode="json")}
        return _without_nulls(self.sensor.model_dump(mode="json") | processing)

    def changes(self, start: "Fit") -> dict[str, tuple[Any, Any]]:
        """Each dotted key whose value differs from that in `start`, with both values."""
        before, after = _flat(start.values), _flat(self.values)
        both = {key: (before.get(key), after.get(key)) for key in after | before}
        return {key: pair for key, pair in both.items() if pair[0] != pair[1]}

    def text(self) -> str:
        yaml, text = YAML(typ="safe", pure=True), StringIO()
        yaml.representer.sort_base_mapping_type_on_output = False
        yaml.width = 4096
        yaml.dump(self.values, text)
        notes = ["Fitted by radar-sim calibrate.", *self.notes]
        comments = (line for note in notes for line in textwrap.wrap(" ".join(note.split()), 98))
        return "".join(f"# {line}\n" for line in comments) + text.getvalue()


def changed(settings: S, keys: dict[str, Any]) -> S:
    """Return checked settings with some keys replaced. A mapping changes only the keys it has."""
    values = settings.model_dump()
    for key, value in keys.items():
        merges = isinstance(value, dict) and isinstance(values.get(key), dict)
        values[key] = values[key] | value if merges else value
    return validate(type(settings), values, "the fitted sensor", Path())


def _without_nulls(values: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in values.items() if value is not None}
    return {k: _without_nulls(v) if isinstance(v, dict) else v for k, v in kept.items()}


def _flat(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat

"""A scenario's radar whose profile has sub-frames becomes one radar for each."""

from pathlib import Path
from typing import Any

from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor.sources import load_subframes, time_offsets, with_sensor_processing


def one_radar_per_subframe(entries: Any, folder: Path) -> Any:
    """`front` becomes `front_0`, `front_1` and so on, each delayed by its sub-frame's start.

    The added radars go to the end, so that errors give each entry's own place in the list.
    """
    if not isinstance(entries, list | tuple):
        return entries
    expanded = [_expanded(entry, folder) for entry in entries]
    return [radars[0] for radars in expanded] + [r for radars in expanded for r in radars[1:]]


def _expanded(entry: Any, folder: Path) -> list[Any]:
    """Return an entry's radars. A faulty entry is left for the radar's own checks to report."""
    if not (isinstance(entry, dict) and "name" in entry):
        return [entry]
    source = entry.get("sensor")
    try:
        start = float(entry.get("time_offset", 0))
        if not isinstance(source, str | Path | dict) or len(time_offsets(source, folder)) == 1:
            return [entry]
    except (UserError, TypeError, ValueError):
        return [entry]
    try:
        subframes = load_subframes(source, folder)
    except UserError as error:
        raise ValueError(f"'{entry['name']}': {error}") from None
    entry = entry | {
        "processing": with_sensor_processing(source, entry.get("processing", {}), folder)
    }
    return [
        entry
        | {"name": f"{entry['name']}_{n}", "sensor": s.sensor, "time_offset": start + s.time_offset}
        for n, s in enumerate(subframes)
    ]

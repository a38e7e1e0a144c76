"""nuScenes' relational tables and their vocabulary."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from radar_sim_ros.export.json_list import JsonList, Row, json_list
from radar_sim_ros.export.scans import Box

TABLES = (
    *("attribute", "calibrated_sensor", "category", "ego_pose", "instance", "log", "map"),
    *("sample", "sample_annotation", "sample_data", "scene", "sensor", "visibility"),
)
CATEGORIES = {
    "car": "vehicle.car",
    "van": "vehicle.car",
    "truck": "vehicle.truck",
    "bus": "vehicle.bus.rigid",
    "motorcycle": "vehicle.motorcycle",
    "cyclist": "vehicle.bicycle",
    "parked_bicycle": "vehicle.bicycle",
    "pedestrian": "human.pedestrian.adult",
    "barrier": "movable_object.barrier",
    "pole": "static.manmade",
    "sign": "static.manmade",
}
OTHER = "static.other"
"""For any other class. The devkit cannot draw a category that it does not know."""
ATTRIBUTES = (
    *("vehicle.moving", "vehicle.stopped", "vehicle.parked"),
    *("cycle.with_rider", "cycle.without_rider"),
    *("pedestrian.moving", "pedestrian.standing", "pedestrian.sitting_lying_down"),
)
VISIBILITIES = {"1": (0, 40), "2": (40, 60), "3": (60, 80), "4": (80, 100)}
"""The visible percentage of an object, by token."""


def token(*key: object) -> str:
    return hashlib.blake2b(repr(key).encode(), digest_size=16).hexdigest()


def attribute_tokens(box: Box, moving: bool, has_moved: bool) -> list[str]:
    if box.category in ("cyclist", "motorcycle"):
        name = "cycle.with_rider"
    elif box.category == "parked_bicycle":
        name = "cycle.without_rider"
    elif box.category == "pedestrian":
        name = "pedestrian.moving" if moving else "pedestrian.standing"
    elif box.category in ("car", "van", "truck", "bus"):
        name = "vehicle.moving" if moving else "vehicle.stopped" if has_moved else "vehicle.parked"
    else:
        return []
    return [token("attribute", name)]


def visibility_token(occlusion: float) -> str:
    """Return an empty token if the occlusion is not known."""
    if math.isnan(occlusion):
        return ""
    return str(1 + sum(100 * (1 - occlusion) > high for _, high in VISIBILITIES.values()))


@contextmanager
def open_tables(folder: Path) -> Iterator[dict[str, JsonList]]:
    """Open every table, and fill those that do not depend on the recording."""
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / f"{name}.json").open("w")) for name in TABLES}
        tables = {name: stack.enter_context(json_list(file)) for name, file in files.items()}
        categories = dict.fromkeys([*CATEGORIES.values(), OTHER])
        for table, names in (("category", categories), ("attribute", ATTRIBUTES)):
            for name in names:
                tables[table].append({"token": token(table, name), "name": name, "description": ""})
        for key, (low, high) in VISIBILITIES.items():
            text = f"The radars see {low} to {high}% of the object."
            tables["visibility"].append(
                {"token": key, "level": f"v{low}-{high}", "description": text}
            )
        yield tables


class LinkedRows:
    """Rows that `prev` and `next` link. Each is written as soon as its successor is known."""

    def __init__(self, table: JsonList, *key: object) -> None:
        self._table, self._key = table, key
        self._held: Row | None = None
        self.length = 0

    def token(self, position: int) -> str:
        return token(*self._key, position)

    def append(self, row: Row) -> None:
        own = self.token(self.length)
        if self._held:
            self._table.append(self._held | {"next": own})
        self._held = {"token": own, **row, "prev": self._held["token"] if self._held else ""}
        self.length += 1

    def close(self) -> None:
        if self._held:
            self._table.append(self._held | {"next": ""})

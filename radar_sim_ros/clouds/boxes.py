"""The objects in each frame, from a table or from the simulator's labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Records
from radar_sim_ros.base.csv_table import read_table
from radar_sim_ros.clouds.cloud import BOX, Cloud
from radar_sim_ros.clouds.columns import ANGLE, LENGTH, POINT_QUANTITIES, Quantity, Selection
from radar_sim_ros.clouds.files import table_columns
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.classes import labelled_class

BOX_QUANTITIES = {
    "frame": POINT_QUANTITIES["frame"],
    "class": Quantity("class label category type", {}),
    **{name: Quantity(name, LENGTH) for name in ("x", "y", "length", "width")},
    "heading": Quantity("heading yaw", ANGLE),
}
GEOMETRY = ("x", "y", "length", "width", "heading")


def with_boxes(frames: list[Cloud], path: Path) -> list[Cloud]:
    """Give each frame its rows of the table in `path`."""
    table = read_table(path)
    found = Selection(table_columns(table), BOX_QUANTITIES, {})
    numbers, boxes = found.values("frame"), np.empty(len(table.values), BOX)
    for name in GEOMETRY:
        boxes[name] = found.values(name)
    if (labels := table.words.get(found.index("class"))) is None:
        raise UserError(f"{path}: its classes are numbers; write names such as car")
    names = {label: labelled_class(label) or label.lower() or "unknown" for label in set(labels)}
    boxes["class"] = [names[label] for label in labels]
    known = {frame.number for frame in frames}
    if len(known) < len(frames):
        raise UserError(f"{path}: cannot be matched to the clouds, since some share a frame number")
    if known.isdisjoint(numbers.tolist()):
        raise UserError(
            f"{path}: has frames {numbers.min():g} to {numbers.max():g}, and none of the clouds' "
            f"{min(known):g} to {max(known):g}"
        )
    order = np.argsort(numbers, kind="stable")
    listed, starts = np.unique(numbers[order], return_index=True)
    by_frame = dict(zip(listed.tolist(), np.split(boxes[order], starts[1:]), strict=True))
    return [replace(frame, boxes=by_frame.get(frame.number, boxes[:0])) for frame in frames]


def label_boxes(labels: Records, classes: Sequence[str]) -> Records:
    """Convert a simulated frame's labels. Scenery has no box worth the name."""
    boxes = np.empty(len(labels), BOX)
    boxes["class"] = np.array(classes)[labels["class_id"]]
    boxes["x"], boxes["y"] = labels["center"][:, :2].T
    boxes["length"], boxes["width"] = labels["size"][:, :2].T
    boxes["heading"] = labels["heading"]
    return boxes[boxes["class"] != "scenery"]

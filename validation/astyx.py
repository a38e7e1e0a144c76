"""Write the first half of the Astyx clouds in a general form: python -m validation.astyx DIR"""

import csv
import sys
from pathlib import Path

import numpy as np

from validation.checks import MissingData

FRAMES = Path(__file__).parents[2] / "shared/data/clouds/astyx/frames.npz"
FITTED = 182
"""The other frames are kept for checking what was fitted to these."""


def convert(folder: Path, first: int = 0, count: int = FITTED) -> None:
    """Write `points.npy` and `boxes.csv`, for `radar-sim compare` and `calibrate`."""
    if not FRAMES.is_file():
        raise MissingData("../shared/data/clouds/astyx is absent")
    data = dict(np.load(FRAMES))
    frame = np.repeat(np.arange(len(data["count"])), data["count"])
    columns = frame, *data["xyz_cm"], data["velocity_mm_s"], data["level_half_db"] / 2
    points = np.rec.fromarrays(columns, names="frame,x_cm,y_cm,z_cm,velocity_mm_s,level")
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "points.npy", points[(first <= frame) & (frame < first + count)])
    boxes = data["box_frame"], data["box_class"], *data["box_center"].T[:2], *data["box_size"].T[:2]
    with (folder / "boxes.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["frame", "class", "x", "y", "length", "width", "heading"])
        rows = zip(*boxes, data["box_heading"], strict=True)
        writer.writerows(row for row in rows if first <= row[0] < first + count)


if __name__ == "__main__":
    try:
        convert(Path(sys.argv[1]))
    except MissingData as error:
        raise SystemExit(str(error)) from None

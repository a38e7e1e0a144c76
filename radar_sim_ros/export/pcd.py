"""A cloud as nuScenes stores those of its Continental ARS 408 radars."""

import numpy as np

from radar_sim_ros.export.scans import Scan

FIELDS = np.dtype(
    [
        *((name, "<f4") for name in "xyz"),
        ("dyn_prop", "i1"),
        ("id", "<i2"),
        *((name, "<f4") for name in ("rcs", "vx", "vy", "vx_comp", "vy_comp")),
        *((name, "i1") for name in ("is_quality_valid", "ambig_state", "x_rms", "y_rms")),
        *((name, "i1") for name in ("invalid_state", "pdh0", "vx_rms", "vy_rms")),
    ]
)
VALID = {"is_quality_valid": 1, "ambig_state": 3, "invalid_state": 0, "pdh0": 1}
"""The states that the devkit's default filters keep. They give away no ground truth."""
MOVING, STATIONARY, ONCOMING = 0, 1, 2
MIN_SPEED = 0.5
"""The compensated range rate in m/s from which a point counts as moving."""


def pcd_bytes(scan: Scan) -> bytes:
    points = np.zeros(len(scan.positions), FIELDS)
    points["x"], points["y"], points["z"] = scan.positions.T
    points["id"], points["rcs"] = np.arange(len(points)) % 2**15, scan.rcs
    speed, towards = scan.compensated_range_rate, scan.directions[:, :2].T
    points["vx"], points["vy"] = towards * scan.range_rate
    points["vx_comp"], points["vy_comp"] = towards * speed
    points["dyn_prop"] = np.select(
        [speed >= MIN_SPEED, speed <= -MIN_SPEED], [MOVING, ONCOMING], STATIONARY
    )
    for name, value in VALID.items():
        points[name] = value
    if not len(points):  # An empty cloud is stored as one point of NaN.
        points = np.zeros(1, FIELDS)
        points[["x", "y", "z"]] = (np.nan,) * 3
    names = FIELDS.names or ()
    header = [
        "# .PCD v0.7 - Point Cloud Data file format",
        "VERSION 0.7",
        "FIELDS " + " ".join(names),
        "SIZE " + " ".join(str(FIELDS[name].itemsize) for name in names),
        "TYPE " + " ".join(FIELDS[name].kind.upper() for name in names),
        "COUNT" + " 1" * len(names),
        f"WIDTH {len(points)}",
        "HEIGHT 1",
        "VIEWPOINT 0 0 0 1 0 0 0",
        f"POINTS {len(points)}",
        "DATA binary\n",
    ]
    # The devkit needs one more byte after the last point.
    return "\n".join(header).encode() + points.tobytes() + b"\n"

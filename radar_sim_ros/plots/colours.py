"""The colours that all the pictures share."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgb

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.scene.materials import Material

PAGE = "#0e1117"
PANEL = "#151a23"
RULE = "#2b3342"
TEXT = "#e3e8f0"
FAINT_TEXT = "#8d99ad"
SKY = "#1d2738"
BEAM = "#5fd4c8"
TRUTH = "#aab6c8"
SCENERY = "#465166"
STILL = "#b4bdcb"
TRAJECTORY = "#ffe9a8"
RADARS = (BEAM, "#ff8fd0", "#9dff70", "#8fb4ff", "#ffb066")
XYZ = ("#ff7a70", "#7be07b", "#7fb0ff")

STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "text.color": TEXT,
    "axes.facecolor": PANEL,
    "axes.edgecolor": RULE,
    "axes.labelcolor": FAINT_TEXT,
    "axes.labelpad": 2,
    "axes.titlesize": 10,
    "xtick.color": FAINT_TEXT,
    "ytick.color": FAINT_TEXT,
}

POWER = "magma"
RANGE_RATE = LinearSegmentedColormap.from_list(
    "range_rate", ["#3d6bff", "#28d2ff", "#8dff9e", "#ffd23c", "#ff4d3d"], N=25
)

PAINTS = ("#e6e9ee", "#c8483f", "#4a6a9c", "#c9a053", "#5b9e8a", "#8c93a8", "#d9d5c9")
MATERIALS = {
    "metal": "#b9c0cb",
    "rough_metal": "#a3adbb",
    "glass": "#22344a",
    "plastic": "#3a3f49",
    "rubber": "#17181c",
    "turning_wheel": "#17181c",
    "metal_parts": "#6b717c",
    "asphalt": "#3b414d",
    "wet_asphalt": "#2c3442",
    "concrete": "#858b96",
    "brick": "#8a5f55",
    "marble": "#aaa395",
    "wood": "#94734f",
    "soil": "#64523f",
    "vegetation": "#4f7f4c",
    "skin": "#dfae8d",
    "clothing": "#e86fc0",
    "cyclist_body": "#f0a24a",
}
OTHER_MATERIAL = "#9a968c"
MIN_COLOUR_DISTANCE = 0.24
"""The RGB distance at which two colours look different under any shading."""


def material_colour(material: str | Material, object_id: int) -> tuple[float, float, float]:
    """RGB from 0 to 1. Paint differs from object to object, to tell the vehicles apart."""
    if material in ("car_paint", "smooth_car_paint"):
        return to_rgb(PAINTS[object_id % len(PAINTS)])
    return to_rgb(MATERIALS.get(str(material), OTHER_MATERIAL))


def distinct_colours(materials: Sequence[str]) -> Floats:
    """Return (materials, 3) RGB: each material's natural colour, unless it is already used."""
    spare = matplotlib.colormaps["tab20"](np.arange(20))[:, :3]
    used = [np.array(to_rgb(PANEL))]
    for material in materials:
        natural = [to_rgb(MATERIALS[material])] if material in MATERIALS else []
        choices = np.array([*natural, *spare[::2], *spare[1::2]])
        distances = np.linalg.norm(choices[:, None] - np.array(used), axis=-1).min(axis=1)
        used.append(choices[np.argmax(np.minimum(distances, MIN_COLOUR_DISTANCE))])
    return np.array(used)[1:]

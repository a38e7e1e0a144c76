"""Read what ASAM OpenMATERIAL 3D adds to a glTF file: a class, and named wheel nodes."""

import json
import re
from dataclasses import replace
from pathlib import Path

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.assets.wheels import Rolling
from radar_sim_ros.scene.importers.links import surfaces_of
from radar_sim_ros.scene.importers.rig import Clip, Rig
from radar_sim_ros.scene.model import CLASSES, Link, Model

WHEEL = re.compile(r"Grp_Wheel_Steering_Rotating_(\d+)_\d+")
"""The node at a hub. Its first number counts axles from the front."""
OPENMATERIAL_CLASSES = {
    "human": "pedestrian",
    "environment": "scenery",
    "vehicle": "car",
    "bicycle": "cyclist",
    "motorbike": "motorcycle",
    "trailer": "truck",
    "semitrailer": "truck",
}


def openmaterial_class(path: Path) -> str:
    """Return the class in the .xoma asset file beside a mesh, or "unknown"."""
    asset = path.with_suffix(".xoma")
    if not asset.is_file():
        return "unknown"
    try:
        stated = json.loads(asset.read_bytes())["metadata"]
    except (ValueError, KeyError) as error:
        raise UserError(f"{asset.name}, beside it, is not an OpenMATERIAL asset: {error}") from None
    kinds = stated.get("vehicleClassData", {}).get("vehicleCategory"), stated.get("objectClass")
    classes = (OPENMATERIAL_CLASSES.get(kind, kind) for kind in kinds)
    return next((name for name in classes if name in CLASSES), "unknown")


def on_wheels(rig: Rig) -> Model | None:
    """Return the vehicle with rolling wheels and steered front ones, or None if it has none."""
    axles = {n: int(found[1]) for n, name in enumerate(rig.names) if (found := WHEEL.match(name))}
    rest, hub_of = Clip(rig).at(0.0), rig.nearest(list(axles))
    hubs = {node: rest.frames[node, :3, 3] for node in axles}
    if not hubs or min(hub[2] for hub in hubs.values()) <= 0:
        return None
    rear = min(hub[0] for hub in hubs.values())
    links = [Link(surfaces_of([part for part in rig.parts if hub_of[part.node] < 0], rest))]
    for node, (x, y, z) in hubs.items():
        placed = surfaces_of([part for part in rig.parts if hub_of[part.node] == node], rest)
        about_hub = tuple(replace(s, vertices=s.vertices - hubs[node]) for s in placed)
        links.append(Link(about_hub, Rolling(x, y, z, lead=(x - rear) * (axles[node] == 0))))
    return Model(tuple(link for link in links if link.surfaces))

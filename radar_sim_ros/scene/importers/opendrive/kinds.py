"""What each type of a map's object is built as."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

from radar_sim_ros.base.settings import Vector
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.importers.opendrive.records import word


class Kind(NamedTuple):
    part: str
    material: str
    size: Vector
    """The length, width and height of an object that states none."""
    asset: str = ""
    """What fills its box, if that is not solid."""


def _asset(part: str, material: str, name: str) -> Kind:
    return Kind(part, material, ASSETS[name].size, name)


POLE = Kind("poles", "rough_metal", (0.08, 0.08, 2.5))
RAIL = Kind("barriers", "rough_metal", (2, 0.08, 0.75))
FENCE = Kind("fences", "rough_metal", (2, 0.06, 1.2))
BUSH = Kind("vegetation", "vegetation", (1, 1, 1.5))
TREE = Kind("trees", "vegetation", (4, 4, 6.5))
GANTRY = Kind("gantries", "rough_metal", (0.4, 10, 7))
UNKNOWN = Kind("objects", "rough_metal", (0.3, 0.3, 1))
VEHICLES = {
    **{name: name for name in ("car", "van", "bus")},
    **dict.fromkeys(("tram", "train"), "bus"),
    "trailer": "truck",
    "motorbike": "motorcycle",
    "bike": "parked_bicycle",
}
KINDS = {
    **dict.fromkeys(("pole", "streetlamp", "rail-pole"), POLE),
    **dict.fromkeys(("barrier", "soundbarrier"), Kind("barriers", "concrete", (2, 0.3, 0.9))),
    **{name: _asset("vehicles", "car_paint", asset) for name, asset in VEHICLES.items()},
    "pedestrian": _asset("people", "skin", "standing_person"),
    "building": _asset("buildings", "brick", "building"),
    "obstacle": UNKNOWN,
    "guide-post": Kind("poles", "plastic", (0.1, 0.1, 1)),
    "railing": RAIL,
    "vegetation": BUSH,
    "tree": TREE,
    "gantry": GANTRY,
    "trafficisland": Kind("kerbs", "concrete", (2, 1, 0.12)),
}
"""By `type`. `rail-pole` and `guide-post` are esmini's."""
BARRIERS = {"guardrail": RAIL, "fence": FENCE, "railing": FENCE, "hedge": BUSH}
"""By `subtype`."""
MARKINGS = ("crosswalk", "parkingspace", "roadmark", "patch", "roadsurface", "wind")
"""The types that are painted on the road, or are no body at all."""


def kind_of(element: Element) -> Kind | None:
    """Return None if the object's type says nothing of its shape."""
    kind = KINDS.get(name := word(element, "type"))
    return BARRIERS.get(word(element, "subtype"), kind) if name == "barrier" else kind

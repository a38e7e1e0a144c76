"""Count the elements that would change a map's surfaces, and that are not read."""

from collections import Counter
from xml.etree.ElementTree import Element

from radar_sim_ros.scene.importers.opendrive.records import word

PATHS = {
    "junction/elevationGrid": "elevation grids of junctions",
    "junction/boundary": "paving out to a junction's boundary",
    "junction/objects/object": "objects of junctions",
    ".//include": "included files",
}
UNEVEN = ("speedbump", "manhole", "pothole", "draingutter")
"""Subtypes of `roadSurface` that are more than paint."""
IN_AN_OUTLINE = ("cornerRoad", "cornerLocal", "markings", "userData", "dataQuality")


def unread_in(root: Element) -> Counter[str]:
    found = Counter(name for path, name in PATHS.items() for _ in root.iterfind(path))
    found["OpenCRG surfaces"] = sum(word(own, "purpose") != "friction" for own in root.iter("CRG"))
    layers = (word(own, "layer") for own in root.iterfind("road/lanes"))
    found["temporary lanes"] = sum(layer == "temporary" for layer in layers)
    for item in root.iterfind("road/objects/object"):
        is_uneven = word(item, "type") == "roadsurface" and word(item, "subtype") in UNEVEN
        found["bumps, holes and drains"] += is_uneven
        borders = item.iterfind("borders/border")
        found["borders of objects"] += sum(word(own, "type") != "paint" for own in borders)
        others = (own.tag for own in item.iterfind(".//outline/*") if own.tag not in IN_AN_OUTLINE)
        found.update(f"<{tag:.40}> in outlines" for tag in others)
    return +found

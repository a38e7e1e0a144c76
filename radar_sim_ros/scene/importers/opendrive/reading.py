"""Parse a map's XML. Errors give the cause; the caller names the file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.opendrive.cross_section import CrossSection
from radar_sim_ros.scene.importers.opendrive.network import (
    Connection,
    Kerb,
    Lane,
    Network,
    Offset,
    Road,
    RoadLink,
    Section,
)
from radar_sim_ros.scene.importers.opendrive.plan import Plan
from radar_sim_ros.scene.importers.opendrive.records import Cubics, in_road, is_set, number, word
from radar_sim_ros.scene.importers.opendrive.unread import unread_in

MAX_MAP_BYTES = 128 * 2**20
MAX_ROAD_METRES = 1e6
MAX_LANE_METRES = 5e6
MAX_LANES = 100
"""In one lane section."""
KERB_WIDTH, KERB_HEIGHT = 0.15, 0.12


def parse_network(text: str | bytes) -> Network:
    root = _root(text)
    elements = root.findall("road")
    geometries = root.iterfind("road/planView/geometry")
    totals = (sum(abs(number(e, "length", 0)) for e in own) for own in (elements, geometries))
    if (metres := max(totals)) > MAX_ROAD_METRES:
        raise _too_long("roads", metres, MAX_ROAD_METRES)
    roads: dict[str, Road] = {}
    for element in elements:
        with in_road(road_id := element.get("id", "").strip()):
            if road_id in roads:
                raise UserError("another road has the same id")
            if number(element, "length") > 0:
                roads[road_id] = _road(road_id, element)
    if not roads:
        raise UserError("holds no <road> with a length")
    sections = (section for road in roads.values() for section in road.sections)
    if (
        metres := sum((own.end - own.start) * len(own.lanes) for own in sections)
    ) > MAX_LANE_METRES:
        raise _too_long("lanes", metres, MAX_LANE_METRES)
    offset = root.find("header/offset")
    return Network(
        roads,
        _connections(root, roads),
        None if offset is None else Offset(*(number(offset, name, 0) for name in Offset._fields)),
        bool(root.findtext("header/geoReference", "").strip()),
        unread_in(root),
    )


def _too_long(what: str, metres: float, limit: float) -> UserError:
    return UserError(
        f"has {metres / 1000:,.6g} km of {what}, over the limit of {limit / 1000:,.0f} km; cut out "
        "the part that you need"
    )


def _root(text: str | bytes) -> Element:
    if len(text) > MAX_MAP_BYTES:
        raise UserError(f"is over the limit of {MAX_MAP_BYTES // 2**20} MiB")
    try:
        root = fromstring(text.lstrip())
    except ParseError as error:
        raise UserError(f"is not valid XML: {error}") from None
    if root.tag.startswith("{"):
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
    if root.tag != "OpenDRIVE":
        raise UserError(f"is not an OpenDRIVE map: it starts with <{root.tag:.40}>")
    return root


def _road(road_id: str, element: Element) -> Road:
    length, keeps_left = number(element, "length"), word(element, "rule") == "lht"
    layers = [own for own in element.findall("lanes") if word(own, "layer") != "temporary"]
    if not (layers and (sections := layers[0].findall("laneSection"))):
        raise UserError("has no <laneSection>")
    shapes = defaultdict(list)
    for shape in element.iterfind("lateralProfile/shape"):
        shapes[number(shape, "s")].append(shape)
    falls = element.findall("lateralProfile/crossfall")
    right, left = (
        Cubics.of(own for own in falls if word(own, "side") != other) for other in ("left", "right")
    )
    strips = element.find("lateralProfile/crossSectionSurface")
    furniture = Element("furniture")
    furniture.extend([*element.iterfind("objects/*"), *element.iterfind("signals/signal")])
    return Road(
        id=road_id,
        length=length,
        in_junction=word(element, "junction") not in ("", "-1"),
        keeps_left=keeps_left,
        plan=Plan.of(element.findall("planView/geometry")),
        elevation=Cubics.of(element.iterfind("elevationProfile/elevation")),
        superelevation=Cubics.of(element.iterfind("lateralProfile/superelevation")),
        crossfall=(right, left),
        shapes=[(s, Cubics.of(shapes[s], "t")) for s in sorted(shapes)],
        cross_section=None if strips is None else CrossSection.of(strips),
        lane_offset=Cubics.of(layers[0].iterfind("laneOffset")),
        sections=_sections(sections, length, keeps_left),
        links=(_link(element.find("link/predecessor")), _link(element.find("link/successor"))),
        furniture=furniture,
    )


def _link(element: Element | None) -> RoadLink | None:
    if element is None:
        return None
    kind, other = word(element, "elementType"), element.get("elementId", "").strip()
    return RoadLink(kind == "junction", other, word(element, "contactPoint") == "end")


def _sections(elements: Sequence[Element], length: float, keeps_left: bool) -> tuple[Section, ...]:
    elements = sorted(elements, key=lambda own: number(own, "s", 0))
    starts = [0.0, *(min(max(number(own, "s", 0), 0), length) for own in elements[1:])]
    sections: list[Section] = []
    for element, start, end in zip(elements, starts, [*starts[1:], length], strict=True):
        listed = [*element.iterfind("right/lane"), *element.iterfind("left/lane")]
        if len(listed) > MAX_LANES:
            raise UserError(f"has {len(listed):,} lanes, over the limit of {MAX_LANES}")
        lanes = [_lane(own, start, length, keeps_left) for own in listed]
        if sections and is_set(element, "singleSide"):
            sections[-1], continued = _continued(sections[-1], {lane.id > 0 for lane in lanes})
            lanes += continued
        if len({0, *(lane.id for lane in lanes)}) <= len(lanes):
            raise UserError(f"the lanes at s = {start:g} need ids that differ, and are not 0")
        kerbs = _kerbs(element.findall("center/lane/roadMark"), start, length)
        sections.append(Section(start, end, tuple(sorted(lanes, key=lambda own: own.id)), kerbs))
    return tuple(sections)


def _continued(section: Section, replaced: set[bool]) -> tuple[Section, list[Lane]]:
    """Carry on the lanes of the side that the next section leaves out. `replaced` holds True for
    the left. Return `section`, with those lanes linked to their continuations, and these."""
    kept = [lane for lane in section.lanes if (lane.id > 0) not in replaced]
    lanes = (replace(n, links=(n.links[0], (n.id,))) if n in kept else n for n in section.lanes)
    continued = [replace(lane, links=((lane.id,), lane.links[1])) for lane in kept]
    return replace(section, lanes=tuple(lanes)), continued


def _lane(element: Element, start: float, end: float, keeps_left: bool) -> Lane:
    lane_id, widths = int(number(element, "id")), element.findall("width")
    heights = [
        (start + number(own, "sOffset", 0), number(own, "inner", 0), number(own, "outer", 0))
        for own in element.iterfind("height")
    ]
    before, after = (
        tuple(int(number(own, "id")) for own in element.iterfind(f"link/{tag}"))
        for tag in ("predecessor", "successor")
    )
    borders = [] if widths else element.findall("border")
    materials = sorted(
        (start + number(own, "sOffset", 0), word(own, "surface"))
        for own in element.iterfind("material")
    )
    return Lane(
        id=lane_id,
        kind=word(element, "type"),
        surfaces=tuple(next(run) for _, run in groupby(materials, lambda row: row[1])),
        extent=Cubics.of(widths or borders, "sOffset", start),
        has_border=bool(borders),
        heights=np.array(sorted(heights, key=lambda row: row[0])).reshape(-1, 3).T,
        level=is_set(element, "level"),
        forward=(lane_id < 0) ^ keeps_left ^ (word(element, "direction") == "reversed"),
        links=(before, after),
        kerbs=_kerbs(element.findall("roadMark"), start, end),
    )


def _kerbs(marks: Sequence[Element], start: float, end: float) -> tuple[Kerb, ...]:
    starts = [start + number(mark, "sOffset", 0) for mark in marks]
    # A mark's own height is often that of paint.
    return tuple(
        Kerb(s, stop, number(m, "width", 0) or KERB_WIDTH, max(number(m, "height", 0), KERB_HEIGHT))
        for m, s, stop in zip(marks, starts, [*starts[1:], end], strict=False)
        if word(m, "type") == "curb"
    )


def _connections(
    root: Element, roads: Mapping[str, Road]
) -> dict[tuple[str, str], list[Connection]]:
    found = defaultdict(list)
    for junction in root.iterfind("junction"):
        junction_id = junction.get("id", "").strip()
        for own in junction.iterfind("connection"):
            incoming, connecting, linked = (
                own.get(f"{name}Road", "").strip() for name in ("incoming", "connecting", "linked")
            )
            lanes = tuple(
                (int(number(n, "from")), int(number(n, "to"))) for n in own.findall("laneLink")
            )
            at_end = word(own, "contactPoint") == "end"
            found[junction_id, incoming].append(Connection(connecting or linked, at_end, lanes))
            # A direct junction lists each pair of roads once, for the traffic of both directions.
            for end, link in enumerate(roads[incoming].links if incoming in roads else ()):
                if linked and link and link.is_junction and link.id == junction_id:
                    back = tuple((to, source) for source, to in lanes)
                    found[junction_id, linked].append(Connection(incoming, bool(end), back))
    return dict(found)

"""A URDF robot, with every joint at zero."""

from collections import Counter

from radar_sim_ros.base.settings import unknown
from radar_sim_ros.scene.importers.sdf.elements import (
    DIMENSIONS,
    euler_pose,
    primitive,
    visuals_and_collisions,
)
from radar_sim_ros.scene.importers.sdf.frames import Joint, LinkFrame, SdfScope, Visual
from radar_sim_ros.scene.importers.sdf.markup import Element
from radar_sim_ros.scene.importers.sdf.resources import Unavailable, find
from radar_sim_ros.scene.importers.sdf.shapes import MeshFile, Shape
from radar_sim_ros.scene.motion import State

PRIMITIVES = ("box", "cylinder", "sphere", "capsule")


def read_robot(robot: Element) -> SdfScope:
    """Read a robot as a model whose frame is its root link's."""
    scope = SdfScope(robot.get("name") or robot.file.stem, robot)
    links = {}
    for element in robot.all("link"):
        visuals, collisions = visuals_and_collisions(element, _visual)
        link = LinkFrame(element.name, element, visuals=visuals, collisions=collisions)
        links[link.name] = link
        scope.add(link)
    parents: Counter[str] = Counter()
    for element in robot.all("joint"):
        parent, child = (element.first(end).get("link") for end in ("parent", "child"))
        if missing := {parent, child} - links.keys():
            raise element.error(f"'{element.name}' names an {unknown('link', min(missing), links)}")
        parents[child] += 1
        if parents[child] > 1:
            raise element.error(f"'{element.name}' gives the link '{child}' a second parent")
        links[child].pose, links[child].relative_to = _origin(element), parent
        fixed = element.get("type") == "fixed"
        scope.add(Joint(element.name, element, attached_to=child, parent=parent, fixed=fixed))
    roots = [name for name in links if not parents[name]]
    if not links:
        raise robot.error("has no links; if it only defines macros, name the file that uses them")
    if len(roots) != 1:
        raise robot.error(f"needs one root link, and has {', '.join(roots) or 'none'}")
    scope.canonical_link = roots[0]
    return scope


def _origin(owner: Element) -> State:
    origin = owner.first("origin")
    return euler_pose(origin.numbers((0, 0, 0), "xyz"), origin.numbers((0, 0, 0), "rpy"))


def _visual(element: Element) -> Visual:
    material_name = element.first("material").get("name")
    visual = Visual(
        element.get("name") or element.tag, element, _origin(element), material_name=material_name
    )
    try:
        visual.shape = _shape(element.first("geometry"))
    except Unavailable as error:
        visual.fault = str(error)
    return visual


def _shape(geometry: Element) -> Shape | None:
    if not geometry.children:
        raise geometry.error("needs a shape")
    shape = geometry.children[0]
    if shape.tag == "mesh":
        scale = tuple(shape.numbers((1, 1, 1), "scale"))
        return MeshFile(find(shape.get("filename"), shape.file), scale)
    if shape.tag not in PRIMITIVES:
        raise Unavailable(f"<{shape.tag}> is not a URDF shape")
    dimensions = DIMENSIONS[shape.tag]
    for key in dimensions:
        if not shape.get(key):
            raise shape.error(f"needs the attribute {key}")
    return primitive(
        shape, {key: shape.numbers(default, key) for key, default in dimensions.items()}
    )

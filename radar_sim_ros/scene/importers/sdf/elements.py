"""SDF's poses, links and actor scripts, each read from its element."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.sdf.frames import LinkFrame, Visual
from radar_sim_ros.scene.importers.sdf.heightmaps import ELEVATION_MODELS, IMAGES, Heightmap
from radar_sim_ros.scene.importers.sdf.markup import Element
from radar_sim_ros.scene.importers.sdf.resources import Unavailable, find
from radar_sim_ros.scene.importers.sdf.script import ActorAnimation, ActorScript, ActorTrajectory
from radar_sim_ros.scene.importers.sdf.shapes import MeshFile, Outline, Primitive, Prism, Shape
from radar_sim_ros.scene.motion import State

DIMENSIONS: dict[str, dict[str, tuple[float, ...]]] = {
    "box": {"size": (1, 1, 1)},
    "sphere": {"radius": (1,)},
    "ellipsoid": {"radii": (1, 1, 1)},
    "cylinder": {"radius": (1,), "length": (1,)},
    "cone": {"radius": (1,), "length": (1,)},
    "capsule": {"radius": (0.5,), "length": (1,)},
    "plane": {"size": (1, 1), "normal": (0, 0, 1)},
}
"""Each primitive's values, with the defaults of the SDF specification."""
FALLING = ("model", "include", "link", "model_state", "link_state")
"""Elements that can fall through Gazebo's floor, and be saved with the world at any depth."""
MIN_SIZE = 1e-9
"""Metres. A smaller size is zero."""


def euler_pose(position: Floats, rpy: Floats) -> State:
    return State(position, Rotation.from_euler("xyz", rpy).as_matrix() if rpy.any() else np.eye(3))


def read_pose(owner: Element) -> tuple[State, str]:
    """Return the pose of `owner`, and the name of the frame that it is relative to, if any."""
    pose = owner.first("pose")
    base = pose.get("relative_to") or pose.get("frame")  # The latter is from before SDF 1.7.
    form, degrees = pose.get("rotation_format") or "euler_rpy", pose.flag(False, "degrees")
    falls = owner.tag in FALLING
    if form == "euler_rpy":
        values = pose.numbers((0,) * 6, falls=falls)
        return euler_pose(values[:3], np.radians(values[3:]) if degrees else values[3:]), base
    if form != "quat_xyzw" or degrees:
        raise pose.error("takes the rotation_format euler_rpy, or quat_xyzw without degrees")
    values = pose.numbers((0, 0, 0, 0, 0, 0, 1), falls=falls)
    if not values[3:].any():
        raise pose.error("has a quaternion of zeros; for no rotation, write 0 0 0 1")
    return State(values[:3], Rotation.from_quat(values[3:]).as_matrix()), base


def read_link(element: Element) -> LinkFrame:
    visuals, collisions = visuals_and_collisions(element, _visual)
    return LinkFrame(
        element.name, element, *read_pose(element), visuals=visuals, collisions=collisions
    )


def visuals_and_collisions(
    link: Element, read: Callable[[Element], Visual]
) -> tuple[list[Visual], list[Visual]]:
    """Read a link's shapes. An error in a collision shape is deferred, as most are never used."""

    def collision(element: Element) -> Visual:
        try:
            return read(element)
        except UserError as error:
            return Visual(element.get("name") or element.tag, element, fault=str(error))

    return list(map(read, link.all("visual"))), list(map(collision, link.all("collision")))


def primitive(element: Element, values: dict[str, Floats]) -> Primitive | None:
    """Return the primitive of `element`, or None for a placeholder with no area."""
    if any((value < 0).any() for key, value in values.items() if key != "normal"):
        raise element.error("has a negative size")
    if "normal" in values and not values["normal"].any():
        raise element.error("has a normal of zeros")
    sizes = np.concatenate([value for key, value in values.items() if key != "normal"])
    may_be_zero = element.tag == "box" or ("length" in values and values["radius"][0] >= MIN_SIZE)
    if np.count_nonzero(sizes < MIN_SIZE) > may_be_zero:
        return None
    return Primitive(element.tag, tuple(np.concatenate(list(values.values())).tolist()))


def _visual(element: Element) -> Visual:
    material_name = (
        element.first("material").first("script").first("name").value().rpartition("/")[2]
    )
    visual = Visual(
        element.get("name") or element.tag,
        element,
        *read_pose(element),
        material_name=material_name,
    )
    try:
        visual.shape = _shape(element.first("geometry"))
    except Unavailable as error:
        visual.fault = str(error)
    return visual


def _shape(geometry: Element) -> Shape | None:
    shape = next((child for child in geometry.children if child.tag != "empty"), None)
    if shape is None:
        return None
    if shape.tag == "plane" and len(sides := shape.first("size").text.split()) == 3:
        shape.first("size").text = " ".join(sides[:2])  # Gazebo ignores a thickness.
    if shape.tag in DIMENSIONS:
        defaults = DIMENSIONS[shape.tag].items()
        return primitive(shape, {key: shape.first(key).numbers(value) for key, value in defaults})
    if shape.tag == "polyline":
        outlines = tuple(map(_outline, geometry.all("polyline")))
        return Prism(outlines, shape.first("height").number(1))
    if shape.tag == "heightmap":
        return _heightmap(shape)
    if shape.tag != "mesh":
        raise Unavailable(f"<{shape.tag}> geometry is not supported; export it as a mesh")
    submesh = shape.first("submesh")
    return MeshFile(
        find(shape.first("uri").value(), shape.file),
        tuple(shape.first("scale").numbers((1, 1, 1))),
        submesh.first("name").value().replace("__default__", ""),
        submesh.first("center").flag(),
    )


def _heightmap(element: Element) -> Heightmap:
    path, size = find(element.first("uri").value(), element.file), element.first("size")
    if path.suffix.lower() not in (*IMAGES, *ELEVATION_MODELS):
        raise Unavailable(
            f"the <heightmap> {path.name} is no PNG, JPEG or GeoTIFF; "
            "convert it to GeoTIFF with gdal_translate"
        )
    if path.suffix.lower() in ELEVATION_MODELS and not size.value():
        raise Unavailable(f"the <heightmap> {path.name} needs a <size>, in metres")
    extent = size.numbers((1, 1, 1))
    if min(extent[:2]) <= 0 or extent[2] < 0:
        raise Unavailable("a <heightmap> needs a positive <size>")
    return Heightmap(path, tuple(extent), tuple(element.first("pos").numbers((0, 0, 0))))


def _outline(polyline: Element) -> Outline:
    points = [tuple(point.numbers((0, 0)).tolist()) for point in polyline.all("point")]
    corners = tuple(p for i, p in enumerate(points) if p != points[i - 1])
    if len(corners) < 3:
        raise polyline.error("needs three different points")
    return corners


def read_script(actor: Element) -> ActorScript:
    script, skin = actor.first("script"), actor.first("skin")
    animations = {animation.get("name"): animation for animation in actor.all("animation")}
    skin_file = skin.first("filename").value().replace("__default__", "")
    skin_path = find(skin_file, actor.file) if skin_file else None
    trajectories = [
        _trajectory(element, animations.get(element.get("type")) if skin_path else None)
        for element in script.all("trajectory")
        if element.all("waypoint")
    ]
    if (scale := skin.first("scale").number(1)) <= 0:
        raise skin.error("needs a scale above 0")
    return ActorScript(
        tuple(trajectories),
        script.first("loop").flag(True),
        script.first("delay_start").number(0),
        skin_path,
        scale,
    )


def _trajectory(element: Element, animation: Element | None) -> ActorTrajectory:
    waypoints = element.all("waypoint")
    poses = {round(w.first("time").number(0), 9): read_pose(w)[0] for w in waypoints}
    times = sorted(poses)
    clip = None
    if animation:
        file = find(animation.first("filename").value(), animation.file)
        clip = ActorAnimation(file, animation.first("interpolate_x").flag())
    tension = min(max(element.number(0, "tension"), 0), 1)
    return ActorTrajectory(
        np.array(times) - times[0], tuple(poses[t] for t in times), tension, clip
    )

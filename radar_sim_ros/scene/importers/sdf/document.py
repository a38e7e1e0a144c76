"""An SDF or URDF file and all that it includes, read into one tree of frames."""

import re
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from radar_sim_ros.errors import SceneWarning
from radar_sim_ros.scene.importers.checks import MAX_NODES
from radar_sim_ros.scene.importers.sdf.elements import read_link, read_pose, read_script
from radar_sim_ros.scene.importers.sdf.frames import Joint, SdfFrame, SdfScope
from radar_sim_ros.scene.importers.sdf.macros import read_expanded, read_plain
from radar_sim_ros.scene.importers.sdf.markup import Element, parse
from radar_sim_ros.scene.importers.sdf.resources import FUEL_URL, Unavailable, find, model_file
from radar_sim_ros.scene.importers.sdf.urdf import read_robot

MAX_MODEL_DEPTH = 32
"""Models within models, included or written in place."""
MAX_MODELS = 20_000
"""Counting nested ones: a few files that each include the next twice can expand to billions."""
CLASSIC_VERSIONS = ("1.2", "1.3", "1.4", "1.5", "1.6")
"""From SDF 1.7 on, a name that is given twice is an error."""
GROUND_PLANE_URI = re.compile(
    r"(model://ground[ _]plane|https?://.*/openrobotics/+models/+ground[ _]plane(/+(\d+|tip))?)/*",
    re.IGNORECASE,
)
GROUND_PLANE = """<sdf><model name="ground_plane"><static>true</static><link name="link">
<collision name="collision"><geometry><plane><size>100 100</size></plane></geometry></collision>
<visual name="visual"><geometry><plane><size>100 100</size></plane></geometry></visual>
</link></model></sdf>"""
"""Replaces Gazebo's ground_plane model if that is not installed, with the same names and size."""


def read_document(path: Path) -> SdfScope:
    """Read the world, model, actor or robot in a file or a model's folder.

    xacro runs only if `path` ends in .xacro, and never on a file that an <include> names.
    """
    reader = _DocumentReader()
    file = model_file(path).resolve()
    root = read_expanded(file) if path.suffix.lower() == ".xacro" else read_plain(file)
    _check_version(root)
    if len(worlds := root.all("world")) > 1:
        raise worlds[1].error("is a second world; keep one in a file")
    if worlds:
        classic = root.get("version") in CLASSIC_VERSIONS
        return reader.scope(worlds[0], (file,), classic)
    return reader.top_model(root, (file,)) or SdfScope(file.stem, root)


def _check_version(root: Element) -> None:
    """Refuse SDF 1.0: its sizes and poses are attributes, and would be read as the defaults."""
    if root.tag == "gazebo" and root.get("version") == "1.0":
        raise root.error("is in SDF 1.0; convert it to a newer version with Gazebo")


class _DocumentReader:
    def __init__(self) -> None:
        self._markup, self._link = cache(read_plain), cache(read_link)
        self._root = cache(self._included_root)
        self._models = self._links = 0

    def top_model(self, root: Element, files: tuple[Path, ...]) -> SdfScope | None:
        """Return the model, actor or robot of a file that is not a world; None for a light."""
        if root.tag == "robot":
            return self.scope(root, files)
        elements = root.all("model", "actor", "include")
        if root.tag not in ("sdf", "gazebo") or not (elements or root.all("light")):
            raise root.error("holds no SDF <model>, <actor> or <include>, and is no URDF <robot>")
        if not root.all("model", "actor"):
            self._count(root, files)
        read = ((self._include if e.tag == "include" else self.scope)(e, files) for e in elements)
        scopes = filter(None, read)
        first = next(scopes, None)
        if second := next(scopes, None):
            raise second.element.error("is a second model in one file; put both in a <world>")
        return first

    def scope(self, element: Element, files: tuple[Path, ...], classic: bool = False) -> SdfScope:
        """Read a scope. `files` holds the file of each enclosing scope, and then this one's.

        In a `classic` world, only the first model of each name is kept.
        """
        self._count(element, files)
        self._links += sum(1 + len(link.all("visual")) for link in element.all("link"))
        if self._links > MAX_NODES:
            raise element.error(
                f"is past the limit of {MAX_NODES:,} links and visuals in {files[0]}"
            )
        if element.tag == "robot":
            return read_robot(element)
        scope = SdfScope(
            element.name,
            element,
            *read_pose(element),
            static=element.first("static").flag(),
            placement_frame=element.get("placement_frame"),
            canonical_link=element.get("canonical_link"),
        )
        if element.tag == "actor":
            scope.static = not element.all("plugin")  # Only a plugin can override its script.
            try:
                scope.script = read_script(element)
            except Unavailable as error:
                scope.fault = str(error)
        inserted = element.first("state").first("insertions").all("model")
        taken: set[str] = set()
        for child in (*element.children, *inserted):
            member = self._member(child, files)
            if classic and isinstance(member, SdfScope) and not member.fault:
                if member.name in taken:
                    problem = f"repeats the name '{member.name}', so Gazebo Classic leaves it out"
                    warnings.warn(
                        f"{child.error(problem)}; so does the radar", SceneWarning, stacklevel=1
                    )
                    continue
                taken.add(member.name)
            if member:
                scope.add(member)
        return scope

    def _count(self, element: Element, files: tuple[Path, ...]) -> None:
        self._models += 1
        if len(files) > MAX_MODEL_DEPTH:
            raise element.error(f"is nested deeper than the limit of {MAX_MODEL_DEPTH}")
        if self._models > MAX_MODELS:
            raise element.error(f"is past the limit of {MAX_MODELS:,} models in {files[0]}")

    def _member(self, element: Element, files: tuple[Path, ...]) -> SdfFrame | None:
        match element.tag:
            case "model" | "actor":
                return self.scope(element, (*files, files[-1]))
            case "include":
                return self._include(element, files)
            case "link":
                return replace(self._link(element))  # Each include has a link of its own.
            case "frame":
                (pose, base), holder = read_pose(element), element.get("attached_to")
                return SdfFrame(element.name, element, pose, base or holder, holder)
            case "joint":
                (pose, base), child = read_pose(element), element.first("child").value()
                parent, fixed = element.first("parent").value(), element.get("type") == "fixed"
                return Joint(element.name, element, pose, base or child, child, "", parent, fixed)
            case "population" | "road":
                return SdfScope(element.name, element, fault=f"<{element.tag}> is not supported")
        return None

    def _include(self, include: Element, files: tuple[Path, ...]) -> SdfScope | None:
        uri = include.first("uri").value()
        fuel = FUEL_URL.fullmatch(uri)
        alias = unquote(fuel["name"]) if fuel else uri.rstrip("/").rpartition("/")[2]
        try:
            if include.all("experimental:params"):
                raise Unavailable(
                    "<experimental:params> is not supported; edit a copy of the model"
                )
            root = self._root(uri, include.file)
        except Unavailable as error:
            if alias.lower() == "sun":  # Nearly every world includes it, and it is only a light.
                return None
            scope = SdfScope(alias, include, fault=str(error))
        else:
            if (file := root.file) in files:
                cycle = " -> ".join(map(str, [*dict.fromkeys(files[files.index(file) :]), file]))
                raise include.error(f"goes round in a cycle: {cycle}")
            _check_version(root)
            if (included := self.top_model(root, (*files, file))) is None:
                return None
            scope = included
            scope.merged = include.flag(False, "merge")
        scope.aliases = scope.name, alias
        scope.name, scope.element = include.first("name").value() or scope.name, include
        scope.static = include.first("static").flag(scope.static)
        scope.static &= not (scope.script and include.all("plugin"))
        scope.placement_frame = include.first("placement_frame").value() or scope.placement_frame
        if include.all("pose"):
            scope.pose, scope.relative_to = read_pose(include)
        return scope

    def _included_root(self, uri: str, source: Path) -> Element:
        try:
            place = find(uri, source)
        except Unavailable:
            if GROUND_PLANE_URI.fullmatch(unquote(uri)):
                return parse(GROUND_PLANE, Path(uri), numbered=False)
            raise
        return self._markup(model_file(place).resolve())

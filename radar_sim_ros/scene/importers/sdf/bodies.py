"""Convert a file's frame tree into bodies: top-level models, split into rigid groups of links."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import first_few, unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.importers.sdf.document import read_document
from radar_sim_ros.scene.importers.sdf.elements import read_pose
from radar_sim_ros.scene.importers.sdf.frames import Joint, LinkFrame, SdfFrame, SdfScope, Visual
from radar_sim_ros.scene.importers.sdf.heightmaps import Heightmap
from radar_sim_ros.scene.importers.sdf.markup import Element
from radar_sim_ros.scene.importers.sdf.script import ActorScript
from radar_sim_ros.scene.importers.sdf.shapes import Primitive, Shape
from radar_sim_ros.scene.motion import MAX_COORDINATE, State
from radar_sim_ros.scene.names import matches

MAX_LISTED_FAULTS = 20
MAX_GROUND_SLOPE = math.radians(45)


@dataclass(frozen=True, eq=False)
class PlacedShape:
    name: str
    """model/link/visual, with any nested models between."""
    material_name: str
    shape: Shape
    pose: State
    """At rest, in the body's frame."""
    stretch: tuple[float, ...]
    """The scale along the shape's own axes."""
    piece: str
    """The leading link of the rigid group that it moves with."""
    endless: bool = False
    """Whether it is an infinite ground plane."""


@dataclass(frozen=True, eq=False)
class SdfBody:
    name: str
    aliases: tuple[str, ...]
    pose: State
    """In the world, or where a model's own file puts it."""
    parts: tuple[PlacedShape, ...]
    links: dict[str, State]
    """Every link at rest in the body's frame, by its path within the model."""
    pieces: dict[str, str]
    """Map each link to the first link that it is fixed to, or to None for the world
    (union-find)."""
    root: str
    """The link that the body's frame moves with; empty if there is none."""
    static: bool
    """Whether the root stays where it is. An arm on a fixed base is static, and has joints."""
    urdf: bool
    script: ActorScript | None

    @property
    def moving(self) -> list[str]:
        """The links whose parts can move in the body's frame."""
        pieces = dict.fromkeys(part.piece for part in self.parts)
        return [piece for piece in pieces if piece not in ("", self.pieces.get(self.root))]

    def with_origin_at(self, link: str) -> "SdfBody":
        """Return the same body with its frame at one of its links."""
        back = self.links[link].inverse()
        return replace(
            self,
            parts=tuple(replace(part, pose=back @ part.pose) for part in self.parts),
            links={name: back @ pose for name, pose in self.links.items()},
            root=link,
        )


@dataclass(frozen=True, eq=False)
class Contents:
    world: str | None
    """The world's name, or None if the file holds one model."""
    bodies: tuple[SdfBody, ...]


def read_bodies(path: Path, exclude: Sequence[str] = ()) -> Contents:
    """Read a file's bodies that have shapes, without the models, links and visuals in `exclude`."""
    top, exclusions = read_document(path), _ExcludeFilter(exclude)
    is_world = top.element.tag == "world"
    holder = top if is_world else SdfScope("world", top.element)
    if not is_world:
        holder.add(top)
    state = top.element.first("state")
    saved = _state_entries(state)
    deleted = {name.value() for name in state.first("deletions").all("name")}
    bodies = []
    for model, pose in _models(holder, State()):
        if model.name not in deleted and exclusions.keeps(model, ()):
            bodies.append(_body(model, pose, saved.get(model.name), exclusions, is_world))
    exclusions.check()
    shaped = tuple(body for body in bodies if body.parts or (body.script and body.script.skin))
    return Contents(top.name if is_world else None, shaped)


@dataclass
class _ExcludeFilter:
    """Applies `exclude`, and collects the errors of what is not excluded but cannot be loaded."""

    patterns: Sequence[str]
    _used: set[str] = field(default_factory=set)
    _names: set[str] = field(default_factory=set)
    _faults: dict[str, str] = field(default_factory=dict)
    """Each cause, with the first place where it was met."""
    _to_exclude: dict[str, None] = field(default_factory=dict)
    """The names to exclude in order to avoid those errors."""

    def keeps(self, frame: SdfFrame, above: tuple[str, ...]) -> bool:
        path = "/".join((*above, frame.name))
        names = {path, frame.name, *(frame.aliases if isinstance(frame, SdfScope) else ())}
        self._names |= names
        matched = {p for p in self.patterns if matches(p, names)}
        self._used |= matched
        if frame.fault and not matched:
            self._faults.setdefault(frame.fault, f"{path} ({frame.element.place})")
            included = isinstance(frame, SdfScope) and frame.aliases and frame.aliases[-1]
            self._to_exclude[included or (*above, frame.name)[0]] = None
        return not (matched or frame.fault)

    def check(self) -> None:
        for pattern in self.patterns:
            if pattern not in self._used:
                raise UserError(
                    f"exclude: {unknown('model, link or visual', pattern, self._names)}"
                )
        if self._faults:
            causes = [f"{place}: {cause}" for cause, place in self._faults.items()]
            lines, models = first_few(causes, MAX_LISTED_FAULTS, "\n  "), list(self._to_exclude)
            raise UserError(
                f"these cannot be loaded:\n  {lines}\n"
                f"To do without them, add exclude: {models}, or name single links or visuals"
            )


def _state_entries(state: Element) -> dict[str, Element]:
    """Return the entries of a <state>, or of a model in it. SDF 1.12 renamed their tags."""
    return {e.name: e for e in state.all("model", "link", "model_state", "link_state")}


def _models(world: SdfScope, origin: State) -> Iterator[tuple[SdfScope, State]]:
    for member in world.members:
        if isinstance(member, LinkFrame):
            raise member.element.error("is outside any model; merge only models into a world")
        if isinstance(member, SdfScope):
            pose = origin @ world.pose_of(member)
            yield from _models(member, pose) if member.merged else [(member, pose)]


@dataclass(frozen=True)
class _NestedFrame:
    """A link or joint, somewhere within a top-level model."""

    frame: SdfFrame
    scope: SdfScope
    path: tuple[str, ...]
    """From the top-level model down to `scope`."""
    pose: State
    """The pose of `scope` in the top-level model's frame."""
    static: bool
    saved: Element | None
    """The entry of `scope` in the world's <state>."""


def _links_and_joints(at: _NestedFrame, exclusions: _ExcludeFilter) -> Iterator[_NestedFrame]:
    """Yield the links and joints of `at.scope` and of its nested models."""
    for member in at.scope.members:
        if isinstance(member, Joint) or (
            isinstance(member, LinkFrame) and exclusions.keeps(member, at.path)
        ):
            yield replace(at, frame=member)
        elif isinstance(member, SdfScope) and exclusions.keeps(member, at.path):
            inner = replace(at, scope=member, pose=at.pose @ at.scope.pose_of(member))
            if not member.merged:
                saved = at.saved and _state_entries(at.saved).get(member.name)
                static = at.static or member.static
                inner = replace(inner, path=(*at.path, member.name), static=static, saved=saved)
            yield from _links_and_joints(inner, exclusions)


def _body(
    model: SdfScope, pose: State, saved: Element | None, exclusions: _ExcludeFilter, in_world: bool
) -> SdfBody:
    if saved and saved.all("pose"):
        pose = read_pose(saved)[0]
    rigid = model.static or model.script is not None
    found = list(
        _links_and_joints(
            _NestedFrame(model, model, (model.name,), State(), rigid, saved), exclusions
        )
    )
    links = {f.frame: f for f in found if isinstance(f.frame, LinkFrame)}
    names: dict[SdfFrame | None, str] = {
        link: "/".join((*f.path[1:], link.name)).replace("::", "/") for link, f in links.items()
    }
    leaders = _leaders(found)
    pieces = {link: names.get(leaders[link], "") for link in links}
    # Use the visuals. Collision shapes are used only if the whole model has no visual.
    shown = any(link.visuals for link in links)
    parts, rest = [], {}
    for link, at in links.items():
        own = at.scope.pose_of(link)
        entry = at.saved and _state_entries(at.saved).get(link.name)
        # A <state> gives the poses of links in the world.
        placed = pose.inverse() @ read_pose(entry)[0] if entry and entry.all("pose") else None
        rest[names[link]] = placed or at.pose @ own
        stretch = tuple(at.saved.first("scale").numbers((1, 1, 1))) if at.saved else (1.0,) * 3
        for visual in link.visuals if shown else link.collisions:
            if exclusions.keeps(visual, (*at.path, link.name)) and visual.shape:
                offset = visual.pose
                if visual.relative_to:
                    base = at.scope.locate(visual.relative_to, visual.element)
                    offset = own.inverse() @ base @ offset
                name = f"{model.name}/{names[link]}/{visual.name}"
                where = rest[names[link]] @ offset
                if shown and isinstance(visual.shape, Heightmap):
                    # Gazebo draws terrain at its <pos> in the world, whatever the poses say.
                    where = pose.inverse() if in_world else State()
                if (pose @ where).position[2] < -MAX_COORDINATE:
                    continue  # It fell through the floor before the world was saved.
                endless = not pieces[link] and _is_ground(visual, link, pose @ rest[names[link]])
                parts.append(
                    PlacedShape(
                        name,
                        visual.material_name,
                        visual.shape,
                        where,
                        stretch,
                        pieces[link],
                        endless,
                    )
                )
    root = model.link_of("", model.element)
    static = model.static if model.script else root not in links or leaders[root] is None
    return SdfBody(
        name=model.name,
        aliases=model.aliases,
        pose=pose,
        parts=tuple(parts),
        links=rest,
        pieces={names[link]: piece for link, piece in pieces.items()},
        root=names[root] if root in links else "",
        static=static,
        urdf=model.element.tag == "robot",
        script=model.script,
    )


def _is_ground(visual: Visual, link: LinkFrame, link_pose: State) -> bool:
    """Return whether a visual matches an upward collision plane, which Gazebo makes infinite."""
    shown = _plane_of(visual)
    if shown is None or (link_pose.rotation @ shown[:3])[2] < math.cos(MAX_GROUND_SLOPE):
        return False
    solid = (plane for plane in map(_plane_of, link.collisions) if plane is not None)
    return any(np.allclose(shown, plane, rtol=0, atol=1e-3) for plane in solid)


def _plane_of(visual: Visual) -> Floats | None:
    """Return a plane's unit normal and distance from the link's origin; None for another shape."""
    if not isinstance(visual.shape, Primitive) or visual.shape.kind != "plane":
        return None
    normal = visual.pose.rotation @ visual.shape.dimensions[2:]
    return np.append(normal, normal @ visual.pose.position) / np.linalg.norm(normal)


def _leaders(found: Sequence[_NestedFrame]) -> dict[SdfFrame | None, SdfFrame | None]:
    """For each link, the first link that it is fixed to, or None if that is the world."""
    links = [at for at in found if isinstance(at.frame, LinkFrame)]
    above: dict[SdfFrame | None, SdfFrame | None] = {None: None}
    above |= {at.frame: None if at.static or at.frame.name == "world" else at.frame for at in links}

    def leader(link: SdfFrame | None) -> SdfFrame | None:
        while above[link] is not link:
            above[link] = link = above[above[link]]
        return link

    for at in found:
        if isinstance(joint := at.frame, Joint) and joint.fixed:
            ends = [at.scope.link_of(n, joint.element) for n in (joint.parent, joint.attached_to)]
            if all(end in above for end in ends) and ends[1]:
                parent, child = map(leader, ends)
                above[child or parent] = child and parent
    return {link: leader(link) for link in list(above)}

"""From a file's tree of frames to bodies: each top-level model, as the pieces that move as one."""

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
from radar_sim_ros.scene.importers.sdf.frames import Frame, Joint, LinkFrame, Scope, Visual
from radar_sim_ros.scene.importers.sdf.heightmaps import Heightmap
from radar_sim_ros.scene.importers.sdf.markup import Element
from radar_sim_ros.scene.importers.sdf.script import Script
from radar_sim_ros.scene.importers.sdf.shapes import Primitive, Shape
from radar_sim_ros.scene.motion import MAX_COORDINATE, State
from radar_sim_ros.scene.names import matches

MOST_FAULTS = 20
STEEPEST_GROUND = math.radians(45)


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    """model/link/visual, with any nested models between."""
    look: str
    shape: Shape
    pose: State
    """At rest, in the body's frame."""
    stretch: tuple[float, ...]
    """Along the shape's own axes."""
    piece: str
    """The link that it moves with."""
    endless: bool = False
    """Whether it is ground that has no edge."""


@dataclass(frozen=True, eq=False)
class Body:
    name: str
    aliases: tuple[str, ...]
    pose: State
    """In the world, or where a model's own file puts it."""
    parts: tuple[Part, ...]
    links: dict[str, State]
    """Every link at rest in the body's frame, by its path within the model."""
    pieces: dict[str, str]
    """For each link, the first of those that fixed joints tie it to; empty for the world."""
    root: str
    """The link that the body's frame moves with; empty if there is none."""
    static: bool
    """Whether the root stays where it is. An arm on a fixed base is static, and has joints."""
    urdf: bool
    script: Script | None

    @property
    def moving(self) -> list[str]:
        """The links whose parts can move in the body's frame."""
        pieces = dict.fromkeys(part.piece for part in self.parts)
        return [piece for piece in pieces if piece not in ("", self.pieces.get(self.root))]

    def with_origin_at(self, link: str) -> "Body":
        """The same body, with its frame at one of its links."""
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
    bodies: tuple[Body, ...]


def read_bodies(path: Path, exclude: Sequence[str] = ()) -> Contents:
    """All that has a shape in a file, less the models, links and visuals that `exclude` matches."""
    top, sieve = read_document(path), _Sieve(exclude)
    is_world = top.element.tag == "world"
    holder = top if is_world else Scope("world", top.element)
    if not is_world:
        holder.add(top)
    state = top.element.first("state")
    saved = _saved(state)
    deleted = {name.value() for name in state.first("deletions").all("name")}
    bodies = []
    for model, pose in _models(holder, State()):
        if model.name not in deleted and sieve.keeps(model, ()):
            bodies.append(_body(model, pose, saved.get(model.name), sieve, is_world))
    sieve.check()
    shaped = tuple(body for body in bodies if body.parts or (body.script and body.script.skin))
    return Contents(top.name if is_world else None, shaped)


@dataclass
class _Sieve:
    """Applies `exclude`, and gathers what is kept but could not be loaded."""

    patterns: Sequence[str]
    _used: set[str] = field(default_factory=set)
    _names: set[str] = field(default_factory=set)
    _faults: dict[str, str] = field(default_factory=dict)
    """Each cause, with the first place where it was met."""
    _culprits: dict[str, None] = field(default_factory=dict)
    """The names that `exclude` would need."""

    def keeps(self, frame: Frame, above: tuple[str, ...]) -> bool:
        path = "/".join((*above, frame.name))
        names = {path, frame.name, *(frame.aliases if isinstance(frame, Scope) else ())}
        self._names |= names
        matched = {p for p in self.patterns if matches(p, names)}
        self._used |= matched
        if frame.fault and not matched:
            self._faults.setdefault(frame.fault, f"{path} ({frame.element.place})")
            included = isinstance(frame, Scope) and frame.aliases and frame.aliases[-1]
            self._culprits[included or (*above, frame.name)[0]] = None
        return not (matched or frame.fault)

    def check(self) -> None:
        for pattern in self.patterns:
            if pattern not in self._used:
                raise UserError(
                    f"exclude: {unknown('model, link or visual', pattern, self._names)}"
                )
        if self._faults:
            causes = [f"{place}: {cause}" for cause, place in self._faults.items()]
            lines, models = first_few(causes, MOST_FAULTS, "\n  "), list(self._culprits)
            raise UserError(
                f"these cannot be loaded:\n  {lines}\n"
                f"To do without them, add exclude: {models}, or name single links or visuals"
            )


def _saved(state: Element) -> dict[str, Element]:
    """The entries of a <state>, or of a model in it. SDF 1.12 renamed them."""
    return {e.name: e for e in state.all("model", "link", "model_state", "link_state")}


def _models(world: Scope, origin: State) -> Iterator[tuple[Scope, State]]:
    for member in world.members:
        if isinstance(member, LinkFrame):
            raise member.element.error("is outside any model; merge only models into a world")
        if isinstance(member, Scope):
            pose = origin @ world.pose_of(member)
            yield from _models(member, pose) if member.merged else [(member, pose)]


@dataclass(frozen=True)
class _Found:
    """A link or joint, somewhere within a top-level model."""

    frame: Frame
    scope: Scope
    path: tuple[str, ...]
    """From the top-level model down to `scope`."""
    pose: State
    """That of `scope`, in the top-level model's frame."""
    static: bool
    saved: Element | None
    """The entry of `scope` in the world's <state>."""


def _within(at: _Found, sieve: _Sieve) -> Iterator[_Found]:
    """The links and joints of `at.scope` and of the models in it."""
    for member in at.scope.members:
        if isinstance(member, Joint) or (
            isinstance(member, LinkFrame) and sieve.keeps(member, at.path)
        ):
            yield replace(at, frame=member)
        elif isinstance(member, Scope) and sieve.keeps(member, at.path):
            inner = replace(at, scope=member, pose=at.pose @ at.scope.pose_of(member))
            if not member.merged:
                saved = at.saved and _saved(at.saved).get(member.name)
                static = at.static or member.static
                inner = replace(inner, path=(*at.path, member.name), static=static, saved=saved)
            yield from _within(inner, sieve)


def _body(model: Scope, pose: State, saved: Element | None, sieve: _Sieve, in_world: bool) -> Body:
    if saved and saved.all("pose"):
        pose = read_pose(saved)[0]
    rigid = model.static or model.script is not None
    found = list(_within(_Found(model, model, (model.name,), State(), rigid, saved), sieve))
    links = {f.frame: f for f in found if isinstance(f.frame, LinkFrame)}
    names: dict[Frame | None, str] = {
        link: "/".join((*f.path[1:], link.name)).replace("::", "/") for link, f in links.items()
    }
    leaders = _leaders(found)
    pieces = {link: names.get(leaders[link], "") for link in links}
    # A radar sees what a camera sees. Only a model with nothing to show is taken as it collides.
    shown = any(link.visuals for link in links)
    parts, rest = [], {}
    for link, at in links.items():
        own = at.scope.pose_of(link)
        entry = at.saved and _saved(at.saved).get(link.name)
        # A <state> gives the poses of links in the world.
        placed = pose.inverse() @ read_pose(entry)[0] if entry and entry.all("pose") else None
        rest[names[link]] = placed or at.pose @ own
        stretch = tuple(at.saved.first("scale").numbers((1, 1, 1))) if at.saved else (1.0,) * 3
        for visual in link.visuals if shown else link.collisions:
            if sieve.keeps(visual, (*at.path, link.name)) and visual.shape:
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
                    continue  # It had fallen out of the world when that was saved.
                endless = not pieces[link] and _is_ground(visual, link, pose @ rest[names[link]])
                parts.append(
                    Part(name, visual.look, visual.shape, where, stretch, pieces[link], endless)
                )
    root = model.link_of("", model.element)
    static = model.static if model.script else root not in links or leaders[root] is None
    return Body(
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
    """Whether it shows a collision plane that faces up. In Gazebo, such a plane has no edge."""
    shown = _plane_of(visual)
    if shown is None or (link_pose.rotation @ shown[:3])[2] < math.cos(STEEPEST_GROUND):
        return False
    solid = (plane for plane in map(_plane_of, link.collisions) if plane is not None)
    return any(np.allclose(shown, plane, rtol=0, atol=1e-3) for plane in solid)


def _plane_of(visual: Visual) -> Floats | None:
    """A plane's unit normal and its distance from the link's origin; None for another shape."""
    if not isinstance(visual.shape, Primitive) or visual.shape.kind != "plane":
        return None
    normal = visual.pose.rotation @ visual.shape.dimensions[2:]
    return np.append(normal, normal @ visual.pose.position) / np.linalg.norm(normal)


def _leaders(found: Sequence[_Found]) -> dict[Frame | None, Frame | None]:
    """For each link, the first link that it is fixed to, or None if that is the world."""
    links = [at for at in found if isinstance(at.frame, LinkFrame)]
    above: dict[Frame | None, Frame | None] = {None: None}
    above |= {at.frame: None if at.static or at.frame.name == "world" else at.frame for at in links}

    def leader(link: Frame | None) -> Frame | None:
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

"""The tree of models, links, joints and frames in a file, and where each of them is.

This is SDFormat's pose frame semantics. A URDF robot is read into the same tree.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from radar_sim_ros.base.settings import unknown
from radar_sim_ros.scene.importers.sdf.markup import Element
from radar_sim_ros.scene.importers.sdf.script import ActorScript
from radar_sim_ros.scene.importers.sdf.shapes import Shape
from radar_sim_ros.scene.motion import State

OWN_FRAME = ("", "__model__")


@dataclass(eq=False)
class SdfFrame:
    """Anything with a name and a pose."""

    name: str
    element: Element
    pose: State = field(default_factory=State)
    relative_to: str = ""
    """The frame that `pose` is given in; the enclosing model's if empty."""
    attached_to: str = ""
    """The frame that this one moves with; the enclosing model's if empty."""
    fault: str = ""
    """Why this could not be loaded. It is reported unless the scenario excludes this frame."""


@dataclass(eq=False)
class Visual(SdfFrame):
    """A visual or collision shape. Its pose is relative to its link, unless `relative_to` is
    set."""

    shape: Shape | None = None
    material_name: str = ""
    """The name of its visual material, which often says what it is made of."""


@dataclass(eq=False)
class LinkFrame(SdfFrame):
    visuals: list[Visual] = field(default_factory=list)
    collisions: list[Visual] = field(default_factory=list)


@dataclass(eq=False)
class Joint(SdfFrame):
    """A joint, whose `attached_to` is its child link."""

    parent: str = ""
    fixed: bool = False


@dataclass(eq=False)
class SdfScope(SdfFrame):
    """A world, a model or an actor."""

    members: list[SdfFrame] = field(default_factory=list)
    aliases: tuple[str, ...] = ()
    """What an included model's URI and own file call it."""
    static: bool = False
    merged: bool = False
    """Whether its members count as those of the scope that includes it."""
    placement_frame: str = ""
    """The frame inside this model that `pose` applies to."""
    canonical_link: str = ""
    script: ActorScript | None = None
    _named: dict[str, tuple[SdfFrame, ...]] = field(default_factory=dict)
    _poses: dict[SdfFrame, State] = field(default_factory=dict)

    def add(self, member: SdfFrame) -> None:
        self.members.append(member)
        if isinstance(member, SdfScope) and member.merged:
            routes = {name: (member, *route) for name, route in member._named.items()}
        else:
            routes = {member.name: (member,)}
        for name, route in routes.items():
            other = self._named.setdefault(name, route)[-1]
            if other is route[-1] or member.fault:
                continue
            if type(other) is type(route[-1]):
                raise member.element.error(f"repeats the name '{name}' of {other.element.place}")
            # Before SDF 1.7, and in URDF, a joint may have its link's name.
            if isinstance(route[-1], LinkFrame):
                self._named[name] = route

    def route(self, name: str, referrer: Element) -> tuple[SdfFrame, ...]:
        """Return the nested scopes down to the frame `name`, then that frame; () for this scope."""
        if name in OWN_FRAME or (name == "world" and self.element.tag == "world"):
            return ()
        if name in self._named:
            return self._named[name]
        head, _, rest = name.partition("::")
        route = self._named.get(head, ())
        if route and isinstance(inner := route[-1], SdfScope):
            return route if inner.fault else (*route, *inner.route(rest, referrer))
        for member in self.members:
            if member.fault and member.element.get("merge"):
                raise referrer.error(f"needs the frame '{name}', but {member.fault}")
        raise referrer.error(f"in '{self.name}' names an {unknown('frame', name, self._named)}")

    def locate(self, name: str, referrer: Element) -> State:
        """Return the pose of the frame `name` in this scope's frame. Errors point at `referrer`."""
        route = self.route(name, referrer)
        if route and route[-1].fault and not name.endswith(route[-1].name):
            raise referrer.error(f"needs the frame '{name}', but {route[-1].fault}")
        return self._pose_along(route)

    def pose_of(self, member: SdfFrame) -> State:
        """Return the pose of one of `members` in this scope's frame."""
        # Iterate: a long chain of links, each relative to the last, would overflow recursion.
        pending = {member: None}
        while member not in self._poses:
            frame = next(reversed(pending))
            base = self.route(frame.relative_to, frame.element)[:1]
            if base and base[0] not in self._poses:
                if base[0] in pending:
                    names = " -> ".join(f.name for f in (*pending, base[0]))
                    raise frame.element.error(f"has a pose that depends on itself: {names}")
                pending[base[0]] = None
                continue
            pose = self.locate(frame.relative_to, frame.element) @ frame.pose
            if isinstance(frame, SdfScope) and frame.placement_frame and not frame.fault:
                pose = pose @ frame.locate(frame.placement_frame, frame.element).inverse()
            self._poses[frame] = pose
            del pending[frame]
        return self._poses[member]

    def link_of(self, name: str, referrer: Element) -> LinkFrame | None:
        """Return the link that the frame `name` moves with; None for the world."""
        scope, seen = self, set()
        while name != "world" or name in scope._named:
            *scopes, frame = scope, *scope.route(name, referrer)
            if isinstance(frame, LinkFrame):
                return frame
            if frame in seen:
                raise frame.element.error(f"'{frame.name}' is attached to itself")
            seen.add(frame)
            if isinstance(frame, SdfScope):
                if not frame.canonical_link:
                    return next(frame._links(), None)
                scope, name = frame, frame.canonical_link
            else:
                assert isinstance(scopes[-1], SdfScope)
                scope, name = scopes[-1], frame.attached_to
        return None

    def _links(self) -> Iterator[LinkFrame]:
        """Yield this model's own links, then those of its nested models."""
        own = [route[-1] for route in self._named.values()]
        yield from (frame for frame in own if isinstance(frame, LinkFrame))
        for frame in own:
            if isinstance(frame, SdfScope) and (link := frame.link_of("", frame.element)):
                yield link

    def _pose_along(self, route: tuple[SdfFrame, ...]) -> State:
        if not route:
            return State()
        first, *rest = route
        pose = self.pose_of(first)
        return pose @ first._pose_along(tuple(rest)) if isinstance(first, SdfScope) else pose

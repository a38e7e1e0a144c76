"""Which launch configurations are meant for our launch file, when another one includes it.

Launch keeps the arguments of an include and the including file's own variables in one mapping.
Only the `IncludeLaunchDescription` tells them apart, and an action can reach that only on the call
stack, where launch visits each entity from the one that holds it.
"""

import inspect
from collections.abc import Iterator
from typing import Any

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_context import LaunchContext
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions


class Argument(DeclareLaunchArgument):
    """An argument that --show-args lists, but whose default does not leak to an including file."""

    def execute(self, context: LaunchContext) -> None:
        return None


class Scope:
    """The arguments meant for our launch file. Create it while one of the file's actions runs."""

    def __init__(self, context: LaunchContext) -> None:
        includes = _includes_being_visited()
        root = getattr(getattr(context.locals, "event", None), "launch_description", None)
        self.included = bool(includes) and not (root and root.entities == includes)
        """False if `ros2 launch` was given our file itself."""
        self.foreign: set[str] = set()
        """The names that other launch files declare."""
        names = _passed(context, includes[0]) if includes else set(context.launch_configurations)
        self.passed = frozenset(names)
        """The names that were given to our include itself."""
        if includes[1:]:
            self.foreign = set(_declared(includes[-1]))
            for outer in includes[1:]:
                names |= _passed(context, outer) - self.foreign
        self.given: dict[str, str] = {name: context.launch_configurations[name] for name in names}
        """The values of `passed`, and of outer arguments that no other launch file declares."""


def _includes_being_visited() -> list[Any]:
    """List the includes on the call stack, from ours outwards to the command line's."""
    entities = (record.frame.f_locals.get("entity") for record in inspect.stack(0))
    return list(dict.fromkeys(e for e in entities if isinstance(e, IncludeLaunchDescription)))


def _passed(context: LaunchContext, include: Any) -> set[str]:
    names = (normalize_to_list_of_substitutions(name) for name, _ in include.launch_arguments)
    return {perform_substitutions(context, n) for n in names} & context.launch_configurations.keys()


def _declared(entity: Any) -> Iterator[str]:
    if isinstance(entity, DeclareLaunchArgument) and not isinstance(entity, Argument):
        yield entity.name
    conditional = (e for _, group in entity.describe_conditional_sub_entities() for e in group)
    for inner in (*entity.describe_sub_entities(), *conditional):
        yield from _declared(inner)

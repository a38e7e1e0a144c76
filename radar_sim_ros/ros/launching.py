"""What the launch files share. `ros2 launch` may run under a Python without our dependencies."""

import signal
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ament_index_python import PackageNotFoundError, get_package_share_directory
from launch.actions import (
    EmitEvent,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
    UnsetLaunchConfiguration,
)
from launch.event_handlers import OnProcessIO
from launch.events.process import ShutdownProcess
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from radar_sim_ros.ros.dds import CONFIG
from radar_sim_ros.ros.launch_scope import Argument, Scope

COMMON = {
    "record": ("", "A folder to make into a bag of every frame."),
    "record_topics": ("", "Other topics for the bag, with commas between."),
    "pacing": ("", "every_frame, latest or lockstep; the scenario's if empty."),
    "max_backlog": ("", "Frames that may wait to be simulated; 10000 if empty."),
    "workers": ("", "Worker processes; if empty, as many as suit the machine and the backlog."),
    "namespace": ("", "Goes before /radar in the names of the topics."),
    "use_sim_time": ("", "false runs on wall time, and needs no /clock."),
    "params_file": ("", "A YAML file of parameters for the node, such as QoS overrides."),
    "tracker": ("false", "Start radar_tracker, which makes tracks and obstacles of the points."),
    "rviz": ("false", "Open RViz."),
    "rviz_config": ("", "An RViz layout in place of ours."),
    "on_exit_shutdown": ("", "End the whole launch with the node; if empty, true unless included."),
}
INHERITED = ("namespace", "use_sim_time")
"""By ROS custom these hold for a whole robot, so an including file need not pass them on."""
PLAYER_TOPICS = ("clock", "objects", "ready", "run_until")
"""The topics under /radar that connect a node and its player."""
FLAGS = {"true": True, "1": True, "false": False, "0": False}
NEVER = "1e9"
"""Seconds before launch would kill a node that is still finishing its backlog after Ctrl-C."""


def describe(
    arguments: Mapping[str, tuple[object, str]], build: Callable[["Launch"], list[Any]]
) -> LaunchDescription:
    """`arguments` are defaults and descriptions by name; `build` gives the actions."""
    arguments = {**arguments, **COMMON}
    defaults = {name: str(default) for name, (default, _) in arguments.items()}
    declared = [
        Argument(name, default_value=defaults[name], description=description)
        for name, (_, description) in arguments.items()
    ]
    # All is checked before anything starts, since launch would leave what it had started running.
    actions = OpaqueFunction(function=lambda context: build(Launch(context, defaults)))
    return LaunchDescription([*declared, actions])


class Launch:
    """The values of the arguments, and actions made from them.

    Values are read once, since a group's launch configurations are gone when its nodes exit.
    """

    def __init__(self, context: LaunchContext, defaults: Mapping[str, str]) -> None:
        self._context, self._scope = context, Scope(context)
        earlier: list[Launch] = context.get_locals_as_dict().get("radar_sim_launches", [])
        context.extend_globals({"radar_sim_launches": [*earlier, self]})
        self._values = {**defaults, **self._inherited(earlier), **self._scope.given}
        self._pushed = _segments(context.launch_configurations.get("ros_namespace") or "")
        same_namespace = sum(other._full_namespace == self._full_namespace for other in earlier)
        self._suffix = f"_{same_namespace + 1}" if same_namespace else ""
        """Keeps apart the nodes of several includes in one namespace."""
        self._nodes: list[Node] = []
        self.ends_all = (
            self.flag("on_exit_shutdown")
            if self.text("on_exit_shutdown")
            else not self._scope.included
        )
        """Whether the whole launch ends with our nodes."""

    def text(self, name: str) -> str:
        return self._values[name]

    def flag(self, name: str) -> bool:
        if (value := FLAGS.get(self.text(name).strip().lower())) is None:
            raise ValueError(f"{name}:={self.text(name)} is neither true nor false")
        return value

    def number(self, name: str, kind: type) -> Any:
        try:
            return kind(text := self.text(name))
        except ValueError:
            raise ValueError(f"{name}:={text} is not a number of type {kind.__name__}") from None

    def file(self, name: str) -> Path:
        path = Path(self.text(name)).expanduser().absolute()
        if not path.is_file():
            raise ValueError(f"{name}:={self.text(name)} is not a file")
        return path

    def share(self, package: str, flag: str) -> Path:
        """The folder of a package that is needed because the argument `flag` is true."""
        try:
            return Path(get_package_share_directory(package))
        except PackageNotFoundError:
            raise ValueError(
                f"the package {package} is not installed; install and source it, or pass "
                f"{flag}:=false"
            ) from None

    def include(self, package: str, file: str, flag: str, **arguments: str) -> Any:
        """Another package's launch file. Its arguments are these, and those that we were given."""
        source = PythonLaunchDescriptionSource(str(self.share(package, flag) / file))
        declared = source.get_launch_description(self._context).get_launch_arguments()
        hidden = {item.name for item in declared} - {*self._scope.given, *INHERITED}
        include = IncludeLaunchDescription(source, launch_arguments=arguments.items())
        return GroupAction([*map(UnsetLaunchConfiguration, hidden), include])

    def radar(
        self,
        layout: str = "radar.rviz",
        tracker: Mapping[str, Any] | None = None,
        **parameters: Any,
    ) -> list[Any]:
        """The radar node, with RViz and the tracker if they are asked for.

        Given `tracker`, the tracker always starts, with those parameters.
        """
        if "simulator" in parameters and "use_sim_time" not in self._scope.given:
            self._values["use_sim_time"] = ""  # A simulator stamps its poses in its own time.
        parameters |= self._texts("record", "record_topics", "pacing")
        for name in filter(self.text, ("max_backlog", "workers")):
            parameters[name] = self.number(name, int)
        others = [self._viewer(layout)] if self.flag("rviz") else []
        if tracker or self.flag("tracker"):
            others += self.node_actions("radar_tracker", **tracker or {})
        return [*self.node_actions("radar", **parameters), *others]

    def node_actions(self, name: str, **parameters: Any) -> list[Any]:
        """Return the actions that start `radar`, `player`, or another of our programs."""
        files = [str(self.file("params_file"))] if self.text("params_file") else []
        if self.text("use_sim_time"):
            parameters["use_sim_time"] = self.flag("use_sim_time")
        played = name == "player" or parameters.get("player")
        private = [(f"radar/{t}", f"radar{self._suffix}/{t}") for t in PLAYER_TOPICS]
        node = Node(
            package="radar_sim_ros",
            executable={"radar": "radar_node", "player": "radar_player"}.get(name, name),
            name=name + self._suffix if self._suffix else None,
            namespace=self._namespace,
            parameters=[*files, {**self._texts("scenario"), **parameters}],
            remappings=private if self._suffix and played else None,
            output={"stdout": "screen", "stderr": "log"},
            sigterm_timeout=NEVER,
            on_exit=lambda event, _: self._on_exit(name, event),
        )
        self._nodes.append(node)
        # Launch's own screen is standard output, where a script would not look for errors.
        return [RegisterEventHandler(OnProcessIO(target_action=node, on_stderr=_relay)), node]

    def _inherited(self, earlier: list["Launch"]) -> dict[str, str]:
        """Return the inherited arguments, less those left over from an earlier include of ours."""
        found = self._context.launch_configurations
        left = {(name, e.text(name)) for e in earlier for name in e._scope.passed}
        return {
            name: found[name]
            for name in INHERITED
            if name in found and (name in self._scope.foreign or (name, found[name]) not in left)
        }

    @property
    def _on_wall_time(self) -> bool:
        return bool(self.text("use_sim_time")) and not self.flag("use_sim_time")

    @property
    def _namespace(self) -> str | None:
        """The namespace for our nodes, or None if the including file has already pushed it."""
        namespace = self.text("namespace")
        return None if _segments(namespace) in self._pushed else namespace

    @property
    def _full_namespace(self) -> str:
        own = self._namespace or ""
        return _segments(own if own.startswith("/") else self._pushed + own)

    def _texts(self, *names: str) -> dict[str, ParameterValue]:
        """Make string parameters. Empty arguments are left to the node and `params_file`."""
        given = filter(self.text, names)
        return {
            n: ParameterValue([TextSubstitution(text=self.text(n))], value_type=str) for n in given
        }

    def _viewer(self, layout: str) -> Node:
        self.share("rviz2", "rviz")
        path = self.file("rviz_config") if self.text("rviz_config") else CONFIG / layout
        return Node(
            package="rviz2",
            executable="rviz2",
            namespace=self._namespace,
            arguments=["-d", str(path)],
            parameters=[{"use_sim_time": not self._on_wall_time}],
            on_exit=lambda *_: self._end("RViz has closed") if self.ends_all else None,
        )

    def _on_exit(self, name: str, event: Any) -> Any:
        failed = event.returncode not in (0, -signal.SIGINT)
        if failed and self.ends_all:
            # Raising is the one way to make `ros2 launch` itself end with a non-zero status.
            raise RuntimeError(f"{event.process_name} failed; its message is above")
        if self._context.is_shutdown or (name == "player" and not failed):
            return None
        # RViz stays, to look at the last frame; closing it ends the launch.
        if self.ends_all and not self.flag("rviz"):
            return self._end("the radar node has ended")
        return EmitEvent(event=ShutdownProcess(process_matcher=self._nodes.__contains__))

    def _end(self, reason: str) -> Shutdown | None:
        return None if self._context.is_shutdown else Shutdown(reason=reason)


def _segments(namespace: str) -> str:
    """Normalise a namespace to one slash before and after each part."""
    return "/" + "".join(f"{part}/" for part in namespace.split("/") if part)


def _relay(event: Any) -> None:
    print(event.text.decode(errors="replace"), end="", file=sys.stderr, flush=True)

"""The radar node's parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from radar_sim_ros.base.settings import unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.messages.encode_settings import settings_topic
from radar_sim_ros.messages.topics import TF, TF_STATIC, frame_topics, info_topic
from radar_sim_ros.scenario.scenario import Scenario

PACINGS = get_args(Scenario.model_fields["pacing"].annotation)
DISCOVERY_SECONDS = 4.0
"""The time allowed for discovery before frames are made. Fast DDS announces nodes every 3 s."""
MAX_WORKERS = 1024
DEMO_BACKLOG = 8
"""The endless demo's `max_backlog`. It slows the player, so that frames are under a second old."""


@dataclass(frozen=True)
class Options:
    record: Path | None
    record_topics: tuple[str, ...]
    pacing: str
    """At the start. It can be changed."""
    simulator: str
    max_backlog: int
    workers: int
    """0 suits their number to the machine and the backlog."""
    stop_at_duration: bool
    starts_paused: bool
    player: bool
    wall_time: bool
    repeats: bool
    """Whether the scenario's script starts again after each `duration`, as the demo's does."""


def asks_for_wall_time(node: Any) -> bool:
    """Whether `use_sim_time` was explicitly set to false, which is also rclpy's default."""
    return (
        "use_sim_time" in node._parameter_overrides and not node.get_parameter("use_sim_time").value
    )


def runs_the_demo(node: Any) -> bool:
    return not node.get_parameter("scenario").value


def check_pacing(pacing: object, wall_time: bool) -> None:
    if pacing not in PACINGS:
        raise UserError(unknown("pacing", pacing, PACINGS))
    if wall_time and pacing == "lockstep":
        raise UserError("pacing: wall time cannot be stepped; choose latest or every_frame")


def read_options(
    parameter: Callable[[str, Any, str], Any],
    scenario: Scenario,
    pacing: str = "",
    wall_time: bool = False,
    demo: bool = False,
) -> Options:
    """Read and check the options. `parameter(name, default, description)` returns a value."""
    record = parameter("record", "", "A folder to make into a bag of every frame.")
    topics = parameter("record_topics", "", "Other topics for the bag, with commas between.")
    simulator = parameter(
        "simulator", "other", "Whose controls: gazebo, carla, simulation_interfaces or other."
    )
    player = parameter("player", False, "Follow radar_player's clock, and put its poses on TF.")
    repeats = demo and (player or wall_time)
    endless = repeats and not record
    backlog = DEMO_BACKLOG if endless and not wall_time else 10_000
    max_backlog = parameter("max_backlog", backlog, "Frames that may wait to be simulated.")
    bounded = parameter("stop_at_duration", False, "Exit after the scenario's last frame.")
    paused = parameter("starts_paused", False, "The simulator waits for the node to resume it.")
    workers = parameter("workers", 0, "Worker processes; 0 suits the machine and the backlog.")
    if not 0 <= workers <= MAX_WORKERS:
        raise UserError(f"workers: must be from 0 to {MAX_WORKERS}, got {workers}")
    if max_backlog < 1:
        raise UserError(f"max_backlog: must be at least 1, got {max_backlog}")
    pacing = pacing or ("latest" if endless and wall_time else scenario.pacing)
    if wall_time and simulator != "other":
        raise UserError(
            f"use_sim_time: {simulator} stamps its poses in simulation time, so it cannot be false"
        )
    check_pacing(pacing, wall_time)
    names = [name.strip("'\"") for name in topics.strip(" []").replace(",", " ").split()]
    if names and not record:
        raise UserError("record_topics: there is no recording to add them to; give record:=FOLDER")
    if record:
        # A town's map and static boxes have no poses in the bag, and a replay would lack them.
        names += [item.topic for item in scenario.inputs if item.gives_static_boxes]
    # These go into the bag without passing through DDS.
    own = {
        t.name
        for r in scenario.radars
        for t in (info_topic(r), settings_topic(r), *frame_topics(r))
    }
    absolute = dict.fromkeys("/" + name.removeprefix("/") for name in names)
    if absolute.keys() & {TF.name, TF_STATIC.name}:
        # Half of their tree beside half of ours could give a frame two parents.
        absolute |= dict.fromkeys([TF.name, TF_STATIC.name])
    return Options(
        record=Path(record).expanduser() if record else None,
        record_topics=tuple(name for name in absolute if name not in own),
        pacing=pacing,
        simulator=simulator,
        max_backlog=max_backlog,
        workers=workers,
        stop_at_duration=bounded and scenario.duration is not None and not endless,
        starts_paused=paused,
        player=player and not wall_time,
        wall_time=wall_time,
        repeats=repeats,
    )

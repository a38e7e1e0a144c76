"""The radar node's parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from radar_sim_ros.errors import UserError
from radar_sim_ros.input_settings import MARKERS
from radar_sim_ros.ros.inputs import input_topics
from radar_sim_ros.ros.topics import frame_topics, info_topic
from radar_sim_ros.scenario import Scenario
from radar_sim_ros.settings import unknown

PACINGS = get_args(Scenario.model_fields["pacing"].annotation)


@dataclass(frozen=True)
class Options:
    record: Path | None
    record_topics: tuple[str, ...]
    pacing: str
    simulator: str
    max_backlog: int
    stop_at_duration: bool
    starts_paused: bool


def read_options(parameter: Callable[[str, Any, str], Any], scenario: Scenario) -> Options:
    """`parameter` declares one by its name, default and description, and gives its value."""
    record = parameter("record", "", "A folder to make into a bag of every frame.")
    topics = parameter("record_topics", "", "Other topics for the bag, with commas between.")
    pacing = parameter("pacing", "", "every_frame, latest or lockstep; the scenario's if empty.")
    simulator = parameter("simulator", "other", "Whose controls to use: gazebo, carla or other.")
    max_backlog = parameter("max_backlog", 10_000, "Frames that may wait to be simulated.")
    bounded = parameter("stop_at_duration", False, "Exit after the scenario's last frame.")
    paused = parameter("starts_paused", False, "The simulator waits for the node to resume it.")
    if max_backlog < 1:
        raise UserError(f"max_backlog: must be at least 1, got {max_backlog}")
    if pacing and pacing not in PACINGS:
        raise UserError(unknown("pacing", pacing, PACINGS))
    names = [name.strip("'\"") for name in topics.strip(" []").replace(",", " ").split()]
    if names and not record:
        raise UserError("record_topics: there is no recording to add them to; give record:=FOLDER")
    if record:
        # A town's static boxes have no poses in the bag, and a replay would lack them.
        names += [t.name for t in input_topics(scenario) if t.latched and t.type == MARKERS]
    # These go into the bag without passing through DDS.
    own = {t.name for radar in scenario.radars for t in (info_topic(radar), *frame_topics(radar))}
    absolute = dict.fromkeys("/" + name.removeprefix("/") for name in names)
    return Options(
        record=Path(record).expanduser() if record else None,
        record_topics=tuple(name for name in absolute if name not in own),
        pacing=pacing or scenario.pacing,
        simulator=simulator,
        max_backlog=max_backlog,
        stop_at_duration=bounded and scenario.duration is not None,
        starts_paused=paused,
    )

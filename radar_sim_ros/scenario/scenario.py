"""The scenario file: what is in the world, which radars look at it, and when."""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from radar_sim_ros.base.settings import Settings, folder_of, read_yaml, unknown, validate
from radar_sim_ros.base.user_code import CodeSource, UserCode, import_code
from radar_sim_ros.errors import UserError
from radar_sim_ros.inputs.settings import ALWAYS_READ, Input, Trigger
from radar_sim_ros.processing.settings import ProcessingSettings
from radar_sim_ros.products import DEFAULT_OUTPUTS, PRODUCTS
from radar_sim_ros.propagation.settings import SolverSettings
from radar_sim_ros.scenario.frame_ids import check_frame_ids
from radar_sim_ros.scene.animated_scenes import split_animated_scene
from radar_sim_ros.scene.catalogue import BUILT_IN
from radar_sim_ros.scene.covers import MAX_COVERS, Cover, placed
from radar_sim_ros.scene.giving_way import gives_way, in_the_way, takes_room
from radar_sim_ros.scene.importers import Reader
from radar_sim_ros.scene.importers.sdf.bodies import read_bodies
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.motion import State, nanoseconds
from radar_sim_ros.scene.objects import SceneObject, covering_roads
from radar_sim_ros.scene.placement import Placement, Seconds
from radar_sim_ros.scene.road_users import on_lane, traffic_of
from radar_sim_ros.scene.script import Script
from radar_sim_ros.scene.states import state_of
from radar_sim_ros.scene.weather import Weather
from radar_sim_ros.scene.worlds import BodyObject, bodies_of
from radar_sim_ros.sensor import Sensor, resolve_sensor
from radar_sim_ros.sensor.sources import with_sensor_processing
from radar_sim_ros.sensor.subframes import one_radar_per_subframe

MAX_OBJECTS = 100_000
"""Counted after roads, worlds and animated scenes are expanded."""
MAX_RADARS = 256
MAX_PARENTS = 100
"""The longest chain of `parent` keys."""
MAX_TRACES = 16_384
"""Per frame. A request holds every pose for each trace."""
WALL_CLOCK = 1e8
"""A time of more seconds than this is a date, not a time within a run."""


def _known_output(name: str) -> str:
    if name not in PRODUCTS:
        raise ValueError(unknown("output", name, PRODUCTS))
    return name


Output = Annotated[str, AfterValidator(_known_output)]


class Radar(Placement):
    """One radar: its sensor, mounting and frame timing. Methods take times in nanoseconds."""

    sensor: Sensor
    frame_id: str = ""
    """The TF frame that its messages name; by default its name."""
    covers: Annotated[tuple[Cover, ...], Field(max_length=MAX_COVERS), AfterValidator(placed)] = ()
    face_reflection_db: float = Field(default=-20.0, le=0)
    """The share of a cover's reflection that the radar's own face sends out again."""
    time_offset: Seconds = 0.0
    trigger: Trigger | None = None
    """If set, a frame starts `time_offset` after each stamp of a topic, not periodically."""
    outputs: tuple[Output, ...] = Field(default=DEFAULT_OUTPUTS, min_length=1)
    effects: tuple[UserCode, ...] = ()
    """A user's functions, which change each trace's paths in this order."""
    label_range: float = Field(default=150.0, gt=0)
    """Metres beyond which an object has a label only while it is visible."""
    label_own_vehicle: bool = False
    """Whether the vehicle that carries the radar has a label."""
    record_boxes: bool = False
    """Whether a bag also has the labels as vision_msgs, which is then needed to play that topic."""
    processing: ProcessingSettings = ProcessingSettings()
    solver: SolverSettings = SolverSettings()
    """The scenario's solver settings, overridden by any keys given here."""

    @model_validator(mode="before")
    @classmethod
    def _default_frame_id(cls, values: Any) -> Any:
        if isinstance(values, dict) and str(name := values.get("name", "")).isidentifier():
            return {"frame_id": str(name)} | values
        return values

    @model_validator(mode="before")
    @classmethod
    def _inherit_processing(cls, values: Any, info: ValidationInfo) -> Any:
        if isinstance(values, dict):
            with suppress(UserError):  # The check of `sensor` reports it.
                blocks = values.get("sensor"), values.get("processing", {})
                return values | {"processing": with_sensor_processing(*blocks, folder_of(info))}
        return values

    @field_validator("frame_id")
    @classmethod
    def _check_frame_id(cls, frame: str) -> str:
        if frame.removeprefix("/").split() != [frame.lstrip("/")]:
            raise ValueError(f"'{frame}' is not the name of a TF frame, such as r1/radar_link")
        return frame.removeprefix("/")

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not (name.isascii() and name.isidentifier()) or "__" in name:
            raise ValueError(
                f"'{name}' cannot be part of a topic name: use letters, digits and single "
                "underscores, and do not start with a digit"
            )
        return name

    @field_validator("sensor", mode="before")
    @classmethod
    def _look_up_sensor(cls, source: Any, info: ValidationInfo) -> Any:
        return resolve_sensor(source, folder_of(info))

    @model_validator(mode="after")
    def _check_clutter_removal(self) -> "Radar":
        if self.processing.remove_static_clutter and self.sensor.waveform.chirps == 1:
            raise ValueError("processing.remove_static_clutter needs more than one chirp")
        return self

    def stamp(self, index: int) -> int:
        """The time of frame `index`'s first sample."""
        numerator, denominator = self.sensor.waveform.frame_rate.as_integer_ratio()
        # Use integers, so that stamps are as exact on a wall clock as they are near zero.
        elapsed = (2 * index * denominator * 10**9 + numerator) // (2 * numerator)
        return nanoseconds(self.time_offset) + elapsed

    def first_frame_from(self, time: int) -> int:
        """The index of the first frame stamped at or after `time`."""
        guess = math.floor((time / 1e9 - self.time_offset) * self.sensor.waveform.frame_rate)
        index = max(guess - 1, 0)
        while self.stamp(index) < time:
            index += 1
        return index

    @cached_property
    def blocks(self) -> list[range]:
        """The chirps that each of a frame's traces serves."""
        chirps = self.sensor.waveform.chirps
        count = self.solver.trace_count(chirps)
        return [range(n * chirps // count, (n + 1) * chirps // count) for n in range(count)]

    def pose_times(self, index: int) -> tuple[int, ...]:
        """Return `pose_times_at` for the periodic stamp of frame `index`."""
        return self.pose_times_at(self.stamp(index))

    def pose_times_at(self, stamp: int) -> tuple[int, ...]:
        """Return the times of a frame's poses: its stamp, for labels, and each block's middle."""
        return stamp, *(stamp + middle for middle in self._trace_offsets)

    @cached_property
    def _trace_offsets(self) -> list[int]:
        sensor = self.sensor
        shifts = ((block.start + block.stop - sensor.waveform.chirps) for block in self.blocks)
        middles = ((sensor.frame_duration + shift * sensor.chirp_period) / 2 for shift in shifts)
        return [nanoseconds(middle) for middle in middles]


class Scenario(Settings):
    """A checked scenario. Make one with `load_scenario`."""

    plugins: tuple[CodeSource, ...] = ()
    """Imported before the other keys are checked, so that they can add outputs and input types."""
    duration: Annotated[Seconds, Field(gt=0)] | None = None
    seed: int = Field(default=0, ge=0, lt=2**63)
    world_frame: str = Field(default="map", min_length=1)
    materials: dict[str, Material] = Field(default_factory=dict)
    objects: tuple[SceneObject, ...]
    weather: Weather = Weather()
    solver: SolverSettings = SolverSettings()
    radars: tuple[Radar, ...] = Field(min_length=1, max_length=MAX_RADARS)
    inputs: tuple[Input, ...] = ()
    pacing: Literal["every_frame", "latest", "lockstep"] = "every_frame"
    _source: str = PrivateAttr("scenario")

    @field_validator("plugins")
    @classmethod
    def _import_plugins(cls, sources: tuple[str, ...]) -> tuple[str, ...]:
        for source in sources:
            import_code(source)
        return sources

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """Import the plug-ins again in a process that unpickles the scenario."""
        super().__setstate__(state)
        for source in self.plugins:
            import_code(source)

    @field_validator("objects")
    @classmethod
    def _populate(
        cls, entries: tuple[SceneObject, ...], info: ValidationInfo
    ) -> tuple[SceneObject, ...]:
        """Expand the entries, add traffic, and leave out generated objects that are in the way."""
        roads, duration = {e.name: e for e in entries if e.has_lanes}, info.data.get("duration")
        objects = cls.expand(tuple(on_lane(entry, roads) for entry in entries))
        objects += tuple(car for road in roads.values() for car in traffic_of(road, duration))
        if not any(map(gives_way, objects)):
            return objects
        own = list(filter(takes_room, objects))
        try:
            models = load_models(own, info.data.get("materials", {}), "")
        except UserError:
            return objects  # Loading the scene hits the same error, and reports it with its key.
        blocked = in_the_way(objects, zip(own, models, strict=True), duration)
        return tuple(item for item in objects if not (gives_way(item) and item.name in blocked))

    @staticmethod
    def expand(entries: tuple[SceneObject, ...]) -> tuple[SceneObject, ...]:
        """Expand roads, worlds and animated scenes into objects.

        Added objects go last, so that ids and error messages follow the file's own order.
        """
        reader, bodies = Reader(), cache(read_bodies)
        listed: list[SceneObject] = []
        added: list[SceneObject] = []
        for index, entry in enumerate(entries):
            first, *more = (
                bodies_of(entry, index, bodies)
                if entry.describes_bodies
                else split_animated_scene(entry, index, reader) or entry.expanded()
            )
            listed.append(first)
            added += more
            if len(entries) + len(added) > MAX_OBJECTS:
                raise ValueError(
                    f"counting those in roads and files, are over the limit of {MAX_OBJECTS:,}"
                )
        for index in covering_roads(entries, [*listed, *added]):
            listed[index] = entries[index].expanded(endless=False)[0]
        return *listed, *added

    @field_validator("radars", mode="before")
    @classmethod
    def _expand_subframes(cls, entries: Any, info: ValidationInfo) -> Any:
        return one_radar_per_subframe(entries, folder_of(info))

    @field_validator("radars")
    @classmethod
    def _inherit_solver(cls, radars: tuple[Radar, ...], info: ValidationInfo) -> tuple[Radar, ...]:
        shared = info.data.get("solver", SolverSettings())
        own = (shared.model_copy(update=r.solver.model_dump(exclude_unset=True)) for r in radars)
        radars = tuple(r.model_copy(update={"solver": s}) for r, s in zip(radars, own, strict=True))
        for radar in radars:
            if (count := radar.solver.trace_count(radar.sensor.waveform.chirps)) > MAX_TRACES:
                raise ValueError(
                    f"'{radar.name}': solver.traces comes to {count:,} a frame, over the limit of "
                    f"{MAX_TRACES:,}"
                )
        return radars

    @field_validator("inputs")
    @classmethod
    def _check_topics_are_unique(cls, inputs: tuple[Input, ...]) -> tuple[Input, ...]:
        for topic, count in Counter(item.topic for item in inputs).items():
            if count > 1:
                raise ValueError(f"the topic '{topic}' is listed {count} times")
        return inputs

    @model_validator(mode="after")
    def _check_names_and_parents(self) -> "Scenario":
        names = Counter([self.world_frame, *(p.name for p in (*self.objects, *self.radars))])
        for name, count in names.items():
            if count > 1:
                raise ValueError(
                    f"the name '{name}' is used {count} times among objects, radars and world_frame"
                )
        parents = {item.name: item.parent for item in self.objects}
        for item in self.placements.values():
            seen, parent = {item.name}, item.parent
            while parent is not None:
                if parent not in parents:
                    raise ValueError(f"'{item.name}': {unknown('parent', parent, parents)}")
                if parent in seen:
                    raise ValueError(f"'{parent}' is its own parent, directly or through others")
                if len(seen) > MAX_PARENTS:
                    raise ValueError(
                        f"'{item.name}': its chain of parents is over the limit of {MAX_PARENTS}"
                    )
                seen.add(parent)
                parent = parents[parent]
        return self

    @model_validator(mode="after")
    def _check_frame_ids(self) -> "Scenario":
        check_frame_ids([(r, r.frame_id) for r in self.radars], self.objects, self.world_frame)
        return self

    @model_validator(mode="after")
    def _check_cover_materials(self) -> "Scenario":
        known = {*self.materials, *BUILT_IN}
        for radar in self.radars:
            if missing := [c.material for c in radar.covers if c.material not in known]:
                raise ValueError(
                    f"'{radar.name}': covers: {unknown('material', missing[0], known)}"
                )
        return self

    @model_validator(mode="after")
    def _check_waypoint_start(self) -> "Scenario":
        for item in self._scripted:
            if item.span and self.duration and item.span[0] > max(self.duration, WALL_CLOCK):
                raise ValueError(
                    f"'{item.name}': its waypoints start at {item.span[0]} s, long after the run; "
                    f"to start with it, add `delay: {item.delay - item.span[0]}`"
                )
        return self

    @property
    def source(self) -> str:
        """The file this came from, for messages."""
        return self._source

    @cached_property
    def placements(self) -> dict[str, Placement]:
        """Every object and radar, by name."""
        return {item.name: item for item in (*self.objects, *self.radars)}

    @cached_property
    def _scripted(self) -> list[Placement]:
        return [item for item in self.placements.values() if item.scripted]

    @cached_property
    def script(self) -> Script:
        """The motion of everything that the file itself moves."""
        return Script(self._scripted)

    @cached_property
    def followers(self) -> list[Placement]:
        """The objects and radars that follow a TF frame."""
        return [p for p in self.placements.values() if p.frame not in (None, self.world_frame)]

    @cached_property
    def lifetimes(self) -> dict[int, tuple[float, float]]:
        """By object index: the nanoseconds at which it appears and vanishes, if it does either."""
        objects, lifetimes = {item.name: item for item in self.objects}, {}
        for index, item in enumerate(self.objects):
            chain = [item]
            while chain[-1].parent:
                chain.append(objects[chain[-1].parent])
            starts = [nanoseconds(i.appear) for i in chain if i.appear]
            ends = [nanoseconds(i.vanish) for i in chain if i.vanish]
            if starts or ends:
                lifetimes[index] = max(starts, default=-math.inf), min(ends, default=math.inf)
        return lifetimes

    def all_inputs(self) -> dict[str, Input]:
        """Give `inputs` and the topics that are always read, by topic."""
        return {item.topic: item for item in (*ALWAYS_READ, *self.inputs)}

    def absent(self, time: int) -> set[int]:
        """The indices of the objects that are not there at `time`, in nanoseconds."""
        return {index for index, (start, end) in self.lifetimes.items() if not start <= time < end}

    @cached_property
    def required_frames(self) -> frozenset[str]:
        """The poses that every radar frame needs: followed TF frames and scripted placements."""
        frames = {item.frame for item in self.followers if item.frame}
        return frozenset(frames | {item.name for item in self._scripted})

    def radar(self, name: str | None = None) -> Radar:
        """The radar of that name, or the first."""
        for radar in self.radars:
            if name in (None, radar.name):
                return radar
        raise UserError(f"{self.source}: {unknown('radar', name, [r.name for r in self.radars])}")

    def carrier(self, name: str) -> str:
        """Return the TF frame or placement at the root of `name`'s parents; `name` if none."""
        item = self.placements[name]
        if item.parent:
            return self.carrier(item.parent)
        return item.frame if item.frame and item.frame != self.world_frame else name

    def locate(self, name: str, poses: Mapping[str, State]) -> State:
        """Return the world state of an object or radar.

        `poses` must hold the world states of all `required_frames`. It may also hold those of
        objects that a simulator moves by name, and of any `BodyObject.link_keys`.
        """
        item = self.placements[name]
        if item.frame and item.frame != self.world_frame:
            state = poses[item.frame] @ item.start
        elif item.parent:
            state = self.locate(item.parent, poses) @ item.start
        else:
            state = poses[name] if item.scripted else poses.get(name, item.start)
        return item.articulated(state, poses) if isinstance(item, BodyObject) else state

    def scripted_poses(self, time: int) -> dict[str, State]:
        """The world state, at `time` in nanoseconds, of everything that the file itself moves."""
        return dict(zip(self.script.names, map(state_of, self.script.at(time)), strict=True))

    def frame_count(self, radar: Radar) -> int:
        """How many of the radar's frames start before `duration`."""
        if self.duration is None:
            raise UserError(f"{self.source}: duration: is missing; give the seconds to simulate")
        return radar.first_frame_from(nanoseconds(self.duration))


def load_scenario(source: str | Path | dict[str, Any]) -> Scenario:
    """Read and check a scenario file, or a mapping with the same keys."""
    if isinstance(source, dict):
        return validate(Scenario, source, "scenario", Path())
    path = Path(source)
    values = read_yaml(path)
    if isinstance(values, dict) and "dataset" in values:
        raise UserError(
            f"{path}: has a dataset block, so it is for `radar-sim dataset`, which writes a plain "
            "scenario.yaml for each sequence"
        )
    scenario = validate(Scenario, values, path, path.parent)
    scenario._source = str(path)
    return scenario

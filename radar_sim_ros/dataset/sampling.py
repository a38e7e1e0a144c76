"""Sample and check the scenario of one sequence from a template."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from radar_sim_ros.base.settings import Settings, validate
from radar_sim_ros.base.user_files import path_in
from radar_sim_ros.dataset.cache import SequenceCache
from radar_sim_ros.dataset.collisions import Occupancy
from radar_sim_ros.dataset.distributions import resolve, varied
from radar_sim_ros.dataset.template import Template
from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.request import frame_counts
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.giving_way import gives_way, in_the_way, takes_room
from radar_sim_ros.scene.loading import load_models
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.objects import SceneObject
from radar_sim_ros.scene.placement import Placement, Speed
from radar_sim_ros.scene.road_users import on_lane, traffic_of

MAX_COPIES = 1000
ATTEMPTS = 500
MAX_SEQUENCE_OBJECT_SIZE = 30.0
"""Metres across. A larger object is part of the shared scene, even if it varies."""
PLACE_KEYS = {*Placement.model_fields, "appear", "vanish"}
COPY_KEYS = ("count", "clearance")
SAMPLE_TIMES = 1.37 * 1.5 ** np.arange(-6, 10)
"""The times, in seconds, at which trajectories from a mesh file enter the digest."""


class Copies(Settings):
    count: int = Field(ge=0, le=MAX_COPIES)
    clearance: Annotated[float, Field(ge=0, le=1e3)] = 0.5
    """Metres from a copy's box to anything else."""


class _Materials(Settings):
    materials: dict[str, Material] = Field(default_factory=dict)


class _Speed(Settings):
    speed: Speed


class _Assembled(Scenario):
    """A scenario whose objects are expanded already, so that their files are not read again."""

    @field_validator("objects")
    @classmethod
    def _populate(
        cls, entries: tuple[SceneObject, ...], info: ValidationInfo
    ) -> tuple[SceneObject, ...]:
        return entries


@dataclass(frozen=True, eq=False)
class _Entry:
    """One sampled entry of `objects`, or one copy of an entry with a `count`."""

    values: dict[str, Any]
    item: SceneObject
    objects: tuple[SceneObject, ...]
    models: Sequence[Model]
    shape_digest: bytes
    per_sequence: bool
    """Whether it is spawned for one sequence, without rebuilding the shared scene."""


@dataclass(frozen=True, eq=False)
class SampledScenario:
    """One sequence, ready to simulate."""

    values: dict[str, Any]
    """The scenario's keys, with each distribution replaced by its sample."""
    scenario: Scenario
    models: list[Model]
    shared_objects: int
    """The number of leading objects that make up the scene shared between sequences."""
    frames: dict[str, int]
    digest: str
    """A hash of the values and of the files that they name."""


class ScenarioSampler:
    """Samples scenarios. It caches the loaded models, which does not affect the results."""

    def __init__(self, template: Template) -> None:
        self.template, self._cache = template, SequenceCache()

    def draw(self, index: int) -> SampledScenario:
        self._cache.next_sequence()
        source = f"{self.template.source}: sequence {index}"
        try:
            return self._draw(self.template.sequence_seed(index), source)
        except UserError as error:
            lines = (line.removeprefix(f"{source}: ") for line in str(error).splitlines())
            raise UserError("\n".join(f"{source}: {line}" for line in lines)) from None

    def _draw(self, seed: int, source: str) -> SampledScenario:
        typed, options = dict(self.template.values), self.template.options
        listed = typed.pop("objects", None)
        if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
            raise UserError("objects: should be a list of mappings; vary each of its entries")
        values = {"seed": seed} | resolve(typed, str(seed))
        if options.outputs and isinstance(values.get("radars"), list):
            outputs = {"outputs": list(options.outputs)}
            values["radars"] = [r | outputs if isinstance(r, dict) else r for r in values["radars"]]
        own = {"materials": values.get("materials", {})}
        materials = validate(_Materials, own, source, Path()).materials

        single = {
            number: self._sample(entry, str(seed), number)
            for number, entry in enumerate(listed)
            if "count" not in entry
        }
        roads = {item.name: item for _, item in single.values() if item.has_lanes}
        entries = [self._entry(listed[n], n, *own, materials, roads) for n, own in single.items()]
        scenario, models, shared_objects = self._assemble(values, entries, source)
        frames = frame_counts(scenario, options.frames)
        self._check_radars(scenario, frames)
        end = max(radar.stamp(frames[radar.name]) for radar in scenario.radars) / 1e9
        if counted := {n: entry for n, entry in enumerate(listed) if "count" in entry}:
            occupancy = Occupancy(scenario, models, max(end, scenario.duration or 0), self._cache)
            for number, entry in counted.items():
                entries += self._copies(entry, str(seed), number, materials, roads, occupancy)
        has_traffic = any(item.road and item.road.traffic for item in roads.values())
        if depends_on_duration := has_traffic or any(map(gives_way, scenario.objects)):
            # The duration decides which objects there are, so the sequence's file must state it.
            duration = end if options.frames else scenario.duration
            values["duration"] = duration
            entries = self._populated(entries, materials, duration)
        if counted or depends_on_duration:
            checked = values | {"radars": scenario.radars}
            scenario, models, shared_objects = self._assemble(checked, entries, source)
        values["objects"] = [
            entry.values for entry in sorted(entries, key=lambda e: e.per_sequence)
        ]
        digest = _digest(values, scenario, entries, self.template.folder)
        return SampledScenario(values, scenario, models, shared_objects, frames, digest)

    def _sample(
        self, typed: dict[str, Any], seed: str, number: int, copy: int | None = None
    ) -> tuple[dict[str, Any], SceneObject]:
        key, folder = f"objects[{number}]", self.template.folder
        if not isinstance(values := resolve(typed, seed, key), dict):
            raise UserError(f"{key}: should be a mapping, got {values!r:.80}")
        values = _with_velocity(values, key, folder)
        if misplaced := [name for name in COPY_KEYS if name in values]:
            raise UserError(f"{key}: {misplaced[0]}: needs a count beside the object's name")
        if copy is not None and "name" in values:
            values["name"] = f"{values['name']}_{copy + 1}"
        text = json.dumps(values)
        return values, self._cache.get(("entry", text), validate, SceneObject, values, key, folder)

    def _entry(
        self,
        typed: dict[str, Any],
        number: int,
        values: dict[str, Any],
        item: SceneObject,
        materials: dict[str, Material],
        roads: Mapping[str, SceneObject],
    ) -> _Entry:
        key, text, is_copy = f"objects[{number}]", json.dumps(values), "count" in typed
        try:
            if item.lane:
                text += road.model_dump_json() if (road := roads.get(item.lane.road)) else ""
                item = self._cache.get(("on lane", text), on_lane, item, roads)
            objects = self._cache.get(("objects", text), Scenario.expand, (item,))
            plain = len(objects) == 1 and objects[0] is item
            appearance = (item.model_dump_json(exclude=PLACE_KEYS), item.moved) if plain else text
            models, digest = self._cache.get(
                (appearance, *materials), _load, objects, materials, not plain
            )
        except (UserError, ValueError) as error:
            # An entry is loaded on its own, so its errors call it objects[0].
            problem = str(error).removeprefix(": ").removeprefix("objects[0]")
            raise UserError(f"{key}{'' if problem[:1] in '.:' else ': '}{problem}") from None
        if is_copy and (len(objects) > 1 or item.parent or item.frame):
            raise UserError(f"{key}: count is for a single body with no parent or frame")
        small = (
            len(objects) == 1
            and np.linalg.norm(np.ptp(models[0].bounds, 0)) < MAX_SEQUENCE_OBJECT_SIZE
        )
        per_sequence = is_copy or (bool(small) and any(varied(typed, key)))
        return _Entry(values, item, objects, models, digest, per_sequence)

    def _populated(
        self, entries: Sequence[_Entry], materials: dict[str, Material], duration: float | None
    ) -> list[_Entry]:
        """Add the roads' traffic, and leave out the generated objects that are in the way."""
        everything = (pair for e in entries for pair in zip(e.objects, e.models, strict=True))
        own, result = [pair for pair in everything if takes_room(pair[0])], []
        for entry in entries:
            if entry.item.layout or entry.item.roadside:
                try:
                    traffic = traffic_of(entry.item, duration)
                except ValueError as error:
                    raise UserError(f"objects: {error}") from None
                models, digest = _load(traffic, materials, placed=False)
                objects, models = [*entry.objects, *traffic], [*entry.models, *models]
                blocked = in_the_way(objects, own, duration)
                kept = [
                    n
                    for n, item in enumerate(objects)
                    if not (gives_way(item) and item.name in blocked)
                ]
                entry = replace(
                    entry,
                    objects=tuple(objects[n] for n in kept),
                    models=[models[n] for n in kept],
                    shape_digest=entry.shape_digest + digest,
                    per_sequence=entry.per_sequence and not traffic,
                )
            result.append(entry)
        return result

    def _copies(
        self,
        typed: dict[str, Any],
        seed: str,
        number: int,
        materials: dict[str, Material],
        roads: Mapping[str, SceneObject],
        occupancy: Occupancy,
    ) -> list[_Entry]:
        """Sample the copies of an entry. Each is sampled again until it collides with nothing."""
        key = f"objects[{number}]"
        given = resolve({name: typed[name] for name in COPY_KEYS if name in typed}, seed, key)
        copies, placed = validate(Copies, given, key, Path()), []
        single = {name: value for name, value in typed.items() if name not in COPY_KEYS}
        for copy in range(copies.count):
            for attempt in range(ATTEMPTS if any(varied(single, key)) else 1):
                sample = self._sample(single, f"{seed}/{copy}/{attempt}", number, copy)
                entry = self._entry(typed, number, *sample, materials, roads)
                if occupancy.try_add(entry.objects[0], entry.models[0], copies.clearance):
                    placed.append(entry)
                    break
            else:
                raise UserError(
                    f"{key}: found no room for '{entry.objects[0].name}' of {copies.count} that "
                    f"stays {copies.clearance:g} m from everything; lower count, clearance or "
                    "duration, spread the positions wider, or bring the speeds closer"
                )
        return placed

    def _assemble(
        self, values: dict[str, Any], entries: Sequence[_Entry], source: str
    ) -> tuple[Scenario, list[Model], int]:
        """Build the scenario. Shared objects come first, so that their indices never change."""
        shared_objects = [entry for entry in entries if not entry.per_sequence]
        parts = [(entry, slice(1)) for entry in shared_objects]
        parts += [(entry, slice(1, None)) for entry in shared_objects]
        parts += [(entry, slice(1)) for entry in entries if entry.per_sequence]
        objects = [item for entry, part in parts for item in entry.objects[part]]
        models = [model for entry, part in parts for model in entry.models[part]]
        scenario = validate(_Assembled, values | {"objects": objects}, source, self.template.folder)
        scenario._source = source
        return scenario, models, sum(len(entry.objects) for entry in shared_objects)

    def _check_radars(self, scenario: Scenario, frames: dict[str, int]) -> None:
        int16 = self.template.options.int16
        for radar in scenario.radars:
            if not frames[radar.name]:
                raise UserError(f"duration: ends before the time_offset of '{radar.name}'")
            if int16 and "adc" in radar.outputs and not radar.sensor.quantised:
                raise UserError(
                    f"int16: '{radar.name}' has no ADC counts to store; use a preset's front end, "
                    "or set frontend.gain_db and adc_bits"
                )


def _with_velocity(values: dict[str, Any], key: str, folder: Path) -> dict[str, Any]:
    """Replace `speed` by a velocity along the object's x axis, which follows its heading."""
    if "speed" not in values or "lane" in values:
        return values
    if "velocity" in values:
        raise UserError(f"{key}: has both speed and velocity; keep one")
    speed = validate(_Speed, {"speed": values.pop("speed")}, key, folder).speed
    facing = {"name": "facing", "rpy_deg": values.get("rpy_deg", (0, 0, 0))}
    forward = validate(Placement, facing, key, folder).start.rotation[:, 0]
    return values | {"velocity": _rounded(speed * forward, 9).tolist()}


def _load(
    objects: Sequence[SceneObject], materials: dict[str, Material], placed: bool
) -> tuple[list[Model], bytes]:
    """Load the models, and hash their animated shapes and, if `placed`, their trajectories."""
    models, digest = load_models(objects, materials, ""), hashlib.sha256()
    for model in {model.links: model for model in models}.values():
        posed = model.posed(State(travel=np.full(3, 0.37)), 0.37)
        for link, vertices in zip(model.links, posed, strict=True):
            digest.update(_rounded(vertices).tobytes() + link.triangles.astype("<i8").tobytes())
            digest.update(repr([surface.material for surface in link.surfaces]).encode())
            if link.scatterers:
                digest.update(repr([point.aspects for point in link.scatterers]).encode())
    for item in objects if placed else ():
        for state in map(item.scripted_state, SAMPLE_TIMES) if item.scripted else [item.start]:
            digest.update(_rounded([state.position, *state.rotation]).tobytes())
    return models, digest.digest()


def _digest(
    values: dict[str, Any], scenario: Scenario, entries: Sequence[_Entry], folder: Path
) -> str:
    digest = hashlib.sha256(json.dumps(values, sort_keys=True).encode())
    for entry in entries:
        digest.update(entry.shape_digest)
    for radar in scenario.radars:
        digest.update(radar.model_dump_json(include={"sensor", "solver", "processing"}).encode())
    called = [c for r in scenario.radars for c in (*r.effects, r.processing.processor) if c]
    for source in (*scenario.plugins, *(entry.code for entry in called)):
        if source.endswith(".py"):
            digest.update(Path(source).read_bytes())
    for item in (*values["objects"], *values["radars"]):
        if isinstance(name := item.get("waypoints"), str):
            digest.update(path_in(folder, name).read_bytes())
    return digest.hexdigest()[:32]


def _rounded(values: Any, decimals: int = 5) -> np.ndarray:
    """Round away the last bits and the negative zeros, which differ between machines."""
    return np.asarray(np.round(values, decimals) + 0.0)

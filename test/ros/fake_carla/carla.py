"""A stand-in for CARLA's Python client, with the server inside it. It opens no socket.

Its public names are those of the real module. It reads its towns from towns.json in the working
folder, in CARLA's axes and units, and writes its state to server.json there.
"""

import json
from copy import copy
from enum import IntEnum
from fnmatch import fnmatch
from itertools import count
from pathlib import Path


class CityObjectLabel(IntEnum):
    Roads, Poles, Sky, Car, Any = 1, 6, 11, 14, 255

    def __str__(self):
        return self.name


class Vector3D:
    def __init__(self, x=0.0, y=0.0, z=0.0):
        self.x, self.y, self.z = x, y, z


class Rotation:
    def __init__(self, pitch=0.0, yaw=0.0, roll=0.0):
        self.pitch, self.yaw, self.roll = pitch, yaw, roll


class Transform:
    def __init__(self, location, rotation):
        self.location, self.rotation = location, rotation


class BoundingBox:
    def __init__(self, location, extent):
        self.location, self.extent, self.rotation = location, extent, Rotation()


class EnvironmentObject:
    def __init__(self, _values):
        self.name, self.type = _values["name"], CityObjectLabel[_values["label"]]
        self.bounding_box = BoundingBox(Vector3D(*_values["at"]), Vector3D(*_values["extent"]))
        self.bounding_box.rotation = Rotation(*_values.get("rotation", ()))


class Actor:
    def __init__(self, _server, _values):
        self._server, self._values, self._born = _server, _values, _server.time
        self.id, self.type_id = next(_server.ids), _values["type"]
        self.attributes = _values.get("attributes", {})
        self.bounding_box = BoundingBox(*(Vector3D(*v) for v in _values.get("box", [(), ()])))
        if self.type_id.startswith("static."):
            self.bounding_box.rotation = Rotation(*_values.get("rotation", ()))
        _server.actors[self.id] = self

    def destroy(self):
        del self._server.actors[self.id]
        self._server.save()
        return True


class Vehicle(Actor):
    def set_autopilot(self, enabled=True, port=8000):
        self._values["velocity"] = self._server.town["autopilot"] if enabled else [0, 0, 0]


class ActorSnapshot:
    def __init__(self, _actor, _time):
        self.id, self._values, self._age = _actor.id, dict(_actor._values), _time - _actor._born

    def get_transform(self):
        steps = zip(self._values["at"], vars(self.get_velocity()).values(), strict=True)
        location = Vector3D(*(start + speed * self._age for start, speed in steps))
        rotation = Rotation(*self._values.get("rotation", ()))
        rotation.yaw += self._values.get("steered", 0) * self._age
        return Transform(location, rotation)

    def get_velocity(self):
        return Vector3D(*self._values.get("velocity", ()))

    def get_angular_velocity(self):
        return Vector3D(*self._values.get("spin", ()))


class Timestamp:
    def __init__(self, _server):
        self.frame, self.elapsed_seconds = _server.ticks, _server.time


class WorldSnapshot:
    def __init__(self, _server):
        self.id, self.timestamp = _server.episode, Timestamp(_server)
        self._actors = [ActorSnapshot(actor, _server.time) for actor in _server.actors.values()]

    def __iter__(self):
        return iter(self._actors)


class ActorBlueprint:
    def __init__(self, _name):
        self.id, self._attributes = _name, {"base_type": "car"}

    def set_attribute(self, id, value):
        self._attributes[id] = value


class BlueprintLibrary:
    def filter(self, wildcard_pattern):
        names = ("vehicle.lincoln.mkz_2020", "vehicle.lincoln.mkz_2017", "vehicle.audi.tt")
        return [ActorBlueprint(name) for name in names if fnmatch(name, wildcard_pattern)]


class Map:
    def __init__(self, name, xodr_content):
        self.name, self._text, self._points = name, xodr_content, []

    def to_opendrive(self):
        return self._text

    def get_spawn_points(self):
        return [Transform(Vector3D(*at), Rotation(*turn)) for at, turn in self._points]


class WorldSettings:
    def __init__(self):
        self.synchronous_mode, self.fixed_delta_seconds = False, None
        self.substepping, self.max_substep_delta_time, self.max_substeps = True, 0.01, 10


class TrafficManager:
    def __init__(self, _server):
        self._server = _server

    def set_synchronous_mode(self, mode_switch=True):
        self._server.traffic_waits = mode_switch
        self._server.save()


class World:
    def __init__(self, _server):
        self._own, self.id = _server, _server.episode

    @property
    def _server(self):
        if self.id != self._own.episode:
            raise RuntimeError("trying to access an expired episode")
        return self._own

    def get_settings(self):
        return copy(self._server.settings)

    def apply_settings(self, world_settings):
        self._server.settings = copy(world_settings)
        self._server.save()

    def get_map(self):
        server = self._server
        town = Map(f"Carla/Maps/{server.name}", Path(server.town["map"]).read_text())
        town._points = server.town["spawn_points"]
        return town

    def get_environment_objects(self, object_type=CityObjectLabel.Any):
        objects = map(EnvironmentObject, self._server.town.get("objects", ()))
        return [item for item in objects if object_type in (item.type, CityObjectLabel.Any)]

    def get_blueprint_library(self):
        return BlueprintLibrary()

    def get_actors(self, actor_ids):
        return [self._server.actors[n] for n in actor_ids if n in self._server.actors]

    def try_spawn_actor(self, blueprint, transform):
        at, turn = (list(vars(part).values()) for part in vars(transform).values())
        if any(actor._values["at"] == at for actor in self._server.actors.values()):
            return None
        values = {"type": blueprint.id, "attributes": blueprint._attributes, "rotation": turn}
        return Vehicle(self._server, values | {"at": at, "box": [[0, 0, 0.75], [2.45, 1.05, 0.75]]})

    def tick(self, seconds=10.0):
        server = self._server
        assert server.settings.synchronous_mode
        if (change := server.town.get("then")) and server.ticks == change[0]:
            server.load(change[1])  # As another client would.
        return self._server.advance()

    def get_snapshot(self):
        return self._server.snapshot

    def on_tick(self, callback):
        self._server.callbacks[number := next(self._server.ids)] = callback
        return number

    def remove_on_tick(self, callback_id):
        del self._server.callbacks[callback_id]


class Client:
    def __init__(self, host, port, worker_threads=0):
        self._server = _Server() if Path("towns.json").exists() else None

    def set_timeout(self, second):
        self._timeout = second

    def get_world(self):
        if self._server is None:
            raise RuntimeError(f"time-out of {self._timeout * 1000:.0f}ms while waiting")
        return World(self._server)

    def get_available_maps(self):
        return [f"/Game/Carla/Maps/{name}" for name in self._server.towns]

    def load_world(self, map_name, reset_settings=True):
        settings = self._server.settings
        self._server.load(map_name)
        if not reset_settings:
            self._server.settings = settings
        return self.get_world()

    def get_trafficmanager(self, client_connection=8000):
        return TrafficManager(self._server)


class _Server:
    def __init__(self):
        self.towns, self.ids = json.loads(Path("towns.json").read_text()), count(1)
        self.traffic_waits = False
        self.load(next(iter(self.towns)))

    def load(self, name):
        self.name, self.town, self.episode = name, self.towns[name], next(self.ids)
        self.time, self.ticks, self.settings = self.town["time"], 0, WorldSettings()
        self.actors, self.callbacks = {}, {}
        self.snapshot = WorldSnapshot(self)
        for values in self.town.get("actors", ()):
            Actor(self, values)
        self.save()

    def advance(self):
        self.time += self.settings.fixed_delta_seconds or 0.03
        self.ticks += 1
        self.snapshot = WorldSnapshot(self)
        for callback in self.callbacks.values():
            callback(self.snapshot)
        self.save()
        return self.ticks

    def save(self):
        state = {
            "town": self.name,
            "time": self.time,
            "mode": [self.settings.synchronous_mode, self.settings.fixed_delta_seconds],
            "traffic_waits": self.traffic_waits,
            "actors": [actor.type_id for actor in self.actors.values()],
        }
        Path("server.new").write_text(json.dumps(state))
        Path("server.new").replace("server.json")

"""The radar node beside a running CARLA server, with its ROS bridge and an ego vehicle."""

import json
from pathlib import Path
from typing import Any

from radar_sim_ros.ros.launching import CONFIG, Launch, describe

ARGUMENTS = {
    "scenario": (CONFIG / "carla.yaml", "The scenario file."),
    "bridge": ("true", "Start carla_ros_bridge, which takes host, port, town and so on."),
    "timeout": ("60", "Seconds that the bridge waits for CARLA, which is slow to load a town."),
    "ego_vehicle_role_name": ("", "The vehicle that can be driven; those in `objects` if empty."),
    "spawn": ("true", "Spawn what `objects` defines, with carla_spawn_objects."),
    "objects": (CONFIG / "carla_objects.json", "The vehicle and the pseudo-sensors."),
}


def generate_launch_description() -> Any:
    return describe(ARGUMENTS, _actions)


def _actions(launch: Launch) -> list[Any]:
    actions = launch.radar("carla.rviz", simulator="carla")
    if launch.flag("bridge"):
        passed = {
            "timeout": launch.text("timeout"),
            "ego_vehicle_role_name": launch.text("ego_vehicle_role_name")
            or _role_names(launch.file("objects")),
        }
        file = "carla_ros_bridge.launch.py"
        actions.append(launch.include("carla_ros_bridge", file, "bridge", **passed))
    if launch.flag("spawn"):
        file, objects = "carla_spawn_objects.launch.py", str(launch.file("objects"))
        actions.append(
            launch.include("carla_spawn_objects", file, "spawn", objects_definition_file=objects)
        )
    return actions


def _role_names(path: Path) -> str:
    """The ids of the vehicles in a file of objects, which CARLA takes as their role names."""
    try:
        objects = json.loads(path.read_bytes())["objects"]
        names = [item["id"] for item in objects if item["type"].startswith("vehicle.")]
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(
            f"objects:={path} must be JSON with a list `objects`, each with a `type` and an `id` "
            f"({error})"
        ) from None
    # Launch reads a parameter's text as YAML, so several names reach the bridge as a list.
    return json.dumps(names) if len(names) > 1 else next(iter(names), "ego_vehicle")

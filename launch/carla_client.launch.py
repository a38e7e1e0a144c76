"""The radar node beside a running CARLA server, through CARLA's Python client."""

from typing import Any

from radar_sim_ros.ros.launching import CONFIG, Launch, describe

ARGUMENTS = {
    "scenario": (CONFIG / "carla_client.yaml", "The scenario file."),
    "host": ("localhost", "CARLA's server."),
    "port": ("2000", "Its port."),
    "timeout": ("60", "Seconds to wait for the server, which is slow to load a town."),
    "town": ("", "The town to load; the one that is running if empty."),
    "tick": ("true", "Tick the world in synchronous mode; false follows it."),
    "step": ("0.05", "Simulated seconds in one tick."),
    "ego": ("hero", "The role_name of the vehicle that gives the frame ego_vehicle."),
    "spawn": ("true", "Spawn that vehicle if the town has none."),
    "vehicle": ("vehicle.lincoln.mkz*", "Its blueprint, or a pattern."),
    "autopilot": ("true", "Let the traffic manager drive the vehicle that is spawned."),
    "traffic_port": ("0", "The traffic manager's port; 0 is 8000, or 8100 with tick:=false."),
}


def generate_launch_description() -> Any:
    return describe(ARGUMENTS, _actions)


def _actions(launch: Launch) -> list[Any]:
    client = {
        **{name: launch.text(name) for name in ("host", "town", "ego", "vehicle")},
        **{name: launch.flag(name) for name in ("tick", "spawn", "autopilot")},
        **{name: launch.number(name, int) for name in ("port", "traffic_port")},
        **{name: launch.number(name, float) for name in ("timeout", "step")},
    }
    radar: dict[str, Any] = {"simulator": "other"}
    if not (client["tick"] or launch.text("pacing")):
        radar["pacing"] = "every_frame"  # A world that is only followed cannot be stepped.
    actions = launch.radar("carla.rviz", **radar)
    return [*actions, *launch.node_actions("radar_carla_client", **client)]

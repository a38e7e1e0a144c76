"""The radar node, with a player that stands in for a simulator, and RViz if asked for."""

from typing import Any

from radar_sim_ros.ros.launching import Launch, describe

ARGUMENTS = {
    "scenario": ("", "The scenario file; the demo if empty, which repeats unless it is recorded."),
    "player": ("true", "Play the scenario's script; false leaves clock and poses to a simulator."),
    "rate": ("1.0", "The player's simulated seconds to one of wall time."),
    "simulator": ("", "simulation_interfaces controls a simulator by those, with no player."),
}


def generate_launch_description() -> Any:
    return describe(ARGUMENTS, _actions)


def _actions(launch: Launch) -> list[Any]:
    if launch.text("simulator"):
        return launch.radar(simulator=launch.text("simulator"))
    if not launch.flag("player"):
        return launch.radar()
    player = launch.node_actions("player", rate=launch.number("rate", float))
    return [*launch.radar(player=True, stop_at_duration=True), *player]

"""An object that the player moves as velocity commands tell it to."""

from dataclasses import replace

import numpy as np

from radar_sim_ros.base.text import unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scene.motion import MAX_SPEED, State


class DrivenObject:
    """It starts as the scenario says, and keeps each twist in its own axes until the next."""

    def __init__(self, scenario: Scenario, name: str) -> None:
        starts = scenario.scripted_poses(0)
        if name not in scenario.placements:
            raise UserError(f"drive: {unknown('object', name, scenario.placements)}")
        if name not in starts:
            raise UserError(f"drive: '{name}' has no motion of its own; give it a velocity")
        self.name, self._state, self._time = name, starts[name], 0
        self._twist = np.array([self._state.velocity, self._state.angular_velocity])
        self._twist = self._twist @ self._state.rotation

    def command(self, twist: Message) -> bool:
        """Take a geometry_msgs/Twist, unless it is NaN or too fast."""
        values = np.array([[v.x, v.y, v.z] for v in (twist.linear, twist.angular)])
        if valid := bool((abs(values) <= MAX_SPEED).all()):
            self._twist = values
        return valid

    def at(self, time: int) -> State:
        """Move on to `time`. The twist changes evenly on the way, so poses and twists agree."""
        if seconds := (time - self._time) / 1e9:
            before, (linear, angular) = self._state, self._twist
            spin = (before.angular_velocity + before.rotation @ angular) / 2
            rotation = replace(before, angular_velocity=spin).advanced(seconds).rotation
            velocity = rotation @ linear
            mean = replace(before, velocity=(before.velocity + velocity) / 2, angular_velocity=spin)
            moved = mean.advanced(seconds)
            self._state = replace(moved, velocity=velocity, angular_velocity=rotation @ angular)
            self._time = time
        return self._state

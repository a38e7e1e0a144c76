"""The parameters that can be set while the node runs."""

from array import array
from collections.abc import Mapping
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from radar_sim_ros.errors import UserError
from radar_sim_ros.ros.node.parameters import PACINGS, check_pacing
from radar_sim_ros.scenario.scenario import Scenario
from radar_sim_ros.scenario.tuning import check_names, tunables, tuned

PACING = "pacing"


class Tuning:
    """Declares the parameters, and refuses any change that a scenario file could not have."""

    def __init__(self, node: Node, scenario: Scenario) -> None:
        self._node, self._original, self._wall_time, self._touched = node, scenario, False, False
        known = tunables(scenario)
        check_names(node._parameter_overrides, known)  # ROS would ignore a misspelt one.
        declared = [
            (name, key.value, _descriptor("Holds from the next frame requested.", key.constraints))
            for name, key in known.items()
        ]
        about = _descriptor(
            "What happens when the node is behind: every_frame, latest or lockstep.",
            ", ".join(PACINGS),
        )
        node.declare_parameters("", [*declared, (PACING, "", about)])
        self._values = {name: self._value(name) for name in known}
        self.scenario = tuned(scenario, self._values)
        """The scenario as of the last `update`."""

    @property
    def pacing(self) -> str:
        return str(self._value(PACING))

    def start(self, pacing: str, wall_time: bool) -> None:
        """Show the pacing in use, and check each change from now on."""
        self._wall_time = wall_time
        self._node.set_parameters([Parameter(PACING, value=pacing)])
        self._node.add_on_set_parameters_callback(self._check)

    def update(self) -> bool:
        """Take up the values that were accepted. Return whether `scenario` has changed."""
        if not self._touched:
            return False
        self._touched, before = False, self._values
        self._values = self._with({})
        if changed := self._values != before:
            self.scenario = tuned(self._original, self._values)
        return changed

    def _check(self, parameters: list[Parameter]) -> SetParametersResult:
        """Only check, since another callback may still refuse the same request."""
        asked = {p.name: _plain(p.value) for p in parameters if p.name in (PACING, *self._values)}
        try:
            for name, value in asked.items():
                if value is None:
                    raise UserError(f"{name}: cannot be deleted; set it to another value")
            if PACING in asked:
                check_pacing(asked.pop(PACING), self._wall_time)
            tuned(self._original, self._with(asked))
        except UserError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._touched = True
        return SetParametersResult(successful=True)

    def _with(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        return {name: changes.get(name, self._value(name)) for name in self._values}

    def _value(self, name: str) -> Any:
        return _plain(self._node.get_parameter(name).value)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, array) else value


def _descriptor(description: str, constraints: str) -> ParameterDescriptor:
    """The type is left open, so that 5 serves as 5.0 and an optional key can be `none`."""
    return ParameterDescriptor(
        description=description, additional_constraints=constraints, dynamic_typing=True
    )

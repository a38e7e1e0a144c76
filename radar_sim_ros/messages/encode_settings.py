"""The settings that a radar's frames are made with, as JSON on its `settings` topic."""

import json
from typing import Any

from radar_sim_ros.messages.factory import Factory, Message
from radar_sim_ros.messages.topics import Topic
from radar_sim_ros.scenario.scenario import Radar, Scenario

SETTINGS_TYPE = "std_msgs/msg/String"


def settings_topic(radar: Radar) -> Topic:
    return Topic(f"/radar/{radar.name}/settings", SETTINGS_TYPE, latched=True)


class SettingsAnnouncer:
    """Makes a message before a radar's first frame, and before each with other settings."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[Scenario, dict[str, Any]]] = {}

    def before_frame(
        self, make: Factory, scenario: Scenario, name: str, stamp: int
    ) -> dict[Topic, Message]:
        known, before = self._last.get(name, (None, None))
        if known is scenario:
            return {}
        radar = scenario.radar(name)
        settings = {
            "sensor": radar.sensor.model_dump(mode="json"),
            "processing": radar.processing.model_dump(mode="json"),
            "position": radar.position,
            "rpy_deg": radar.rpy_deg,
            "weather": scenario.weather.model_dump(mode="json"),
        }
        self._last[name] = scenario, settings
        if settings == before:
            return {}
        text = json.dumps({"from_stamp_ns": stamp, **settings})
        return {settings_topic(radar): make(SETTINGS_TYPE, data=text)}

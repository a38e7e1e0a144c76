"""The topics that a scenario reads, and what their messages mean to the scheduler."""

from functools import partial

from radar_sim_ros.inputs.adapters import ADAPTERS, time_of
from radar_sim_ros.inputs.updates import ClockReading, TriggerStamp, Update
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.list_decoder import RepeatedList
from radar_sim_ros.messages.topics import CLOCK, Topic
from radar_sim_ros.scenario.scenario import Scenario


def input_topics(scenario: Scenario) -> list[Topic]:
    """List the topics that the scheduler needs, each once. An empty type is to be looked up."""
    topics = {CLOCK.name: CLOCK}
    for item in scenario.all_inputs().values():
        topics[item.topic] = Topic(item.topic, item.type, item.latched)
    for trigger in (radar.trigger for radar in scenario.radars if radar.trigger):
        topics.setdefault(trigger.topic, Topic(trigger.topic, trigger.type or ""))
    return list(topics.values())


class MessageAdapter:
    """Turns a decoded message into updates, by the adapter of its topic's type."""

    def __init__(self, scenario: Scenario) -> None:
        self._inputs = scenario.all_inputs()
        self._triggers = {radar.trigger.topic for radar in scenario.radars if radar.trigger}

    def updates(self, topic: str, message: Message) -> list[Update]:
        if topic == CLOCK.name:
            return [ClockReading(time_of(message.clock))]
        updates: list[Update] = []
        if source := self._inputs.get(topic):
            read = partial(ADAPTERS[source.type].read, source)
            repeated = isinstance(message, RepeatedList)
            updates.append(message.update(read) if repeated else read(message))
        if topic in self._triggers:
            header = getattr(message, "header", None)
            updates.append(TriggerStamp(time_of(header.stamp) if header else None))
        return updates

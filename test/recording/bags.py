"""Reading bags by their embedded definitions alone."""

from pathlib import Path

from rosbags.highlevel import AnyReader


def read_bag(folder, only=None):
    """Each topic's messages, in the order in which they play."""
    topics = {}
    with AnyReader([Path(folder)]) as reader:
        for connection, _, data in reader.messages(
            [item for item in reader.connections if only in (None, item.topic)]
        ):
            message = reader.deserialize(data, connection.msgtype)
            topics.setdefault(connection.topic, []).append(message)
    return topics


def stamp_of(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def xyz(vector):
    return vector.x, vector.y, vector.z

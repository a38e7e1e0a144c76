"""Python objects over a socket. Large arrays are copied once, and need no room in /dev/shm."""

import pickle
import socket
import struct
from typing import Any

import numpy as np

LARGE_BYTES = 2**16
"""An array of this size or more is sent from its own memory, and received into its final one."""
_SIZE = struct.Struct("Q")

Packet = list[memoryview]


def packed(value: object) -> Packet:
    buffers: Packet = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes >= LARGE_BYTES:
            buffers.append(raw)
        return raw.nbytes < LARGE_BYTES

    parts = [memoryview(pickle.dumps(value, 5, buffer_callback=is_small)), *buffers]
    sizes = np.array([len(parts), *(part.nbytes for part in parts)], np.uint64)
    return [memoryview(sizes.tobytes() + parts[0]), *buffers]


def send(channel: socket.socket, *packets: Packet) -> None:
    for packet in packets:
        for part in packet:
            channel.sendall(part, socket.MSG_NOSIGNAL)


def receive(channel: socket.socket) -> list[Any]:
    """Return the parts of the next object, for `unpacked`. Raise EOFError if the peer has gone."""
    (count,) = _SIZE.unpack(_read(channel, _SIZE.size))
    sizes = _read(channel, count * _SIZE.size).view(np.uint64)
    return [_read(channel, size) for size in sizes.tolist()]


def unpacked(parts: list[Any]) -> Any:
    return pickle.loads(parts[0], buffers=parts[1:])


def _read(channel: socket.socket, size: int) -> Any:
    data, done = np.empty(size, np.uint8), 0
    while done < size:
        try:
            count = channel.recv_into(data[done:].data, 0, socket.MSG_WAITALL)
        except OSError:
            count = 0
        if not count:
            raise EOFError
        done += count
    return data

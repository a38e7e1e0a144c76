"""A worker process. It builds one object, its job, and then calls that object's methods."""

import os
import pickle
import pkgutil
import socket
import sys
import traceback
import warnings
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple, NoReturn

from radar_sim_ros.base.machine import peak_memory
from radar_sim_ros.base.thread_pool import share
from radar_sim_ros.workers.channel import packed, receive, send, unpacked


class Order(NamedTuple):
    """How to handle the call that follows it on the channel: a method's name and arguments.

    The first call names the job's class instead, as `module:name`.
    """

    cores: int
    quiet: bool = False
    """Whether to drop its warnings, since the parent has given them already."""


class Reply(NamedTuple):
    value: Any
    error: Exception | None
    traceback: str
    warnings: list[tuple[str, type[Warning]]]
    peak_bytes: int


def main() -> NoReturn:
    """Serve on the socket whose descriptor is the first argument, until its other end closes."""
    channel = socket.socket(fileno=int(sys.argv[1]))
    channel.set_inheritable(False)
    calls, results, warned = SimpleQueue[Any](), SimpleQueue[Any](), SimpleQueue[Any]()
    Thread(target=_read_calls, args=(channel, calls), daemon=True).start()
    Thread(target=_send_replies, args=(channel, results, warned), daemon=True).start()
    job, order = None, Order(1)

    def keep(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if not order.quiet:
            warned.put((str(message), category if _survives_pickling(category) else UserWarning))

    warnings.showwarning = keep
    while True:
        order, parts = calls.get()
        share.cores = order.cores
        try:
            name, arguments = unpacked(parts)
            if job is None:
                job, result = pkgutil.resolve_name(name)(*arguments), None
            else:
                result = getattr(job, name)(*arguments)
        except Exception as error:
            result = Future[Any]()
            result.set_exception(error)
        results.put(result)


def _read_calls(channel: socket.socket, calls: SimpleQueue[Any]) -> NoReturn:
    """End the process as soon as the parent has gone, even in the middle of a call."""
    try:
        with suppress(EOFError):
            while True:
                calls.put((unpacked(receive(channel)), receive(channel)))
    finally:
        os._exit(0)


def _send_replies(
    channel: socket.socket, results: SimpleQueue[Any], warned: SimpleQueue[Any]
) -> NoReturn:
    """Reply in order. A method may return a `Future`, which is awaited while the next call runs."""
    try:
        with suppress(OSError):
            while True:
                result = results.get()
                try:
                    value = result.result() if isinstance(result, Future) else result
                    packet = packed(Reply(value, None, "", _all_of(warned), peak_memory()))
                except Exception as error:
                    sent = error if _survives_pickling(error) else RuntimeError(repr(error))
                    packet = packed(Reply(None, sent, traceback.format_exc(), _all_of(warned), 0))
                send(channel, packet)
    finally:
        os._exit(1)


def _all_of(queue: SimpleQueue[Any]) -> list[Any]:
    return [queue.get() for _ in range(queue.qsize())]


def _survives_pickling(value: object) -> bool:
    try:
        pickle.loads(pickle.dumps(value))
    except Exception:
        return False
    return True

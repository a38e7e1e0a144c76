"""One worker process, as its parent sees it."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Thread
from typing import Any

from radar_sim_ros.base.signals import STOP_SIGNALS
from radar_sim_ros.errors import UserError
from radar_sim_ros.workers.channel import Packet, packed, receive, send, unpacked
from radar_sim_ros.workers.serve import Order, Reply

START = (
    "import json, os, sys; sys.path[:] = json.loads(os.environ.pop('RADAR_SIM_PATH')); "
    "from radar_sim_ros.workers.serve import main; main()"
)
"""Unlike `multiprocessing`, this does not run the user's script again."""
SERIAL_LIBRARIES = {f"{name}_NUM_THREADS": "1" for name in ("OPENBLAS", "MKL", "OMP")}
"""Our own threads share out the work, and each calls these libraries."""


@dataclass(eq=False)
class Call:
    """A call of one of the job's methods."""

    packet: Packet
    future: Future[Any] | None = None
    """None if every worker makes this call, and nobody awaits it."""
    group: Hashable = None
    quiet: bool = False
    sent_at: float = field(default=0.0, init=False)


class Worker:
    """Starts the process. Its replies, and then its end, are reported from another thread."""

    def __init__(
        self,
        environment: Mapping[str, str],
        on_reply: Callable[["Worker", Reply], None],
        on_end: Callable[["Worker", Exception], None],
    ) -> None:
        self.calls: deque[Call] = deque()
        """Those that were sent and have no reply yet."""
        self.ready, self.idle_since = False, 0.0
        self._channel, far_end = socket.socketpair()
        weakref.finalize(self, self._channel.close)
        self._channel.settimeout(None)
        far_end.settimeout(None)
        own = {"RADAR_SIM_PATH": json.dumps([str(entry) for entry in sys.path])}
        # Ctrl-C reaches the whole process group, and the parent decides what is still to be made.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            with far_end:
                self._process = subprocess.Popen(
                    [sys.executable, "-u", "-c", START, str(far_end.fileno())],
                    stdin=subprocess.DEVNULL,
                    pass_fds=[far_end.fileno()],
                    env={**os.environ, **SERIAL_LIBRARIES, **own, **environment},
                )
            self._sender = ThreadPoolExecutor(1, "radar_sim_calls")
            self._reader = Thread(target=self._read, args=(on_reply, on_end), daemon=True)
            self._reader.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    @property
    def groups(self) -> int:
        """How many groups of awaited calls it has yet to finish."""
        return len({call.group for call in self.calls if call.future})

    def send(self, call: Call, cores: int) -> None:
        """Queue a call. If the process has died, `on_end` reports that."""
        call.sent_at = time.monotonic()
        self.calls.append(call)
        self._sender.submit(send, self._channel, packed(Order(cores, call.quiet)), call.packet)

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        """Wait for the end of a killed process."""
        self._process.wait()
        self._sender.shutdown(wait=False, cancel_futures=True)
        # A process that the worker started may still hold the other end.
        self._channel.shutdown(socket.SHUT_RDWR)

    def _read(
        self,
        on_reply: Callable[["Worker", Reply], None],
        on_end: Callable[["Worker", Exception], None],
    ) -> None:
        try:
            while True:
                on_reply(self, unpacked(receive(self._channel)))
        except EOFError:
            on_end(self, self._death())
        except Exception as error:
            self.kill()
            on_end(self, error)

    def _death(self) -> UserError:
        status = self._process.wait()
        cause = f"with status {status}" if status >= 0 else f"of {signal.Signals(-status).name}"
        hint = ", which can mean that memory ran out" if status == -signal.SIGKILL else ""
        return UserError(f"the simulation process died {cause}{hint}")

"""The simulator in a process of its own: Dr.Jit holds the GIL, and would starve subscriptions."""

import multiprocessing
import signal
import threading
import warnings
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import starmap
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import Any

from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import Frame
from radar_sim_ros.scenario.request import FrameRequest
from radar_sim_ros.scenario.scenario import Scenario


class SimulatorProcess:
    """A context manager that makes frames in the order asked. Futures fail with `UserError`."""

    def __init__(self, scenario: Scenario, warn: Callable[[str], object]) -> None:
        """`warn` is given the simulator's warnings, on another thread."""
        self._warn = warn
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), daemon=True)
        # Ctrl-C reaches the whole process group, and the worker has a backlog to finish. It
        # inherits this mask, which starting the resource tracker would undo.
        resource_tracker.ensure_running()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        self._process.start()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        far_end.close()
        # Separate threads let the next request be sent before the last frame is received.
        self._sender, self._receiver = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self.loaded: Future[str] = self._send(scenario)
        """Done when the scene is built, with the simulator's `devices` and `material_report`."""

    def __enter__(self) -> "SimulatorProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._sender.shutdown(cancel_futures=True)
        self._receiver.shutdown(cancel_futures=True)
        self._process.join()
        self._pipe.close()

    def submit(self, request: FrameRequest, outputs: Collection[str]) -> Future[Frame]:
        return self._send((request, outputs))

    def check(self) -> None:
        """Raise if the scene could not be built or the process has died. Call when idle."""
        if self.loaded.done():
            self.loaded.result()
            if not self._process.is_alive():
                raise self._exit_error()

    def _send(self, message: object) -> Future[Any]:
        return self._receiver.submit(
            self._receive_reply, self._sender.submit(self._pipe.send, message)
        )

    def _receive_reply(self, sent: Future[None]) -> Any:
        try:
            sent.result()
            while isinstance(answer := self._pipe.recv(), Warning):
                self._warn(str(answer))
        except (EOFError, OSError):
            raise self._exit_error() from None
        if isinstance(answer, UserError):
            raise answer
        return answer

    def _exit_error(self) -> UserError:
        self._process.join()
        status = self._process.exitcode or 0
        cause = f"with status {status}" if status >= 0 else f"of {signal.Signals(-status).name}"
        hint = ", which can mean that memory ran out" if status == -signal.SIGKILL else ""
        return UserError(f"the simulation process died {cause}{hint}")


def _serve(pipe: Connection) -> None:
    with suppress(EOFError, ConnectionError):  # The node has gone.
        try:
            scenario = pipe.recv()
            # Imported here so that the node's own process never loads Mitsuba.
            from radar_sim_ros.simulator import Simulator

            warnings.showwarning = partial(_forward_warning, pipe, warnings.showwarning)
            simulator = Simulator(scenario)
            pipe.send(f"{simulator.devices}\n{simulator.material_report()}".rstrip())
            while True:
                for frame in simulator.executor.prefetch(
                    starmap(simulator.submit, _pending_requests(pipe))
                ):
                    pipe.send(frame)
        except UserError as error:
            pipe.send(error)


def _forward_warning(
    pipe: Connection, show: Callable[..., None], warning: Any, *details: Any
) -> None:
    """Send a warning to the node. Other threads than the main one may not use the pipe."""
    if threading.current_thread() is threading.main_thread():
        pipe.send(UserWarning(str(warning)))
    else:
        show(warning, *details)


def _pending_requests(pipe: Connection) -> Iterator[tuple[FrameRequest, Collection[str]]]:
    """Wait for one request, then yield it and any others that have already arrived."""
    yield pipe.recv()
    while pipe.poll():
        yield pipe.recv()

import time
from pathlib import Path

import pytest

from radar_sim_ros.base.backend import dr
from radar_sim_ros.propagation.device import threads


def worker_state():
    """Whether Dr.Jit's first worker sleeps, and how often it has gone to sleep."""
    for task in Path("/proc/self/task").iterdir():
        lines = (line.split(":\t") for line in (task / "status").read_text().splitlines())
        status = {line[0]: line[-1] for line in lines}
        if status["Name"] == "nt [1]":
            return status["State"].startswith("S"), status["voluntary_ctxt_switches"]
    return False, None


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.03)


@pytest.fixture
def two_threads():
    before = dr.thread_count()
    dr.set_thread_count(2)
    yield
    dr.set_thread_count(before)


def test_pauses_nest_and_the_last_one_restores_the_count(two_threads):
    with threads.single_threaded():
        with threads.single_threaded():
            assert dr.thread_count() == 1
        assert dr.thread_count() == 1
    assert dr.thread_count() == 2


def test_a_worker_that_sleeps_through_the_call_to_stop_is_woken(two_threads, monkeypatch):
    until(lambda: worker_state()[0])
    asleep, resize = worker_state(), threads._pool.pool_set_size

    def wait_for_it_without_waking_it(*arguments):
        until(lambda: worker_state() != asleep)
        resize(*arguments)

    monkeypatch.setattr(threads._pool, "pool_set_size", wait_for_it_without_waking_it)
    with threads.single_threaded():
        assert dr.thread_count() == 1

import pytest

from radar_sim_ros.base.backend import dr
from radar_sim_ros.base.machine import seconds_without_core
from radar_sim_ros.propagation.device import contention
from radar_sim_ros.propagation.device.threads import jit_threads


@pytest.fixture
def trace(monkeypatch):
    """Gives the threads of a trace of 0.15 s, on a machine with so many cores free of 8 threads."""
    clock, own, before = {"now": 100.0, "waited": 0.0}, contention.Contention(), dr.thread_count()
    monkeypatch.setattr(contention, "monotonic", lambda: clock["now"])
    monkeypatch.setattr(contention, "seconds_without_core", lambda: clock["waited"])

    def run(free):
        with own.on_free_cores():
            threads = dr.thread_count()
            clock["now"] += 0.15
            clock["waited"] += 0.15 * max(1 - free / threads, 0)
        assert dr.thread_count() == 8
        return threads

    jit_threads.resize(8)
    yield run
    jit_threads.resize(before)


def test_an_idle_machine_keeps_every_thread(trace):
    assert {trace(7.8) for _ in range(8)} == {8}


def test_brief_loads_cost_no_thread(trace):
    assert {trace(free) for free in [3, 3, 8, 8] * 4} == {8}


@pytest.mark.parametrize(("free", "threads"), [(5, 5), (1.5, 1), (0.3, 1)])
def test_a_busy_machine_traces_on_its_free_cores_until_it_is_idle_again(trace, free, threads):
    assert [trace(free) for _ in range(6)] == [8, 8, 8, 8, threads, threads]
    assert [trace(8) for _ in range(24)][-5:] == [8] * 5


def test_a_threads_wait_for_a_core_never_decreases():
    assert 0 <= seconds_without_core() <= seconds_without_core() < 1e6

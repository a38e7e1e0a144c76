import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from workers.jobs import JOB

from radar_sim_ros.errors import SceneWarning, UserError
from radar_sim_ros.workers import handover, pool
from radar_sim_ros.workers.handover import Handover
from radar_sim_ros.workers.pool import WorkerPool


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def started(size, **options):
    workers = WorkerPool(JOB, **options)
    workers.grow(size)
    until(lambda: workers.ready == size)
    return workers


def test_results_come_in_order_and_a_group_shares_a_worker(monkeypatch):
    monkeypatch.setattr(pool, "usable_cores", lambda: 5)
    with started(2) as workers:
        assert list(workers.in_order(workers.submit("number", n) for n in range(30))) == [
            *range(30)
        ]
        calls = (workers.submit("state", 0.02, group=n // 3) for n in range(12))
        states = list(workers.in_order(calls))
        large = workers.submit("array", 10**6)[1].result()
    pids = [pid for pid, _, _ in states]
    assert all(len(set(pids[n : n + 3])) == 1 for n in range(0, 12, 3))
    assert {cores for _, cores, _ in states} == {3, 2}
    assert np.array_equal(large, np.arange(10**6).reshape(2, -1).T) and large.flags.writeable
    assert not any(map(psutil.pid_exists, pids))


def test_a_lone_call_gets_every_core_and_a_backlog_divides_them(monkeypatch):
    monkeypatch.setattr(pool, "usable_cores", lambda: 4)
    with started(2, elastic=True) as workers:
        assert workers.submit("state")[1].result()[1] == 4
        backlog = [workers.submit("state", 0.2)[1] for _ in range(4)]
        assert [call.result()[1] for call in backlog] == [4, 2, 2, 2]
        assert workers.submit("state")[1].result()[1] == 4


def test_a_late_worker_catches_up_and_each_call_sees_only_earlier_changes():
    with started(1, depth=1) as workers:
        workers.broadcast("note", "a")
        workers.grow(2)
        until(lambda: workers.ready == 2)
        before = [workers.submit("state", 0.2)[1] for _ in range(3)]
        workers.broadcast("note", "b")
        after = [workers.submit("state")[1] for _ in range(2)]
        assert [call.result()[2] for call in before + after] == [["a"]] * 3 + [["a", "b"]] * 2
        assert len({call.result()[0] for call in before}) == 2


@pytest.mark.parametrize(
    ("ending", "error", "text"),
    [
        ("killed", UserError, "died of SIGKILL"),
        ("mistake", UserError, "a mistake"),
        ("bug", KeyError, "7"),
    ],
)
def test_every_result_before_a_failure_is_given(ending, error, text):
    given = []
    with started(2, depth=1) as workers, pytest.raises(error, match=text):
        calls = (workers.submit("number", n, ending if n == 7 else "") for n in range(20))
        given.extend(workers.in_order(calls))
    assert given == [*range(7)]


def test_a_job_that_cannot_be_built_fails_unless_its_worker_is_optional():
    with WorkerPool(JOB, "no such mesh") as workers:
        workers.grow(1, optional=True)
        until(lambda: not workers.size)
        workers.grow(1)
        with pytest.raises(UserError, match="no such mesh"):
            workers.submit("state")[1].result()


def test_a_warning_of_several_workers_is_given_once():
    with pytest.warns(SceneWarning) as caught, started(2) as workers:
        list(workers.in_order(workers.submit("warn", height) for height in (0.5, 1.25, 2)))
    assert len(caught) == 1


def test_workers_outlive_ctrl_c_but_not_their_parent_and_a_script_needs_no_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, signal, time\n"
        "from radar_sim_ros.workers.pool import WorkerPool\n"
        "signal.signal(signal.SIGINT, lambda *_: None)\n"
        f"pool = WorkerPool({JOB!r})\n"
        "pool.grow(1)\n"
        "os.killpg(0, signal.SIGINT)\n"
        "print(pool.submit('state')[1].result()[0], flush=True)\n"
        "pool.submit('state', 600)[1].result()\n"
    )
    tests = Path(__file__).parents[1]
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"],
        env=os.environ | {"PYTHONPATH": f"{tests}:{tests.parent}"},
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as parent:
        assert int(parent.stdout.readline()) != parent.pid
        parent.send_signal(signal.SIGKILL)
        # The worker holds this pipe open too.
        assert parent.communicate(timeout=60)[0] == b""


def test_a_job_begins_here_and_passes_to_workers_between_groups(monkeypatch):
    monkeypatch.setattr(handover, "suitable_workers", lambda *_: 2)
    with WorkerPool(JOB) as workers:

        def here(items):
            for item in items:
                until(lambda: workers.ready == workers.size)
                yield -item

        def there(item):
            return workers.submit("number", item)

        job = Handover(workers, here, there, lambda done: 12 - done, lambda item: item // 3)
        assert list(job.results(range(12))) == [0, -1, -2, -3, -4, -5, 6, 7, 8, 9, 10, 11]

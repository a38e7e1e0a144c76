import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.workload import traffic
from radar_sim_ros import Simulator
from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.device.kernels import kernel, upload_indices
from radar_sim_ros.propagation.device.lanes import Counts, listed, room_for
from radar_sim_ros.propagation.device.lockstep import run
from radar_sim_ros.propagation.device.threads import jit_lock, single_threaded


@kernel
def counted(*counts):
    return tuple(map(Counts.of, counts))


@kernel
def described(room):
    (lanes,) = listed(room)
    first, second = (lambda lane, repeat, n=n: mi.Vector3u(n, lane, repeat) for n in (0, 1))
    return lanes.read(first, second), lanes.used


@pytest.mark.parametrize("sizes", [(1, 1), (2, 7), (7, 7), (40_000, 3), (9, 300)])
@jit_lock()
def test_lanes_are_repeated_in_their_order(sizes):
    counts = [np.append(np.random.default_rng(n).integers(0, 3, n - 1), 1) for n in sizes]
    (room,) = run(room_for((counted(*map(upload_indices, counts)), 3)))
    lanes, used = described(room)
    expected = [
        [n, i, k] for n, own in enumerate(counts) for i, c in enumerate(own) for k in range(c)
    ]
    spare = len(used) - len(expected)
    assert (
        np.column_stack([own.numpy() for own in lanes]).tolist() == expected + expected[:1] * spare
    )
    assert (list(used), len(used) % 16) == ([True] * len(expected) + [False] * spare, 3)


@jit_lock()
def test_no_lanes_need_no_room():
    assert run(room_for((counted(upload_indices([0, 0, 0])), 1), ((None,), 1))) == [None, None]


def test_a_trace_launches_few_kernels_and_seldom_waits():
    """The meter changes Dr.Jit's array types for good, so it gets a process of its own."""
    script = """
from benchmarks.counts import count
from benchmarks.workload import traffic
places = count(traffic(8), repeats=1)
for name in ("kernels", "waits", "singles"):
    print(sum(found[name] for (stage, _), found in places.items() if stage == "trace"))
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[3])
    kernels, waits, singles = map(int, output.split())
    assert 30 < kernels <= 80
    assert 4 < waits <= 12
    assert singles == 0


def test_paths_do_not_depend_on_the_threads_or_on_earlier_frames():
    """The car comes so near that the lattice lights it, in place of rays aimed at it."""
    scenario = traffic(8)
    near = {"name": "near", "asset": "car", "position": [9, 1.5, 0], "velocity": [-50, 0, 0]}
    scenario["objects"].append(near)
    simulator = Simulator(scenario)
    simulator.paths(0)
    later = simulator.paths(1)
    with single_threaded():
        alone = Simulator(scenario).paths(1)
    assert np.count_nonzero(later.touches(9) & (later.bounces == 1)) > 1000
    for name in ("amplitude", "delay", "range_rate", "arrival", "kinds", "objects", "points"):
        np.testing.assert_array_equal(getattr(later, name), getattr(alone, name))

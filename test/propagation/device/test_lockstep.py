import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.workload import traffic
from radar_sim_ros import Simulator
from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.device.kernels import kernel, upload_indices
from radar_sim_ros.propagation.device.lockstep import merge, run, select, together
from radar_sim_ros.propagation.device.threads import jit_lock, single_threaded


@kernel
def described(lanes):
    first, second = (lambda lane, repeat, n=n: mi.Vector3u(n, lane, repeat) for n in (0, 1))
    return lanes.read(first, second)


@pytest.mark.parametrize("sizes", [(1, 1), (2, 7), (7, 7), (40_000, 3)])
@jit_lock()
def test_lanes_are_selected_and_repeated_in_their_order(sizes):
    counts = [np.append(np.random.default_rng(n).integers(0, 3, n - 1), 1) for n in sizes]
    stages = merge(*map(upload_indices, counts)), select(upload_indices(counts[0] % 2))
    merged, selected = run(together(*stages))
    assert selected.numpy().tolist() == np.flatnonzero(counts[0] % 2).tolist()
    expected = [
        [n, i, k] for n, own in enumerate(counts) for i, c in enumerate(own) for k in range(c)
    ]
    assert np.column_stack([own.numpy() for own in described(merged)]).tolist() == expected


@jit_lock()
def test_no_lanes_give_an_empty_selection():
    zeros = upload_indices([0, 0, 0])
    merged, selected = run(together(merge(zeros, zeros), select(zeros)))
    assert (merged, len(selected)) == (None, 0)


def test_a_trace_launches_few_kernels_and_seldom_waits():
    """The meter changes Dr.Jit's array types for good, so it gets a process of its own."""
    script = """
from benchmarks.counts import count
from benchmarks.workload import traffic
places = count(traffic(8), repeats=1, whole=False)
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

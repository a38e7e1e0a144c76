"""Repeating and grouping lanes on the device."""

import numpy as np

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.kernels import hash_combine, kernel, upload, upload_indices
from radar_sim_ros.propagation.device.lockstep import run
from radar_sim_ros.propagation.device.threads import jit_lock
from radar_sim_ros.propagation.optics.hash_table import HashTable, leaders
from radar_sim_ros.propagation.optics.repeats import Repeats, repeated


@jit_lock()
def test_lanes_are_repeated_as_numpy_repeats_them():
    find = kernel(Repeats.find)
    for counts in ([0, 0, 3, 0, 1, 70, 0], [0, 1], [2] * 33):
        parent, number, used = map(np.array, find(run(repeated(upload_indices(counts)))))
        assert parent[used].tolist() == np.repeat(range(len(counts)), counts).tolist()
        assert number[used].tolist() == [n for count in counts for n in range(count)]
    assert run(repeated(upload_indices([0, 0]))) is None


@jit_lock()
def test_a_group_has_the_same_sum_in_any_order_and_its_shortest_lane_leads():
    random = np.random.default_rng(0)
    key, length = random.integers(300, size=5000), random.uniform(1, 900, 5000)
    value = (random.normal(size=5000) * 10.0 ** random.uniform(-14, key % 18 - 13)).astype("f4")

    @kernel
    def enter(groups, key, value, length):
        row, _ = groups.enter(hash_combine(0, key), key < 300)
        groups.add_finely(row, 0, value, key < 300)
        groups.compete(row, dr.arange(mi.UInt32, len(key)), key < 300, length)
        return row, key < 300

    def sums(order):
        groups, kinds = HashTable.blank(300, 2), (mi.UInt32, mi.Float, mi.Float64)
        row, used = enter(groups, *map(upload, (key[order], value[order], length[order]), kinds))
        leading = order[leaders(groups, row, used).numpy() > 0]
        assert sorted(length[leading]) == sorted(length[key == n].min() for n in range(300))
        return groups.fine_total(row, 0).numpy()[np.argsort(order)]

    first = sums(np.arange(5000))
    np.testing.assert_allclose(first, np.bincount(key, value)[key], rtol=1e-5)
    assert np.array_equal(first, sums(random.permutation(5000)))

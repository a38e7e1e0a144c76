import numpy as np
import pytest

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.grouping import KeyTable
from radar_sim_ros.propagation.device.kernels import kernel, upload
from radar_sim_ros.propagation.device.threads import jit_lock


@kernel
def sum_by_key(key, weight, table, size):
    table.claim(key, size, weight > 0)
    dr.eval()
    holder = table.add(key, size, weight > 0, weight)
    dr.eval(holder)
    return table.total(holder, weight, table.is_last(holder, weight > 0))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("count", "kinds"), [(1, 1), (7, 3), (5000, 5000), (40_000, 900)])
def test_weights_of_equal_keys_are_summed_into_their_last_lane(seed, count, kinds):
    rng = np.random.default_rng(seed)
    pool = rng.integers(0, 2**64, kinds, np.uint64)
    # These keys all hash to the table's last bucket.
    pool[: kinds // 50] |= np.uint64(0xFFFFFFFF << 32)
    keys, weights = rng.choice(pool, count), rng.uniform(-0.2, 1, count).astype(np.float32)
    active, expected = np.flatnonzero(weights > 0)[::-1], np.zeros(count, np.float32)
    _, last, number = np.unique(keys[active], True, True)
    expected[active[last]] = np.bincount(number, weights[active])
    with jit_lock():
        table, size = KeyTable.blank(count, summed=True), upload(count, mi.UInt32)
        found = sum_by_key(upload(keys, mi.UInt64), upload(weights, mi.Float), table, size)
    assert np.array_equal(found.numpy(), expected)

import numpy as np
import pytest

from radar_sim_ros.propagation.geometry import topology


@pytest.mark.parametrize("factor", [topology.HASH_FACTOR, np.uint64(0)], ids=["hash", "all clash"])
@pytest.mark.parametrize("step", [1, 10**15], ids=["packed", "too wide to pack"])
def test_rows_are_grouped_as_numpy_groups_them(monkeypatch, step, factor):
    monkeypatch.setattr(topology, "HASH_FACTOR", factor)
    rows = np.random.default_rng(0).integers(-4, 4, (2000, 3)) * step
    order, starts = topology.group_rows(rows.T)
    _, first, inverse = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    assert np.array_equal(
        order[starts][topology.group_numbers(order, starts)], first[inverse.ravel()]
    )

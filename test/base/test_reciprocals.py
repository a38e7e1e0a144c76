import pytest

from radar_sim_ros.base import reciprocals
from radar_sim_ros.base.backend import dr, mi


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (lambda vector: dr.rcp(vector.x), 1 / 3),
        (lambda vector: dr.rsqrt(vector.x), 3**-0.5),
        (lambda vector: dr.normalize(vector).x, 3 / 13),
        (lambda vector: (vector / vector.x).y, 4 / 3),
    ],
    ids=["rcp", "rsqrt", "normalize", "division"],
)
def test_only_float64_reciprocals_do_without_fast_math(compute, expected, monkeypatch):
    fast = []

    def watched(function):
        return lambda value: (fast.append(dr.flag(dr.JitFlag.FastMath)), function(value))[1]

    for name in ("rcp", "rsqrt"):
        monkeypatch.setattr(dr, name, watched(getattr(dr, name)))
    reciprocals.make_exact(dr)
    for kind, precision in ((mi.Vector3d, 1e-14), (mi.Vector3f, 1e-6)):
        dr.make_opaque(vector := kind(3, 4, 12))
        assert compute(vector)[0] == pytest.approx(expected, rel=precision, abs=0)
    assert fast == [False, True]


def test_this_device_normalises_float64_vectors_to_full_precision():
    dr.make_opaque(vector := mi.Vector3d(3, 4, 12))
    assert dr.normalize(vector).x[0] == pytest.approx(3 / 13, rel=1e-14, abs=0)

from unittest.mock import Mock

import pytest

from radar_sim_ros.base import backend


@pytest.mark.parametrize(
    ("failure", "expected"), [(None, "cuda"), (RuntimeError("Could not initialize OptiX!"), "llvm")]
)
def test_a_gpu_is_used_only_if_its_driver_has_optix(failure, expected, monkeypatch):
    monkeypatch.setattr(backend.dr, "has_backend", lambda _: True)
    mitsuba = Mock(variant=lambda: None, Scene=Mock(side_effect=failure))
    backend.choose_variant(mitsuba)
    mitsuba.set_variant.assert_called_with(f"{expected}_ad_mono_polarized")

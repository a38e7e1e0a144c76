from dataclasses import replace

import pytest

from benchmarks import gpu
from radar_sim_ros.base.backend import ON_GPU


def test_the_check_passes_this_device_and_would_fail_one_that_lost_the_moving_bodies(monkeypatch):
    """With no GPU this holds the CPU against itself, in another process."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert gpu.compare(rays=5000, frames=1)
    whole = gpu.measure(5000, 1)
    scenery = replace(whole, paths=whole.paths[(whole.paths.objects <= 0).all(axis=1)])
    error, most = gpu.errors(scenery, whole)["tracing"]
    assert error > most


@pytest.mark.skipif(ON_GPU, reason="there is a GPU")
def test_with_no_gpu_the_check_says_so(monkeypatch):
    monkeypatch.setattr("sys.argv", ["gpu"])
    with pytest.raises(SystemExit, match="no CUDA device"):
        gpu.main()

"""The command that checks a GPU. Without one, a stand-in plays it."""

from dataclasses import replace

import pytest
import stand_in

from benchmarks import gpu
from radar_sim_ros import Simulator, simulator
from radar_sim_ros.base.backend import ON_GPU

CAR = {"name": "car", "asset": "box", "size": [2, 2, 1], "material": "rough_metal"}
SCENE = {
    "objects": [
        {**CAR, "position": [8, 2, 0], "rpy_deg": [0, 0, 20], "velocity": [3, 0, 0]},
        {**CAR, "name": "parked", "position": [9, -3, 0], "rpy_deg": [0, 0, 40]},
    ],
    "radars": [{"name": "front", "sensor": {"preset": "awr1843", "waveform": {"chirps": 32}}}],
    "solver": {"rays": 3000, "max_depth": 1, "physical_optics": False, "diffraction": False},
}


@pytest.fixture
def device(monkeypatch):
    for module in () if ON_GPU else (gpu, simulator):
        monkeypatch.setattr(module, "device_for", lambda _: stand_in.DEVICE)


def test_the_check_passes_this_device_and_times_it(device, capsys):
    assert gpu.compare("boxes", SCENE, 15, frames=1)
    assert "times as fast as stock Sionna" in capsys.readouterr().out


def test_the_check_would_fail_a_device_that_lost_a_body(device):
    whole = gpu.reference(SCENE)
    partial = replace(whole, paths=whole.paths[~whole.paths.touches(0)])
    failed = {
        c.name.split(",")[0] for c in gpu.checks(Simulator(SCENE), partial) if c.value > c.most
    }
    assert failed == {
        "error of tracing",
        "error of the ADC",
        "points that differ",
        "labels that differ",
    }


@pytest.mark.skipif(ON_GPU, reason="there is a GPU")
def test_with_no_gpu_the_check_says_so(monkeypatch):
    monkeypatch.setattr("sys.argv", ["gpu"])
    with pytest.raises(SystemExit, match="no CUDA device"):
        gpu.main()

"""The GPU's way through synthesis, on a stand-in."""

import multiprocessing
import sys
from dataclasses import replace

import numpy as np
import pytest
from stand_in import DEVICE
from synthesis.echoes import make_paths
from synthesis.test_cube import BPM, DDM, ONE_CHIRP, WIDE, direct_sum, random_paths, sensor_with

from radar_sim_ros.base.device import HOST, device_for
from radar_sim_ros.errors import UserError
from radar_sim_ros.propagation.paths import WHOLE_SPAN, Paths
from radar_sim_ros.synthesis import gpu
from radar_sim_ros.synthesis.echoes import sum_echoes
from radar_sim_ros.synthesis.receiver import synthesise

SHORT = {"waveform": {"chirps": 32}}


def on_gpu(paths, sensor, **options):
    return DEVICE.get(sum_echoes(paths, sensor, device=DEVICE, **options))


def error_db(cube, exact):
    exact = exact.astype(complex)
    return 20 * np.log10(np.linalg.norm(cube - exact) / np.linalg.norm(exact))


@pytest.mark.parametrize(
    ("overrides", "speed"), [(SHORT, 0), (SHORT, 300), (WIDE, 30), (ONE_CHIRP, 8), (BPM, 80)]
)
def test_the_gpus_kernels_are_within_60_db_of_a_direct_sum(overrides, speed):
    sensor = sensor_with(overrides)
    paths = random_paths(sensor, speed, 10)
    assert error_db(on_gpu(paths, sensor), direct_sum(paths, sensor)) < -60


@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize(
    "overrides",
    [
        {"frontend": {"highpass": [200000.0]}, **SHORT},
        WIDE,
        DDM,
        {"antennas": {"tx_elements": [[0, 0, 0, 0], [0, 0.002, 0, 40]]}, **SHORT},
    ],
)
def test_the_gpu_sums_mirrored_and_brief_paths_as_the_cpu_does(overrides, explicit, monkeypatch):
    monkeypatch.setattr(gpu, "MAX_CELLS", 2**17)
    sensor = sensor_with(overrides)
    paths = random_paths(sensor, 40)
    number, places = np.arange(len(paths))[:, None], paths.departure * paths.range[:, None]
    span = np.where(number % 4 == 0, (-2e-4, 5e-4), WHOLE_SPAN)
    paths = replace(paths, kinds=np.where(number % 3, 2, 1), points=places[:, None], span=span)
    own = on_gpu(paths, sensor, explicit=explicit)
    assert error_db(own, sum_echoes(paths, sensor, explicit=explicit)) < -80


def test_the_order_of_the_paths_changes_no_bit_on_the_gpu():
    sensor, rng = sensor_with(SHORT), np.random.default_rng(0)
    paths = make_paths(rng.normal(9, 0.2, 3000), rng.normal(0, 0.2, 3000), rng.random(3000))
    assert on_gpu(paths, sensor).tobytes() == on_gpu(paths[::-1], sensor).tobytes()


@pytest.mark.parametrize("amplitude", [1e-25, 1e10])
def test_equal_paths_in_one_cell_do_not_overflow(amplitude):
    sensor = sensor_with(SHORT)
    many, one = (make_paths([9] * n, [0] * n, amplitude) for n in (4096, 1))
    gains = np.full((2, 4), 30, np.complex64)
    assert error_db(on_gpu(many, sensor, gains=gains), 30 * 4096 * direct_sum(one, sensor)) < -60


def test_a_path_160_db_below_the_strongest_is_kept():
    sensor = sensor_with(SHORT)
    weak = make_paths([20], [3], 1e-8)
    cancelling = [make_paths([9] * 2000, [0] * 2000, sign) for sign in (1, -1)]
    cube = on_gpu(Paths.concatenate([*cancelling, weak]), sensor)
    assert error_db(cube, direct_sum(weak, sensor)) < -60


@pytest.mark.parametrize("paths", [Paths.concatenate([]), make_paths([9], [0], 0)])
def test_no_echo_gives_zeros_on_the_gpu(paths):
    assert not on_gpu(paths, sensor_with(SHORT), explicit=True).any()


def test_the_gpu_is_chosen_only_if_there_is_one_and_the_extra_is_installed(tmp_path, monkeypatch):
    choose = device_for.__wrapped__
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert choose(True) is HOST

    del sys.modules["cupy"]
    (tmp_path / "cupy.py").write_text("raise ImportError('libcufft.so.11 is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    assert choose(False) is HOST
    with pytest.raises(UserError, match=r"libcufft.so.11 is missing.*gpu extra"):
        choose(True)


def some_cube():
    sensor = sensor_with({})
    return synthesise(random_paths(sensor, 20), sensor).tobytes()


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_forked_process_can_synthesise():
    cube = some_cube()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(some_cube).get(60) == cube

"""The GPU's way through synthesis, as far as a CPU can tell: no array is on the wrong side."""

import multiprocessing
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.fft
from numpy.lib.mixins import NDArrayOperatorsMixin
from synthesis.test_cube import DDM, WIDE, random_paths, sensor_with

from radar_sim_ros.errors import UserError
from radar_sim_ros.synthesis.echoes import sum_echoes
from radar_sim_ros.synthesis.engine import CPU, Engine, engine_for
from radar_sim_ros.synthesis.receiver import synthesise


def across(function):
    """`function` for `Apart` arrays. Like CuPy's, it refuses NumPy's own."""

    def bare(value):
        if isinstance(value, np.ndarray):
            raise TypeError("an array of the host's was given to the device")
        if isinstance(value, tuple):
            return tuple(map(bare, value))
        return value.inner if isinstance(value, Apart) else value

    def call(*arguments, **keywords):
        value = function(*bare(arguments), **{k: bare(v) for k, v in keywords.items()})
        return Apart(value) if isinstance(value, np.ndarray) else value

    return call


class Apart(NDArrayOperatorsMixin):
    def __init__(self, inner):
        vars(self)["inner"] = inner

    def __array__(self, *_, **__):
        raise TypeError("an array of the device's was given to the host")

    def __array_ufunc__(self, ufunc, method, *arguments, **keywords):
        return across(getattr(ufunc, method))(*arguments, **keywords)

    def __array_function__(self, function, _, arguments, keywords):
        return across(function)(*arguments, **keywords)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        value = across(getattr)(self, name)
        return across(value) if callable(value) else value

    __setattr__ = across(setattr)
    __getitem__ = across(np.ndarray.__getitem__)
    __setitem__ = across(np.ndarray.__setitem__)
    __len__ = across(len)


def plan(*arguments, **keywords):
    own = CPU.spreader(*arguments, **keywords)
    return SimpleNamespace(dtype=own.dtype, setpts=across(own.setpts), execute=across(own.execute))


APART = Engine(
    name="a stand-in",
    put=lambda array: Apart(np.asarray(array)),
    get=lambda array: array.inner,
    fft=SimpleNamespace(fft=across(scipy.fft.fft), ifft=across(scipy.fft.ifft)),
    spreader=plan,
    threaded=False,
)


@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize("overrides", [{"frontend": {}}, WIDE, DDM])
def test_an_engine_with_arrays_of_its_own_gives_the_same_cube(overrides, explicit):
    sensor = sensor_with(overrides)
    paths = random_paths(sensor, 80)
    mirrored = np.arange(len(paths))[:, None] % 3 == 0
    places = paths.departure * paths.range[:, None]
    paths = replace(paths, kinds=np.where(mirrored, 1, 2), points=places[:, None])
    own = sum_echoes(paths, sensor, explicit=explicit, engine=APART)
    assert np.abs(own).max() > 0
    assert np.array_equal(own, sum_echoes(paths, sensor, explicit=explicit))


def test_the_gpu_is_chosen_only_if_there_is_one_and_the_extra_is_installed(tmp_path, monkeypatch):
    choose = engine_for.__wrapped__
    for name in ("cupy", "cufinufft"):
        monkeypatch.setitem(sys.modules, name, None)
    assert choose(True) is CPU

    for name in ("cupy", "cufinufft"):
        del sys.modules[name]
        (tmp_path / f"{name}.py").write_text("raise ImportError('libcufft.so.11 is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    assert choose(False) is CPU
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

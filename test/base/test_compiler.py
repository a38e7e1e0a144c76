"""The compiler of the kernels that follow the trace, against NumPy."""

import pickle
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from stand_in import DEVICE

from radar_sim_ros import Processor, load_sensor
from radar_sim_ros.base.compiler import cpu, cuda, ops
from radar_sim_ros.base.compiler.launch import Target
from radar_sim_ros.base.device import HOST
from radar_sim_ros.base.machine import cache_folder
from radar_sim_ros.base.sums import Sums
from radar_sim_ros.processing.cfar import median

DEVICES = pytest.mark.parametrize("device", [HOST, DEVICE], ids=["cpu", "gpu"])
RNG = np.random.default_rng(0)


def mapped(function, values, dtype=None):
    def kernel(index, given, out):
        out[index] = function(given[index])

    HOST.run(kernel, len(values), values, out := np.empty(len(values), dtype or values.dtype))
    return out


def test_the_functions_are_numpys_to_the_last_digits_of_float32():
    wide, narrow = np.float32(10 ** RNG.uniform(-37, 37, 4000)), RNG.uniform(-80, 80, 4000)
    np.testing.assert_allclose(mapped(ops.log, wide), np.log(wide), rtol=3e-7, atol=2e-7)
    np.testing.assert_allclose(mapped(ops.exp, narrow), np.exp(narrow), rtol=2e-5)
    cycles = 1e6 * narrow
    turned = mapped(ops.phasor, cycles, np.complex64)
    np.testing.assert_allclose(turned, np.exp(2j * np.pi * cycles), atol=3e-6)


def test_integers_follow_python_and_any_float_gives_one():
    whole = np.arange(-20, 20)
    assert np.array_equal(
        mapped(lambda n: n % 7 + n % 8 - abs(n), whole), whole % 7 + whole % 8 - abs(whole)
    )
    floats = np.array([-2.7, 2.7, np.nan, np.inf, -1e30])
    assert mapped(ops.integer, floats, np.int64).tolist() == [-2, 2, 0, 2**63 - 1, -(2**63)]


def test_the_hash_is_splitmix64():
    states = np.array([1234567 + n * 0x9E3779B97F4A7C15 & 2**64 - 1 for n in (1, 2)], np.uint64)
    assert mapped(ops.mixed, states).tolist() == [6457827717110365317, 3203168211198807973]


class Pair(NamedTuple):
    scale: float
    negate: bool


@dataclass(frozen=True, eq=False)
class Tables:
    offsets: np.ndarray
    pair: Pair


@DEVICES
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.float32, np.float64])
def test_a_kernel_reads_views_and_records_and_visits_each_item_once(device, dtype):
    def kernel(i, j, k, values, tables, out):
        own = (values[i, j, k] + tables.offsets[k]) * tables.pair.scale
        out[i, j, k] += -own if tables.pair.negate else own

    values, offsets = RNG.integers(-99, 99, (5, 8, 3)).astype(dtype), np.arange(5.0)
    for pair in (Pair(0.5, False), Pair(2.0, True)):
        view, out = device.put(values).T[:, ::-2], device.zeros((3, 4, 5), float)
        device.run(kernel, out.shape, view, Tables(device.put(offsets), pair), out)
        expected = (values.T[:, ::-2] + offsets) * pair.scale * (1 - 2 * pair.negate)
        assert np.array_equal(device.get(out), expected)


def test_loops_branches_and_variables_run_as_pythons_do():
    def steps(start):
        value, count = ops.Variable(start), ops.Variable(0)
        for _ in ops.loop(1000):
            ops.break_if(value == 1)
            count += 1
            odd = value % 2 == 1
            with ops.when(odd):
                value.set(3 * value + 1)
            ops.skip_if(odd)
            value.set(value // 2)
        return count

    assert mapped(steps, np.array([1, 6, 7, 27])).tolist() == [0, 8, 16, 111]


def test_the_median_is_the_upper_one_whatever_the_order_and_the_ties():
    def kernel(row, values, out):
        out[row] = median(values[row], values.shape[1])

    for size in (1, 4, 5, 32):
        values = RNG.integers(0, 9, (200, size)).astype(np.float32)
        HOST.run(kernel, len(values), values, out := np.empty(len(values)))
        assert np.array_equal(out, np.sort(values)[:, size // 2])


def test_the_gpus_sums_keep_weak_groups_and_ignore_the_order():
    def kernel(item, group, values, sums):
        sums.add(group[item], values[item])

    group = RNG.integers(0, 4, 2000)
    values, found = RNG.normal(size=2000) * 1e20 * 1e9**-group, []
    for step in (1, -1):
        sums = Sums.zeros(DEVICE, 5)
        DEVICE.run(kernel, 2000, DEVICE.put(group[::step]), DEVICE.put(values[::step]), sums)
        found.append(sums.fetched(DEVICE))
    np.testing.assert_allclose(found[0], np.bincount(group, values, 5), rtol=1e-7)
    assert found[0].tobytes() == found[1].tobytes()


def test_the_stand_in_refuses_an_index_out_of_bounds_and_an_array_of_the_host():
    def kernel(index, out):
        out[index + 1] = 0

    with pytest.raises(IndexError):
        DEVICE.run(kernel, 3, DEVICE.zeros(3, float))
    with pytest.raises(TypeError, match="ndarray"):
        DEVICE.run(kernel, 2, np.zeros(3))


@pytest.mark.parametrize(
    "reach", [lambda own, end: own.between(1, end), lambda own, end: own.vector(end - 4, 4)]
)
def test_the_stand_in_refuses_a_slice_or_a_vector_that_ends_out_of_bounds(reach):
    def kernel(_, values, end):
        reach(values, end)

    DEVICE.run(kernel, 1, values := DEVICE.zeros(6, np.float32), 6)
    with pytest.raises(IndexError):
        DEVICE.run(kernel, 1, values, 7)


@pytest.mark.parametrize("damage", ["cut short", "unwritable"])
def test_a_damaged_cache_costs_only_time(damage, tmp_path, monkeypatch):
    def kernel(index, out):
        out[index] = 3 * index

    def result():
        target = Target(np.ndarray, cpu.address, cpu.all_items, cpu.CpuKernel)
        target.run(kernel, 3, out := np.empty(3))
        return out.tolist()

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    if damage == "unwritable":
        (tmp_path / "radar_sim_ros").touch()
    else:
        result()
        (file,) = cache_folder("kernels").iterdir()
        file.write_bytes(file.read_bytes()[:100])
    assert result() == [0, 3, 6]


def test_a_pickled_processor_uses_its_own_tables():
    processor = Processor(sensor := load_sensor("awr1843"))
    adc = (RNG.normal(size=(*sensor.cube_shape, 2)) @ [1, 1j]).astype(np.complex64)
    adc += 30 * np.exp(0.9j * np.arange(len(adc)))[:, None, None]
    found, stored = processor.detect(processor.spectrum(adc)), pickle.dumps(processor)
    del processor
    copy = pickle.loads(stored)
    assert len(found) and copy.detect(copy.spectrum(adc)).tobytes() == found.tobytes()


def test_a_gpu_reads_a_maximum_that_others_raise_in_one_piece():
    def kernel(index, highest):
        highest.raise_at(0, index)

    codes = []

    def load(source):
        codes.append(cuda.ptx(source))
        return lambda *_: None

    target = Target(np.ndarray, cpu.address, cuda.own_item, load, atomic=True)
    target.run(kernel, 4, np.zeros(1, np.int64))
    assert re.findall(rb"ld\.\S*global\S*?(\d+)\s", codes[0]) == [b"64"]

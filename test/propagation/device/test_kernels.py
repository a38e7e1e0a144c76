import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from radar_sim_ros import Simulator
from radar_sim_ros.base.backend import ON_GPU, dr, mi
from radar_sim_ros.propagation.device import kernels
from radar_sim_ros.propagation.device.branches import otherwise
from radar_sim_ros.propagation.device.kernels import (
    kernel,
    struct,
    upload,
    upload_indices,
)
from radar_sim_ros.propagation.device.threads import jit_lock

DEMO = Path(__file__).parents[3] / "config/demo.yaml"
DIVISOR = re.compile(r"= [us](?:div|rem) .*, (%\w+)")


def test_later_frames_reuse_the_kernels_of_earlier_ones():
    """A count that got into a kernel's code would cost a compile and a cache file every frame."""
    simulator, seen, fresh = Simulator(DEMO), set(), []
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory):
        for index in range(12):
            simulator.paths(index)
            run = {launch["hash"] for launch in dr.kernel_history([dr.KernelType.JIT])}
            fresh.append(len(run - seen))
            seen |= run
    assert fresh[0] > 20
    # The first path of a new kind still needs new kernels.
    assert fresh[2:].count(0) >= 6


@pytest.mark.skipif(ON_GPU, reason="reads LLVM's code")
def test_no_kernel_can_divide_an_integer_by_zero():
    """Lanes past the end gather zeros. Dividing by them is harmless on Arm but fatal on x86-64."""
    safe = r"{0} = .*umax|{0}_1 = insertelement .* undef, i32 [1-9]"  # Bounded, or a constant.

    def unsafe_divisors(work):
        with dr.scoped_set_flag(dr.JitFlag.KernelHistory):
            work()
            codes = [launch["ir"].read() for launch in dr.kernel_history([dr.KernelType.JIT])]
        divisors = [(name, code) for code in codes for name in DIVISOR.findall(code)]
        return [name for name, code in divisors if not re.search(safe.format(name), code)]

    simulator = Simulator(DEMO)
    simulator.paths(0)
    assert unsafe_divisors(lambda: simulator.paths(1)) == []
    with jit_lock():
        assert unsafe_divisors(lambda: dr.eval(840 // upload_indices(range(1, 17))))


def test_a_second_run_compiles_nothing():
    script = f"""
from radar_sim_ros import Simulator
from radar_sim_ros.base.backend import dr
dr.set_flag(dr.JitFlag.KernelHistory, True)
list(Simulator({str(DEMO)!r}).frames(3))
kernels = dr.kernel_history([dr.KernelType.JIT])
print(len(kernels), sum(not (launch["cache_hit"] or launch["cache_disk"]) for launch in kernels))
"""
    command = [sys.executable, "-c", script]
    _, second = (subprocess.check_output(command, cwd=DEMO.parents[1]) for _ in range(2))
    launched, compiled = map(int, second.split())
    assert (launched > 100, compiled) == (True, 0)


@jit_lock()
def test_a_kernel_does_not_depend_on_the_alignment_of_a_numpy_table():
    numbers, hashes = np.arange(40.0), set()
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory):
        for start in range(8):
            rows = upload(numbers[start : start + 32], mi.Float64)
            assert list(dr.gather(mi.Vector4d, rows, upload_indices([0, 1])).x) == [
                start,
                start + 4,
            ]
            hashes.add(dr.kernel_history([dr.KernelType.JIT])[-1]["hash"])
    assert len(hashes) == 1


@jit_lock()
def test_ctrl_c_during_a_kernel_call_raises_keyboard_interrupt():
    class Pressed:
        DRJIT_STRUCT = {"value": mi.Float}  # noqa: RUF012

        @property
        def value(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kernel(lambda record, lanes: lanes + 1)(Pressed(), upload_indices([1, 2]))


@jit_lock()
def test_a_kernel_tells_python_values_apart_that_came_earlier_in_its_arguments():
    @struct
    class Option:
        doubled: bool

    @kernel
    def scaled(_, lanes, option, negated):
        return lanes * (2 if option.doubled else 1) * (-1 if negated else 1)

    lanes = upload([1, 2], mi.Float)
    found = [
        scaled((True, False), lanes, Option(a), b)[0] for a in (True, False) for b in (True, False)
    ]
    assert found == [-2, 2, -1, 1]


@struct
class Moved:
    start: mi.Vector3f
    steps: tuple[mi.Float, ...]
    scale: mi.Float


@kernel
def moved(lanes):
    return Moved(mi.Vector3f(lanes, 1, 2), (lanes + 1, lanes + 2), 2 * lanes)


@kernel
def end_of(record):
    return (record.start.x + record.start.z + sum(record.steps)) * record.scale


@jit_lock()
def test_a_kernels_record_may_be_passed_on_read_changed_or_replaced():
    lanes = upload([1, 2], mi.Float)
    assert list(end_of(moved(lanes))) == [16, 44]
    assert list(end_of(replace(moved(lanes), scale=lanes))) == [8, 22]
    record = moved(lanes)
    record.start.z = lanes
    assert (type(record), list(end_of(record))) == (Moved, [14, 44])
    record = moved(lanes)
    record.scale *= 2
    assert list(end_of(record)) == [32, 88]


@jit_lock()
def test_a_branch_leaves_the_value_that_it_falls_back_on_unchanged():
    lanes = upload([1, 2], mi.Float)
    assert (list(otherwise(lanes > 1, lambda: 5 * lanes, lanes)), list(lanes)) == ([1, 10], [1, 2])


@pytest.mark.parametrize("read", [kernels.on_host, kernels.shared_with_host])
def test_what_is_read_from_a_gpu_holds_none_of_its_page_locked_memory(read, monkeypatch):
    monkeypatch.setattr(kernels, "ON_GPU", True)
    values = read(upload([1, 2, 3], mi.Float))
    assert values.tolist() == [1, 2, 3]
    assert values.flags.owndata

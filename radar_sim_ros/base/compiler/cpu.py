"""Run a kernel's items one after another on the calling thread, which releases the GIL."""

import ctypes
from collections.abc import Iterator
from functools import cache
from struct import Struct

import llvmlite.binding as llvm
import numpy as np

from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.launch import Source, Target, Words
from radar_sim_ros.base.compiler.machine_code import machine_code, target_machine
from radar_sim_ros.base.compiler.symbols import DOUBLE, Value

_pointer_at = ctypes.c_size_t.from_address


class CpuKernel:
    def __init__(self, source: Source) -> None:
        lines = [source.text, "define zeroext i1 @entry(ptr %words) {"]
        for n, kind in enumerate(source.types):
            lines += [f"%a{n} = getelementptr i64, ptr %words, i64 {n}"]
            lines += [f"%w{n} = load {kind}, ptr %a{n}"]
        listed = ", ".join(f"{kind} %w{n}" for n, kind in enumerate(source.types))
        lines += [f"%failed = call i1 @items({listed})", "ret i1 %failed", "}"]
        code = machine_code("\n".join(lines), *_this_cpu())
        # The engine owns the machine code.
        self._engine = llvm.create_mcjit_compiler(
            llvm.parse_assembly(""), target_machine(*_this_cpu())
        )
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        signature = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)
        self._entry = signature(self._engine.get_function_address("entry"))
        self._pack = Struct("".join("d" if own == DOUBLE else "q" for own in source.types)).pack

    def __call__(self, _: tuple[int, ...], words: Words) -> None:
        if self._entry(self._pack(*words)):
            raise IndexError("a kernel's index is out of bounds")


@cache
def _this_cpu() -> tuple[str, str, str]:
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def all_items(shape: list[Value]) -> Iterator[list[Value]]:
    if not shape:
        yield []
        return
    for index in ops.loop(shape[0]):
        for others in all_items(shape[1:]):
            yield [index, *others]


def address(array: np.ndarray) -> int:
    """In NumPy's ABI it follows the object's header. `array.ctypes.data` is much slower."""
    return _pointer_at(id(array) + object.__basicsize__).value


CPU = Target(np.ndarray, address, all_items, CpuKernel)

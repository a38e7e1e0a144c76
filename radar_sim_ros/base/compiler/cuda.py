"""Run each of a kernel's items on a thread of an NVIDIA GPU, in the order of CuPy's own work."""

import math
from collections.abc import Callable, Iterator
from functools import reduce
from operator import mul
from typing import Any

from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.launch import Source, Words
from radar_sim_ros.base.compiler.machine_code import machine_code
from radar_sim_ros.base.compiler.symbols import INT, Value, call, emit

THREADS = 128
"""In a block."""
OLDEST_GPU = "sm_52"
"""The driver compiles this PTX for any later one."""


def ptx(source: Source) -> bytes:
    """Return a module whose kernel `entry` takes the `Words`, each in 64 bits."""
    listed = ", ".join(f"{kind} %w{n}" for n, kind in enumerate(source.types))
    lines = [source.text, f"define ptx_kernel void @entry({listed}) {{"]
    lines += [f"call i1 @items({listed})", "ret void", "}"]
    return machine_code("\n".join(lines), "nvptx64-nvidia-cuda", OLDEST_GPU)


def launcher(function: Callable[..., Any]) -> Callable[[tuple[int, ...], Words], None]:
    """`function` is CuPy's, which passes Python's integers and floats in 64 bits."""
    return lambda shape, words: function(
        (-(-math.prod(shape) // THREADS),), (THREADS,), tuple(words)
    )


def own_item(shape: list[Value]) -> Iterator[list[Value]]:
    block, thread = (call(f"nvvm.read.ptx.sreg.{name}.x", "i32") for name in ("ctaid", "tid"))
    block, thread = (emit(INT, f"zext i32 {own.name} to i64") for own in (block, thread))
    return item_of_thread(block * THREADS + thread, shape)


def item_of_thread(thread: Value, shape: list[Value]) -> Iterator[list[Value]]:
    """Adjacent threads take adjacent items of the last axis. Spare threads take none."""
    for _ in ops.loop(thread < reduce(mul, shape, 1)):
        index, rest = list[Value](), thread
        for size in shape[:0:-1]:
            whole = rest // size
            index, rest = [rest - whole * size, *index], whole
        yield [rest, *index][: len(shape)]

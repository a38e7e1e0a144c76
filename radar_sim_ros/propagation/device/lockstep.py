"""Advance several stages of a trace side by side, so that one wait for the device serves them all.

A stage is a generator. It launches kernels, and yields when it must know a size before it can go
on. It yields again after reading it. So in `together` all stages launch, and then all read.

Lanes are selected by a prefix sum and a kernel that lists them. Unlike `dr.compress`, that does not
wait by itself. The lanes keep their order, whatever the order of threads.
"""

from collections.abc import Callable, Generator
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import by_case
from radar_sim_ros.propagation.device.kernels import blank, kernel, on_host, struct, unpadded, write

T = TypeVar("T")
Steps = Generator[None, None, T]
"""A stage that returns a `T`. Call it with `yield from`, or with `run`."""
SOURCE_SHIFT = 28


@struct
class Merged:
    """Lanes that stand for those of several sources, one source after another."""

    parent: mi.UInt32
    code: mi.UInt32
    """The source's number above `SOURCE_SHIFT`, and below it which repeat of `parent` this is."""

    def read(self, *readers: Callable[[mi.UInt32, mi.UInt32], T]) -> T:
        """Within a kernel, call the reader of each lane's source with its parent and repeat."""
        lane = self.parent, self.code & (1 << SOURCE_SHIFT) - 1
        return by_case(self.code >> SOURCE_SHIFT, *(partial(reader, *lane) for reader in readers))


def run(stage: Steps[T]) -> T:
    while True:
        try:
            next(stage)
        except StopIteration as end:
            return cast(T, end.value)


def together(*stages: Steps[Any]) -> Steps[list[Any]]:
    """Advance the stages in turn, and return their results."""
    results, running = [None] * len(stages), dict(enumerate(stages))
    while True:
        for number, stage in list(running.items()):
            try:
                next(stage)
            except StopIteration as end:
                results[number] = end.value
                del running[number]
        if not running:
            return results
        yield


def done(value: T) -> Steps[T]:
    """Return a stage that has nothing to wait for."""
    yield from ()
    return value


def read(*arrays: Any) -> Steps[list[np.ndarray]]:
    """Copy arrays to the host, in the shapes of `on_host`."""
    dr.eval(arrays)
    yield
    values = [on_host(array) for array in arrays]
    yield
    return values


def tails_of(counts: mi.UInt32) -> mi.UInt32:
    """Return the sums from each lane to the last. `dr.cumsum` takes far longer to call."""
    return dr.block_prefix_reduce(dr.ReduceOp.Add, counts, len(counts), False, True)


def totals(*counts: mi.UInt32) -> Steps[tuple[list[mi.UInt32], list[int]]]:
    """Return, for each array, its sums from each lane to the last, and its whole sum."""
    tails = [tails_of(own) for own in counts]
    yield
    sums = [own[0] for own in tails]
    yield
    return tails, sums


def select(wanted: mi.UInt32) -> Steps[mi.UInt32]:
    """Return the indices of the lanes that hold 1 rather than 0. There may be none."""
    (tails,), (total,) = yield from totals(wanted)
    lanes = blank(mi.UInt32, total)
    if total:
        _list_lanes(wanted, tails, lanes)
    return unpadded(lanes, total)


def expand(counts: mi.UInt32) -> Steps[tuple[mi.UInt32, mi.UInt32]]:
    """Repeat lane `i` `counts[i]` times. Return each new lane's `i`, and which repeat it is."""
    merged = yield from merge(counts)
    return (merged.parent, merged.code) if merged else (mi.UInt32(), mi.UInt32())


def merge(*counts: mi.UInt32) -> Steps[Merged | None]:
    """`expand` several sources into one list of lanes. Return None if it is empty."""
    tails, sums = yield from totals(*counts)
    if not (total := sum(sums)):
        return None
    parent, code = blank(mi.UInt32, total), blank(mi.UInt32, total)
    _list_repeats(counts, tuple(tails), parent, code)
    return Merged(unpadded(parent, total), unpadded(code, total))


def first_place(tails: mi.UInt32) -> mi.UInt32:
    """Return the sum of the counts before each lane, from the sums that `totals` gave."""
    return dr.gather(mi.UInt32, tails, mi.UInt32(0)) - tails


@kernel
def _list_lanes(wanted: mi.UInt32, tails: mi.UInt32, lanes: mi.UInt32) -> None:
    write(lanes, dr.arange(mi.UInt32, len(tails)), first_place(tails), wanted > 0)


@kernel
def _list_repeats(
    counts: tuple[mi.UInt32, ...], tails: tuple[mi.UInt32, ...], parent: mi.UInt32, code: mi.UInt32
) -> None:
    def list_source(source: int, start: mi.UInt32) -> None:
        own = counts[source]
        lane, first = dr.arange(mi.UInt32, len(own)), start + first_place(tails[source])

        def store(number: mi.UInt32) -> tuple[mi.UInt32]:
            write(parent, lane, first + number)
            write(code, number | source << SOURCE_SHIFT, first + number)
            return (number + 1,)

        dr.while_loop((0 * lane,), lambda number: number < own, store)

    start = mi.UInt32(0)
    for source, own in enumerate(tails):
        if counts[source].state != dr.VarState.Literal or counts[source][0]:
            list_source(source, start)
            start = start + dr.gather(mi.UInt32, own, mi.UInt32(0))

"""Advance several stages of a trace side by side, so that one wait for the device serves them all.

A stage is a generator. It launches kernels, and yields when it must know a size before it can go
on. It yields again after reading it. So in `together` all stages launch, and then all read.
"""

from collections.abc import Generator
from typing import Any, TypeVar, cast

from radar_sim_ros.base.backend import dr, mi

T = TypeVar("T")
Steps = Generator[None, None, T]
"""A stage that returns a `T`. Call it with `yield from`, or with `run`."""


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


def tails_of(counts: mi.UInt32) -> mi.UInt32:
    """Return the sums from each lane to the last. `dr.cumsum` takes far longer to call."""
    return dr.block_prefix_reduce(dr.ReduceOp.Add, counts, len(counts), False, True)


def first_place(tails: mi.UInt32) -> mi.UInt32:
    """Return the sum of the counts before each lane, from its `tails_of`."""
    return dr.gather(mi.UInt32, tails, mi.UInt32(0)) - tails

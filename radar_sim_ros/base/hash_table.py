"""A table that gives each key a place. On a GPU, the places depend on the order of the threads."""

from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable


def place_of(keys: Array, key: Value, start: Value) -> Value:
    """Within a kernel, return the place of a `key` that is not zero, or -1 if the table is full.

    `keys` are int64, and zero where they are free. A new key takes the first of those from `start`.
    """
    size, found = keys.shape[0], Variable(-1)
    for step in ops.loop(size):
        place = ops.wrapped(start + step, size)
        found.set(ops.where(keys.claim(place, key), place, -1))
        ops.break_if(found >= 0)
    return found.get()

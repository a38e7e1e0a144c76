"""Sum and compare the lanes that have equal keys, in a hash table on the device.

One kernel enters the lanes, and a later one reads the results. All entries are integers, so no
result depends on the order of threads. The rows' numbers do, and must reach no result.
"""

from radar_sim_ros.base.backend import dr, mi
from radar_sim_ros.propagation.device.branches import condition
from radar_sim_ros.propagation.device.kernels import blank, in_place, kernel, struct

QUANTUM, FINE_QUANTUM = 2.0**-34, 2.0**-72
"""The units of a sum's first and second word. The first holds up to 5e8."""
LENGTH_QUANTUM, LANE_BITS = 2.0**-22, 26
KEY, LEADER, FIRST_WORD = range(3)


@struct
class HashTable:
    """A row for each key: the key, its leading lane, and the caller's words, numbered from 0."""

    rows: mi.UInt64
    capacity: mi.UInt32
    """The number of rows, as a table."""
    width: int

    @classmethod
    def blank(cls, keys: int, words: int) -> "HashTable":
        """Make room for at most so many distinct keys."""
        capacity, width = keys + keys // 4 + 1, FIRST_WORD + words
        return cls(blank(mi.UInt64, capacity * width, 0), blank(mi.UInt32, 0, capacity), width)

    def enter(self, key: mi.UInt64, active: mi.Bool) -> tuple[mi.UInt32, mi.Bool]:
        """Return the row of each hash `key`, and whether this lane was the one to claim it."""
        rows, key = in_place(self.rows), key | 1

        def probe(row: mi.UInt32, *_: object) -> tuple[mi.UInt32, mi.Bool, mi.Bool]:
            row = self._next(row)
            held, claimed = dr.scatter_cas(rows, mi.UInt64(0), key, row * self.width + KEY)
            return row, claimed, ~claimed & (held != key)

        start = self._home(key), mi.Bool(False), mi.Bool(active)
        row, claimed, _ = dr.while_loop(start, lambda *state: condition(state[-1]), probe)
        return row, claimed

    def find(self, key: mi.UInt64, active: mi.Bool) -> tuple[mi.UInt32, mi.Bool]:
        """Return the row of each `key`, and whether it was entered."""
        key = key | 1

        def probe(row: mi.UInt32, *_: object) -> tuple[mi.UInt32, mi.Bool, mi.Bool]:
            row = self._next(row)
            held = self._read(row, KEY)
            return row, held == key, (held != key) & (held != 0)

        start = self._home(key), mi.Bool(False), mi.Bool(active)
        row, found, _ = dr.while_loop(start, lambda *state: condition(state[-1]), probe)
        return row, found

    def compete(
        self, row: mi.UInt32, lane: mi.UInt32, active: mi.Bool, length: mi.Float64 = 0.0
    ) -> None:
        """Let the lane with the least `length` in metres lead its row, or else the first lane."""
        steps = mi.UInt64(dr.minimum(mi.Float64(length) / LENGTH_QUANTUM, 2.0**37))
        self._reduce(dr.ReduceOp.Max, row, LEADER, ~(steps << LANE_BITS | mi.UInt64(lane)), active)

    def leader(self, row: mi.UInt32) -> mi.UInt32:
        return mi.UInt32(~self._read(row, LEADER)) & (2**LANE_BITS - 1)

    def add(self, row: mi.UInt32, word: int, value: mi.Float, active: mi.Bool) -> mi.Float64:
        """Add `value` in whole `QUANTUM`s, and return the rest of it."""
        return self._add(row, word, mi.Float64(value), QUANTUM, active)

    def total(self, row: mi.UInt32, word: int) -> mi.Float:
        return mi.Float(self._total(row, word, QUANTUM))

    def add_finely(self, row: mi.UInt32, word: int, value: mi.Float, active: mi.Bool) -> None:
        """Add a `value` that may be tiny to this word and the next."""
        self._add(row, word + 1, self.add(row, word, value, active), FINE_QUANTUM, active)

    def fine_total(self, row: mi.UInt32, word: int) -> mi.Float:
        return mi.Float(self._total(row, word, QUANTUM) + self._total(row, word + 1, FINE_QUANTUM))

    def raise_to(self, row: mi.UInt32, word: int, value: mi.UInt64, active: mi.Bool) -> None:
        self._reduce(dr.ReduceOp.Max, row, FIRST_WORD + word, value, active)

    def greatest(self, row: mi.UInt32, word: int) -> mi.UInt64:
        return self._read(row, FIRST_WORD + word)

    def _add(
        self, row: mi.UInt32, word: int, value: mi.Float64, quantum: float, active: mi.Bool
    ) -> mi.Float64:
        steps = dr.round(value * (1 / quantum))
        bits = dr.reinterpret_array(mi.UInt64, mi.Int64(steps))
        # The comparison is false for NaN.
        self._reduce(dr.ReduceOp.Add, row, FIRST_WORD + word, bits, active & (dr.abs(steps) > 0))
        return value - steps * quantum

    def _total(self, row: mi.UInt32, word: int, quantum: float) -> mi.Float64:
        return mi.Float64(dr.reinterpret_array(mi.Int64, self.greatest(row, word))) * quantum

    def _reduce(
        self, operation: dr.ReduceOp, row: mi.UInt32, column: int, value: mi.UInt64, active: mi.Bool
    ) -> None:
        index, direct = row * self.width + column, dr.ReduceMode.Direct
        dr.scatter_reduce(operation, in_place(self.rows), value, index, active, direct)

    def _read(self, row: mi.UInt32, column: int) -> mi.UInt64:
        return dr.gather(mi.UInt64, self.rows, row * self.width + column)

    def _home(self, key: mi.UInt64) -> mi.UInt32:
        return dr.mul_hi(mi.UInt32(key >> 32), dr.gather(mi.UInt32, self.capacity, mi.UInt32(0)))

    def _next(self, row: mi.UInt32) -> mi.UInt32:
        return dr.select(row + 1 == dr.gather(mi.UInt32, self.capacity, mi.UInt32(0)), 0, row + 1)


@kernel
def leaders(table: HashTable, row: mi.UInt32, competed: mi.Bool) -> mi.UInt32:
    """Return 1 for each lane that leads its row, and 0 for the others."""
    return mi.UInt32(competed & (table.leader(row) == dr.arange(mi.UInt32, len(row))))

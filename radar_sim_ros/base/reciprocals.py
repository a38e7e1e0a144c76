"""Keep float64 precise on a GPU.

With Dr.Jit's `FastMath`, CUDA gives a float64 reciprocal only 20 bits, which is a tenth of a
wavelength in a path of 400 m. The flag must stay set, as it also removes products with zero.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any


def make_exact(dr: Any) -> None:
    """Replace `rcp` and `rsqrt` in Dr.Jit's module.

    It finds them there for `normalize`, and to divide a vector by a number.
    """

    def exact(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        @wraps(function)
        def call(value: Any) -> Any:
            if dr.type_v(value) != dr.VarType.Float64:
                return function(value)
            with dr.scoped_set_flag(dr.JitFlag.FastMath, False):
                return function(value)

        return call

    dr.rcp, dr.rsqrt = exact(dr.rcp), exact(dr.rsqrt)

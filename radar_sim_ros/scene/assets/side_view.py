"""Points x + jz of a side view, as Python's numbers or as a compiled kernel's symbols."""

import cmath
import math
from typing import Any

from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.symbols import DOUBLE, Complex, Value, call


class _Point(Complex):
    """Within a kernel. Its arithmetic also takes Python's complex numbers."""

    def __add__(self, other: Any) -> "_Point":
        return _Point(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Any) -> "_Point":
        return _Point(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Any) -> "_Point":
        factor = Complex(other.real, other.imag) if isinstance(other, complex) else other
        return _Point(**vars(super().__mul__(factor)))

    def __truediv__(self, other: Any) -> "_Point":
        return _Point(self.real / other, self.imag / other)

    def __abs__(self) -> Any:
        return ops.sqrt(self.power)

    __radd__, __rmul__ = __add__, __mul__


def point(x: Any, z: Any) -> Any:
    return _Point(x, z) if isinstance(x, Value) else complex(x, z)


def turn(angle: Any) -> Any:
    """Return exp(j angle)."""
    if isinstance(angle, Value):
        return _Point(*(call(f"{name}.f64", DOUBLE, angle) for name in ("cos", "sin")))
    return cmath.rect(1, angle)


def root(square: Any) -> Any:
    return ops.sqrt(square) if isinstance(square, Value) else math.sqrt(square)


def fraction(number: Any) -> Any:
    return number - ops.floor(number) if isinstance(number, Value) else number % 1

"""Dr.Jit, Mitsuba and Sionna RT, imported in the order that settles their variant."""

import sys
import typing

import drjit as dr
import typing_extensions

from radar_sim_ros.errors import UserError

if sys.version_info < (3, 11):
    # Sionna RT 2.2.0 declares Python 3.10, which Humble has, but imports this name from 3.11.
    typing.Self = typing_extensions.Self

try:
    import mitsuba as mi
    import sionna.rt as rt
except ImportError as error:
    if "LLVM" not in str(error):
        raise
    raise UserError(
        "ray tracing on the CPU needs LLVM 15 or newer: sudo apt-get install libllvm15 "
        "(libllvm19 on Debian 13)"
    ) from None

__all__ = ["ON_GPU", "dr", "mi", "rt"]

ON_GPU: bool = mi.variant().startswith("cuda")

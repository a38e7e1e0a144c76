"""Import Dr.Jit, Mitsuba and Sionna RT in the order that selects their variant."""

import sys
import typing

import typing_extensions

from radar_sim_ros.base import llvm, reciprocals

if sys.version_info < (3, 11):
    # Sionna RT 2.2.0 declares Python 3.10, which Humble has, but imports this name from 3.11.
    typing.Self = typing_extensions.Self

llvm.choose_library()

import drjit as dr  # noqa: E402

try:
    import mitsuba as mi
    import sionna.rt as rt
except ImportError as error:
    if "LLVM" not in str(error):
        raise
    raise llvm.unusable_error(dr.detail.llvm_version()[0]) from None

__all__ = ["ON_GPU", "dr", "mi", "rt"]

ON_GPU: bool = mi.variant().startswith("cuda")
if ON_GPU:
    reciprocals.make_exact(dr)

# With too old a version, LLVM would abort the whole process in the first trace.
if not ON_GPU and (_version := dr.detail.llvm_version()[0]) < llvm.minimum_version():
    raise llvm.unusable_error(_version)

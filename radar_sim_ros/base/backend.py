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


def choose_variant(mitsuba: typing.Any) -> None:
    """Take CUDA only if its driver includes OptiX, which Sionna would not check.

    Containers and WSL often lack it. Dr.Jit then prints what is missing.
    """
    if mitsuba.variant() is None and dr.has_backend(dr.JitBackend.CUDA):
        try:
            mitsuba.set_variant("cuda_ad_mono_polarized")
            mitsuba.Scene(mitsuba.Properties("scene"))
        except (ImportError, RuntimeError):
            mitsuba.set_variant("llvm_ad_mono_polarized")


try:
    import mitsuba as mi

    choose_variant(mi)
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

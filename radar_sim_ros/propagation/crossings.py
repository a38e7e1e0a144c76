"""The slabs that rays and legs pass through, and what those slabs do to a wave.

`transmission.walk` writes one row of `Crossings` for each slab on a straight segment, and each row
points to the one before it. A *passage* is the number of the segment's last row, or zero for free
space. A path thus needs one integer for each segment, however many slabs it crosses.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.backend import dr, mi, rt
from radar_sim_ros.propagation.device.kernels import blank, is_being_written, padded, struct
from radar_sim_ros.propagation.device.lockstep import Steps
from radar_sim_ros.propagation.fields import Field, Slabs, perpendicular
from radar_sim_ros.propagation.geometry.device_scene import DeviceScene, SurfacePoint

FIRST_CAPACITY = 2**17
"""Rows. A trace that needs more is repeated with larger tables."""
OPAQUE_SOLID = 30.0
"""Decibels. A solid that absorbs this much within one wavelength is opaque at any thickness."""
PARALLEL_SINE = 0.01
"""Slabs are parallel if the sine of the angle between them is below this."""
TABLES = ("slab", "entry", "links", "face", "on_face")


class CrossingsFullError(Exception):
    """The trace crossed more slabs than the tables hold."""

    def __init__(self, rows: int) -> None:
        self.rows = rows


@struct
class Crossings:
    """The slabs crossed in one trace. Each table has four values per row, and row 0 is never set.

    Row numbers depend on the order of threads, so no result may be derived from them.
    """

    slab: mi.Float
    """The normal, pointing the way that the segment goes, and a solid's thickness in metres."""
    entry: mi.Float
    """The point of entry, and its distance along the segment (infinite if it has no echo)."""
    links: mi.UInt32
    """The previous row, the count of rows so far, the material, and 1 for a solid or else 0."""
    face: mi.UInt32
    """The slot and face of entry, zero, and the object's index."""
    on_face: mi.Float
    """The u and v of entry, and the segment's estimated loss so far, this slab included, in dB."""
    used: mi.UInt32
    """The number of rows asked for so far, which may exceed `capacity`."""
    capacity: mi.UInt32
    losses: mi.Float
    """One `padded` row per material: the least loss of a sheet in dB (infinite if it is opaque),
    the loss within a solid in dB/m, and 1 if a thin solid transmits or else 0."""

    @classmethod
    def blank(cls, losses: mi.Float, rows: int) -> "Crossings":
        tables = {name: blank(cls.__annotations__[name], 4 * rows) for name in TABLES}
        used, capacity = blank(mi.UInt32, 2, 1), blank(mi.UInt32, 2, rows)
        return cls(**tables, used=used, capacity=capacity, losses=losses)

    @staticmethod
    def losses_of(slabs: Slabs, wavelength: float, opaque: Sequence[int]) -> Floats:
        """Return the rows of `losses`. `opaque` has the materials that never transmit."""
        real, imag, thickness, _ = slabs.dielectric.numpy().reshape(-1, 4)[:-1].T.astype(float)
        per_wavelength = 40 * np.pi * np.log10(np.e) * np.abs(np.sqrt(real + 1j * imag).imag)
        transparent = np.isin(np.arange(len(real)), list(slabs.transparent_materials()))
        allowed = ~np.isin(np.arange(len(real)), opaque)
        losses = [
            np.where(allowed & transparent, per_wavelength * thickness, np.inf),
            np.maximum(per_wavelength / wavelength, 1e-6),
            allowed & (transparent | (per_wavelength < OPAQUE_SOLID)),
        ]
        return np.asarray(padded(np.stack(losses, axis=1)))

    def rows_used(self) -> Steps[int]:
        """Read the count from the device, and raise `CrossingsFullError` if they did not fit."""
        yield
        used = int(self.used[0])
        yield
        if used > len(self.slab) // 4 - 1:
            raise CrossingsFullError(used)
        return used

    def check_readable(self) -> None:
        if is_being_written(self.links):
            raise RuntimeError("a kernel that walks cannot then read passages; evaluate it first")

    def may_transmit(self, scene: DeviceScene, location: SurfacePoint) -> mi.Bool:
        """Return whether the face is of a transparent sheet, or of a solid that may be thin."""
        material = dr.gather(mi.UInt32, scene.faces.corners, 4 * location.face + 3)
        sheet, _, thin_solid, _ = dr.gather(mi.Vector4f, self.losses, material)
        solid = dr.gather(mi.Bool, scene.faces.homogeneous, location.face)
        return dr.select(solid, thin_solid > 0, dr.isfinite(sheet))

    def power(self, passage: mi.UInt32) -> mi.Float:
        """Return an upper bound on the fraction of the power that the passage lets through."""
        self.check_readable()
        return dr.exp(
            dr.gather(mi.Float, self.on_face, 4 * passage + 2, passage > 0) * -0.1 * dr.log(10.0)
        )

    def transmit(
        self,
        passage: mi.UInt32,
        field: Field,
        direction: mi.Vector3f,
        slabs: Slabs,
        wavelength: mi.Float,
        range_bin: mi.Float,
    ) -> tuple[Field, mi.Float]:
        """Return the field after the passage, and the metres by which its solids delay the wave.

        The field has the whole phase of the passage, so the phase of that delay is already in it.

        The slabs are taken from last to first. Parallel ones that `is_stack` form one multilayer,
        whose inner reflections are summed by Rouard's recursion. That equals the transfer matrix.
        """
        self.check_readable()
        axes = mi.coordinate_system(direction)
        zero, one = mi.Complex2f(0), mi.Complex2f(1)
        start = _Behind(
            row=mi.UInt32(passage),
            rows=tuple(Field(mi.Vector3f(axis), mi.Vector3f(0)) for axis in axes),
            reflection=(mi.Complex2f(zero), mi.Complex2f(zero)),
            normal=mi.Vector3f(0),
            point=mi.Vector3f(0),
            delay=mi.Float(0),
        )

        def add_slab(behind: _Behind) -> tuple[_Behind]:
            slab = dr.gather(mi.Vector4f, self.slab, behind.row)
            entry = dr.gather(mi.Vector4f, self.entry, behind.row)
            normal, point = mi.Vector3f(slab.xyz), mi.Vector3f(entry.xyz)
            previous, _, material, solid = dr.gather(mi.Vector4u, self.links, behind.row)
            real, imag, sheet_thickness, _ = dr.gather(mi.Vector4f, slabs.dielectric, material)
            cosine = dr.clip(dr.abs(dr.dot(direction, normal)), 1e-6, 1)
            # A sheet takes up no room, as in Sionna RT. A solid replaces its thickness of air.
            thickness = dr.select(solid > 0, slab.w / wavelength, sheet_thickness)
            eta = mi.Complex2f(real, imag)
            r_te, r_tm, *through = rt.itu_coefficients_single_layer_slab(
                cosine, eta, thickness, 1.0
            )
            air = dr.exp(mi.Complex2f(0, dr.two_pi * cosine * slab.w / wavelength))
            delay = slab.w * (dr.sqrt(eta - 1 + dr.square(cosine)).real - cosine)

            gap = dr.dot(behind.point - point, normal) - slab.w
            round_trip = dr.exp(mi.Complex2f(0, -2 * dr.two_pi * cosine * gap / wavelength))
            round_trip = dr.select(is_stack(normal, behind.normal, gap, range_bin), round_trip, 0)
            factors, reflection = [], []
            for r, t, beyond in zip((r_te, r_tm), through, behind.reflection, strict=True):
                echo = beyond * round_trip
                passed = t / (one - r * echo)
                factors.append(passed * air)
                reflection.append(r + t * passed * echo)
            te_axis = perpendicular(direction, normal)
            tm_axis = dr.cross(direction, te_axis)
            rows = tuple(
                Field.along(te_axis, factors[0] * row.component(te_axis))
                + Field.along(tm_axis, factors[1] * row.component(tm_axis))
                for row in behind.rows
            )
            return (
                _Behind(previous, rows, tuple(reflection), normal, point, behind.delay + delay),
            )

        (whole,) = dr.while_loop((start,), lambda behind: behind.row > 0, add_slab)
        first, second = (
            Field.along(axis, row.dot(field)) for axis, row in zip(axes, whole.rows, strict=True)
        )
        return first + second, whole.delay


@dataclass
class _Behind:
    """The slabs of a passage that come after `row`."""

    row: mi.UInt32
    rows: tuple[Field, ...]
    """The two rows of their Jones matrix."""
    reflection: tuple[mi.Complex2f, ...]
    """The TE and TM reflection coefficients of the nearest multilayer, at `point`."""
    normal: mi.Vector3f
    point: mi.Vector3f
    delay: mi.Float


def is_stack(
    normal: mi.Vector3f, other: mi.Vector3f, gap: mi.Float, range_bin: mi.Float
) -> mi.Bool:
    """Return whether two slabs are parallel, and so close that their inner echo is not resolved."""
    parallel = dr.square(dr.dot(normal, other)) > 1 - PARALLEL_SINE**2
    return parallel & (dr.abs(gap) < range_bin)

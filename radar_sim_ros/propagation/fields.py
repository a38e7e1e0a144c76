"""Polarised electric fields, the antenna that radiates them, and their interaction with materials.

The phase convention is exp(-j k r), as in Sionna RT, which supplies the slab coefficients and the
scattering patterns.
"""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.backend import dr, mi, rt
from radar_sim_ros.propagation.device.branches import by_case, when
from radar_sim_ros.propagation.device.kernels import (
    on_host,
    padded,
    struct,
    table,
    take,
    upload,
    upload_indices,
)
from radar_sim_ros.propagation.rough_surface import backscatter_table, coherent_factor, leg_factors
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.sensor import Antennas, Waveform
from radar_sim_ros.sensor.pattern import Pattern

PATTERN_STEPS = 512
"""Steps of the antenna pattern table across the field of view, in azimuth and in elevation."""
COVER_STEPS = 2048
KEPT_TABLES = 8
"""Tables are kept for so many radars, since a data set makes a new solver for each sequence."""
FOV_TOLERANCE = 1e-6
"""Radians by which rounding may put a direction outside the field of view."""
OPAQUE = 1e-3
"""A slab that transmits less than this fraction of the power is treated as opaque."""
INCIDENCE_STEPS = 32
"""Steps of the `Slabs.shares` table. They are even in sqrt(cosine), so finer near grazing."""


@dataclass
class Field:
    """A complex electric field vector."""

    real: mi.Vector3f
    imag: mi.Vector3f

    @classmethod
    def along(cls, direction: mi.Vector3f, strength: mi.Complex2f) -> "Field":
        return cls(direction * strength.real, direction * strength.imag)

    def __add__(self, other: "Field") -> "Field":
        return Field(self.real + other.real, self.imag + other.imag)

    def __mul__(self, factor: mi.Float) -> "Field":
        return Field(self.real * factor, self.imag * factor)

    def component(self, direction: mi.Vector3f) -> mi.Complex2f:
        return mi.Complex2f(dr.dot(self.real, direction), dr.dot(self.imag, direction))

    def dot(self, other: "Field") -> mi.Complex2f:
        """Return the unconjugated dot product: what an antenna that radiates `other` receives."""
        return self.component(other.real) + mi.Complex2f(0, 1) * self.component(other.imag)

    def power(self) -> mi.Float:
        return dr.squared_norm(self.real) + dr.squared_norm(self.imag)


def perpendicular(direction: mi.Vector3f, other: mi.Vector3f) -> mi.Vector3f:
    """Return the unit vector along direction x other, or any perpendicular if they are parallel."""
    cross = dr.cross(direction, other)
    size = dr.squared_norm(cross)
    return dr.select(size > 1e-10, cross * dr.rsqrt(size), mi.coordinate_system(direction)[0])


def spherical_axes(direction: mi.Vector3f) -> tuple[mi.Vector3f, mi.Vector3f]:
    """Return the vertical and horizontal polarisation vectors, theta-hat and phi-hat."""
    horizontal = perpendicular(direction, mi.Vector3f(0, 0, -1))
    return dr.cross(horizontal, direction), horizontal


def _grid(fov_deg: tuple[float, float]) -> tuple[Floats, Floats]:
    """Return the azimuths of a pattern's table as a row, and its elevations as a column."""
    half_fov = np.radians(fov_deg) / 2
    azimuth, elevation = np.linspace(-half_fov, half_fov, PATTERN_STEPS + 1).T
    return azimuth[None, :], elevation[:, None]


def _on_grid(
    half_fov: mi.Float, values: mi.Float, dtype: Any, direction: mi.Vector3f, inside: mi.Bool
) -> Any:
    """Interpolate a table over a `_grid`. The result is arbitrary unless `inside`."""
    angles = mi.Vector2f(dr.atan2(direction.y, direction.x), dr.safe_asin(direction.z))
    position = angles / dr.gather(mi.Vector2f, half_fov, mi.UInt32(0))
    position = dr.select(inside, (position + 1) * (PATTERN_STEPS / 2), 0)
    cell = dr.clip(dr.floor(position), 0, PATTERN_STEPS - 1)
    index = mi.UInt32(cell.y) * (PATTERN_STEPS + 1) + mi.UInt32(cell.x)
    share = position - cell
    below, above = (
        dr.lerp(*(dr.gather(dtype, values, row + i) for i in (0, 1)), share.x)
        for row in (index, index + PATTERN_STEPS + 1)
    )
    return dr.lerp(below, above, share.y)


@struct
class ComplexPattern:
    """An element's gain and phase, over the field of view and at least the front half-space."""

    half_fov: mi.Float
    rows: mi.Float
    """`padded`: the field gain, and the cosine and sine of the phase."""

    @staticmethod
    @lru_cache(maxsize=KEPT_TABLES)
    def of(pattern: Pattern, fov_deg: tuple[float, float]) -> "ComplexPattern":
        angles = _grid(widths := (max(fov_deg[0], 180), 180))
        gain, phase = pattern.gain(*angles), pattern.phase(*angles)
        rows = padded(np.stack([gain**0.5, np.cos(phase), np.sin(phase)], axis=-1))
        return ComplexPattern(table(np.radians(widths) / 2, mi.Float), table(rows, mi.Float))

    def field_gain(self, direction: mi.Vector3f) -> mi.Float:
        return self._at(direction).x

    def phasor(self, direction: mi.Vector3f) -> mi.Complex2f:
        row = self._at(direction)
        return dr.exp(mi.Complex2f(0, dr.atan2(row.z, row.y)))

    def _at(self, direction: mi.Vector3f) -> mi.Vector4f:
        return _on_grid(self.half_fov, self.rows, mi.Vector4f, direction, dr.isfinite(direction.x))


@struct
class CoverTable:
    """Parallel layers in front of the antennas."""

    normal: mi.Float
    transmission: mi.Float
    """Complex TE and TM coefficients, for each of `COVER_STEPS` + 1 cosines of incidence."""

    def transmit(self, field: Field, direction: mi.Vector3f) -> Field:
        normal = dr.gather(mi.Vector3f, self.normal, mi.UInt32(0))
        position = dr.dot(direction, normal) * COVER_STEPS
        step = dr.clip(dr.floor(dr.select(position > 0, position, 0)), 0, COVER_STEPS - 1)
        rows = (dr.gather(mi.Vector4f, self.transmission, mi.UInt32(step) + n) for n in (0, 1))
        row = dr.select(position > 0, dr.lerp(*rows, position - step), mi.Vector4f(1, 0, 1, 0))
        te_axis = perpendicular(direction, normal)
        tm_axis = dr.cross(direction, te_axis)
        te = Field.along(te_axis, mi.Complex2f(row.x, row.y) * field.component(te_axis))
        return te + Field.along(tm_axis, mi.Complex2f(row.z, row.w) * field.component(tm_axis))


@struct
class Antenna:
    """The pattern and polarisation of every element, within the field of view."""

    half_fov: mi.Float
    """Half the field of view in azimuth, then in elevation, in radians."""
    fov_cos_sin: mi.Float
    """The cosines of those two angles, then their sines."""
    pattern: mi.Float
    """Field gain on a grid over the field of view."""
    jones_parts: mi.Float
    """The amplitudes of the field's vertical and horizontal components."""
    circular: bool
    """Whether the two components are 90 degrees out of phase."""
    covers: tuple[CoverTable, ...]

    @staticmethod
    @lru_cache(maxsize=KEPT_TABLES)
    def of(antennas: Antennas, fov_deg: tuple[float, float]) -> "Antenna":
        """Return it without covers."""
        half_fov, gain = np.radians(fov_deg) / 2, antennas.pattern.gain(*_grid(fov_deg))
        vertical, horizontal = antennas.jones
        jones_parts = vertical, horizontal.real + horizontal.imag
        fov_cos_sin = np.cos(half_fov), np.sin(half_fov)
        view, fov_cos_sin, field, parts = (
            table(v, mi.Float) for v in (half_fov, fov_cos_sin, gain**0.5, jones_parts)
        )
        return Antenna(view, fov_cos_sin, field, parts, bool(horizontal.imag), ())

    def sees(self, direction: mi.Vector3f, margin: mi.Float = 0.0) -> mi.Bool:
        """Return whether `direction` is in the field of view, by about `margin` radians."""
        cosine, _, sine, height = dr.gather(mi.Vector4f, self.fov_cos_sin, mi.UInt32(0))
        lateral, limit = dr.abs(direction.y) * cosine - direction.x * sine, FOV_TOLERANCE - margin
        return (lateral <= limit) & (dr.abs(direction.z) <= height + limit)

    def share_in_view(self, centre: mi.Vector3f, normal: mi.Vector3f, width: mi.Float) -> mi.Float:
        """Return about what share of a small square of surface is in the field of view."""
        cosine, level, sine, height = dr.gather(mi.Vector4f, self.fov_cos_sin, mi.UInt32(0))
        # The inward normals of the nearer side, and of the top or bottom, if the view has them.
        side = mi.Vector3f(sine, dr.mulsign(-cosine, centre.y), 0)
        cone = height * dr.normalize(centre) - mi.Vector3f(0, 0, dr.sign(centre.z))
        has_side = (sine > FOV_TOLERANCE) & (centre.x * cosine + dr.abs(centre.y) * sine > 0)
        share = mi.Float(1)
        for inward, exists in ((side, has_side), (cone, level > FOV_TOLERANCE)):
            inside = 0.5 + dr.dot(inward, centre) / (width * dr.norm(dr.cross(inward, normal)))
            share *= dr.select(exists & (inside < 1), dr.maximum(inside, 0), 1)
        return share

    def radiate(self, direction: mi.Vector3f) -> tuple[Field, mi.Bool]:
        """Return the field at unit distance, and whether `direction` is in the field of view."""
        in_view = self.sees(direction)
        gain = _on_grid(self.half_fov, self.pattern, mi.Float, direction, in_view)
        if self.circular:
            field = Field(*self._polarisation_parts(direction)) * gain
        else:
            field = Field(self.polarisation(direction) * gain, mi.Vector3f(0))
        for cover in self.covers:
            field = cover.transmit(field, direction)
        return field, in_view

    def importance(self, direction: mi.Vector3f) -> mi.Float:
        """Return the power gain relative to its peak, or just above zero."""
        gain = self.radiate(direction)[0].power()
        return dr.clip(gain / dr.square(dr.max(self.pattern)), 1e-6, 1)

    def may_see(self, direction: mi.Vector3f, spread: mi.Float) -> mi.Bool:
        """Return False only if all within `spread` radians of `direction` is out of view."""
        cosine, _, _, height = dr.gather(mi.Vector4f, self.fov_cos_sin, mi.UInt32(0))
        lateral = dr.norm(direction.xy) * cosine - direction.x
        return (lateral < 2 * spread) & (dr.abs(direction.z) < height + spread)

    def polarisation(self, direction: mi.Vector3f) -> mi.Vector3f:
        """Return the polarisation vector. Circular is given as a 45 degree slant."""
        vertical, horizontal = self._polarisation_parts(direction)
        return vertical + horizontal

    def _polarisation_parts(self, direction: mi.Vector3f) -> tuple[mi.Vector3f, mi.Vector3f]:
        vertical, horizontal = spherical_axes(direction)
        sizes = dr.gather(mi.Vector2f, self.jones_parts, mi.UInt32(0))
        return vertical * sizes.x, horizontal * sizes.y


@struct
class Slabs:
    """The scene's materials as single-layer slabs at the radar's frequency, by material index."""

    dielectric: mi.Float
    """One `padded` row per material: complex permittivity, and thickness in wavelengths."""
    roughness: mi.Float
    """One `padded` row per material: the scattering coefficient at normal incidence, the
    cross-polarisation coefficient, and the wavenumber times the RMS height."""
    backscatter: mi.Float | None
    """The `padded` rows of `backscatter_table`, or None if no material has an RMS height."""
    shares: mi.Float
    """|r_TE|^2, |r_TM|^2, |t_TE|^2 and |t_TM|^2 for each material and step of incidence."""
    lobe: mi.UInt32
    """Per material: zero for a Lambertian pattern, otherwise 1 + its index in `lobes`."""
    lobes: tuple[tuple[int, int, float], ...]
    """The arguments of each of Sionna's `BackscatteringPattern`s in use."""

    @staticmethod
    @lru_cache(maxsize=KEPT_TABLES)
    def of(materials: tuple[Material, ...], waveform: Waveform) -> "Slabs":
        permittivity, conductivity, thickness = (
            table([getattr(m, key) for m in materials], mi.Float)
            for key in ("permittivity", "conductivity", "thickness")
        )
        omega = upload(2 * np.pi * waveform.centre_frequency, mi.Float)
        eta = rt.complex_relative_permittivity(permittivity, conductivity, omega)
        thickness /= upload(waveform.wavelength, mi.Float)
        material, step = np.divmod(np.arange(len(eta.real) * INCIDENCE_STEPS), INCIDENCE_STEPS)
        cosine = upload(((step + 0.5) / INCIDENCE_STEPS) ** 2, mi.Float)
        slab = take((eta, thickness), upload_indices(material))
        coefficients = rt.itu_coefficients_single_layer_slab(cosine, *slab, 1.0)
        shapes = [
            (m.alpha_r, m.alpha_i, m.forward_share if m.pattern == "backscattering" else 1.0)
            if m.pattern != "lambertian"
            else None
            for m in materials
        ]
        lobes = tuple(dict.fromkeys(shape for shape in shapes if shape))
        scattering = [m.scattering_at(waveform.wavelength) for m in materials]
        ks = np.array([m.rms_height for m in materials]) * 2 * np.pi / waveform.wavelength
        roughness = np.column_stack([scattering, [m.xpd for m in materials], ks])
        backscatter = backscatter_table(on_host(eta)[: len(ks)].astype(complex), ks)
        return Slabs(
            dielectric=table(padded(np.stack([eta.real, eta.imag, thickness], axis=1)), mi.Float),
            roughness=table(padded(roughness), mi.Float),
            backscatter=table(padded(backscatter), mi.Float) if ks.any() else None,
            shares=table(np.stack([dr.abs(c).numpy() ** 2 for c in coefficients], 1), mi.Float),
            lobe=table([lobes.index(shape) + 1 if shape else 0 for shape in shapes], mi.UInt32),
            lobes=lobes,
        )

    def transparent_materials(self) -> set[int]:
        """Return the indices of the materials that transmit at some angle of incidence."""
        transmitted = self.shares.numpy().reshape(-1, 4)[:, 2:].max(axis=1)
        return set((np.flatnonzero(transmitted > OPAQUE) // INCIDENCE_STEPS).tolist())

    def scattering(self, material: mi.UInt32) -> mi.Float:
        return dr.gather(mi.Vector4f, self.roughness, material).x

    def power_shares(
        self,
        material: mi.UInt32,
        polarisation: mi.Vector3f,
        direction: mi.Vector3f,
        normal: mi.Vector3f,
    ) -> tuple[mi.Float, mi.Float]:
        """Estimate the reflected and transmitted fractions of the power, to guide the rays."""
        step = mi.UInt32(dr.sqrt(dr.abs(dr.dot(direction, normal))) * INCIDENCE_STEPS)
        row = material * INCIDENCE_STEPS + dr.minimum(step, INCIDENCE_STEPS - 1)
        r_te, r_tm, t_te, t_tm = dr.gather(mi.Vector4f, self.shares, row)
        te_axis = dr.cross(direction, normal)  # Where it vanishes, TE and TM are alike.
        te = dr.square(dr.dot(polarisation, te_axis)) / (dr.squared_norm(te_axis) + 1e-10)
        transmitted = dr.lerp(t_tm, t_te, te)
        return dr.maximum(dr.lerp(r_tm, r_te, te), 1e-6), dr.select(
            transmitted > OPAQUE, transmitted, 0
        )

    def coefficients(self, material: mi.UInt32, cosine: mi.Float) -> tuple[mi.Complex2f, ...]:
        """Return r_TE, r_TM, t_TE and t_TM of a smooth single-layer slab (ITU-R P.2040)."""
        real, imag, thickness = dr.gather(mi.Vector4f, self.dielectric, material).xyz
        eta = mi.Complex2f(real, imag)
        return rt.itu_coefficients_single_layer_slab(dr.clip(cosine, 1e-6, 1), eta, thickness, 1.0)

    def specular_factor(self, material: mi.UInt32, cosine: mi.Float) -> mi.Float:
        """Return the factor by which roughness reduces the specular field.

        It is sqrt(1 - S^2) at every angle, unless the material has an RMS height.
        """
        scattering, _, ks = dr.gather(mi.Vector4f, self.roughness, material).xyz
        factor = dr.safe_sqrt(1 - dr.square(scattering))
        if self.backscatter is None:
            return factor
        return dr.select(ks > 0, coherent_factor(ks, cosine), factor)

    def specular(self, material: mi.UInt32, cosine: mi.Float) -> list[mi.Complex2f]:
        """Return the TE and TM specular reflection coefficients, roughness included."""
        factor = self.specular_factor(material, cosine)
        return [r * factor for r in self.coefficients(material, cosine)[:2]]

    def interact(
        self, material: mi.UInt32, field: Field, direction: mi.Vector3f, normal: mi.Vector3f
    ) -> "SlabResponse":
        """Reflect a wave at a slab. `normal` must point towards the incident wave."""
        cosine = -dr.dot(direction, normal)
        r_te, r_tm, _, _ = self.coefficients(material, cosine)
        te_axis = perpendicular(direction, normal)
        mirrored = direction + 2 * cosine * normal
        te, tm = field.component(te_axis), field.component(dr.cross(direction, te_axis))
        tm_axis = dr.cross(mirrored, te_axis)
        reflected = Field.along(te_axis, r_te * te) + Field.along(tm_axis, r_tm * tm)
        return SlabResponse(self, material, field, direction, normal, mirrored, reflected)


@dataclass
class SlabResponse:
    """A wave incident on a slab, and its specular and diffuse fields."""

    slabs: Slabs
    material: mi.UInt32
    incident: Field
    direction: mi.Vector3f
    normal: mi.Vector3f
    mirrored: mi.Vector3f
    """The direction of specular reflection."""
    reflected: Field
    """The reflected field if the slab were smooth."""

    @property
    def specular(self) -> Field:
        cosine = dr.dot(self.mirrored, self.normal)
        return self.reflected * self.slabs.specular_factor(self.material, cosine)

    def diffuse(self, outgoing: mi.Vector3f) -> Field:
        """Return the field per sqrt(steradian) along `outgoing`."""
        scattering, xpd, ks = dr.gather(mi.Vector4f, self.slabs.roughness, self.material).xyz
        effective = partial(self._effective_roughness, outgoing, scattering, xpd)
        if self.slabs.backscatter is None:
            return effective()
        return by_case(mi.UInt32(ks > 0), effective, partial(self._rough_surface, outgoing))

    def _effective_roughness(
        self, outgoing: mi.Vector3f, scattering: mi.Float, xpd: mi.Float
    ) -> Field:
        """Return S |Gamma| sqrt(pattern) E, which is Degli-Esposti's model."""
        frame = mi.Frame3f(self.normal)
        directions = frame.to_local(self.direction), frame.to_local(outgoing)
        pattern = rt.LambertianPattern()(*directions)
        lobe = dr.gather(mi.UInt32, self.slabs.lobe, self.material)
        for number, shape in enumerate(self.slabs.lobes, start=1):
            lobed = when(lobe == number, partial(rt.BackscatteringPattern(*shape), *directions))
            pattern = dr.select(lobe == number, lobed, pattern)
        share = pattern * self.reflected.power() / dr.maximum(self.incident.power(), 1e-30)
        gain = dr.select(directions[1].z > 0, scattering * dr.safe_sqrt(share), 0)
        return self._redirected(self.incident, outgoing, dr.sqrt(1 - xpd), dr.sqrt(xpd)) * gain

    def _rough_surface(self, outgoing: mi.Vector3f) -> Field:
        """Return the field of `rough_surface`'s model, whose V and H are the surface's own."""
        cosines = -dr.dot(self.direction, self.normal), dr.dot(outgoing, self.normal)
        first, second = (leg_factors(self.slabs.backscatter, self.material, c) for c in cosines)

        def scaled(field: Field, direction: mi.Vector3f, factors: mi.Vector3f) -> Field:
            te_axis = perpendicular(direction, self.normal)
            te = Field.along(te_axis, field.component(te_axis))
            return field * factors.x + te * (factors.y - factors.x)

        arriving = scaled(self.incident, self.direction, first)
        co_polar = scaled(self._redirected(arriving, outgoing, 1, 0), outgoing, second)
        cross_polar = self._redirected(self.incident, outgoing, 0, first.z * second.z)
        return (co_polar + cross_polar) * dr.rsqrt(4 * dr.pi * dr.maximum(cosines[0], 1e-9))

    def _redirected(
        self, field: Field, outgoing: mi.Vector3f, co_polar: mi.Float, cross_polar: mi.Float
    ) -> Field:
        """Send the incident `field` along `outgoing`, with these factors on its V and H parts.

        V and H are defined for the two directions as seen from the surface, so backscatter keeps
        its polarisation at any roll.
        """
        v, h = (field.component(axis) for axis in spherical_axes(-self.direction))
        kept, crossed = mi.Complex2f(co_polar, 0), mi.Complex2f(0, cross_polar)
        vertical, horizontal = spherical_axes(outgoing)
        sent = Field.along(vertical, kept * v + crossed * h)
        return sent + Field.along(horizontal, kept * h + crossed * v)

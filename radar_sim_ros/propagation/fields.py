"""Polarised fields, the antenna that launches them, and what a material does to them.

Fields go as exp(-j k r), as in Sionna RT, whose slab coefficients and patterns these are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radar_sim_ros.backend import dr, mi, rt
from radar_sim_ros.propagation.device.kernels import (
    padded,
    struct,
    table,
    take,
    upload,
    upload_indices,
)
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.sensor import Antennas, Waveform

PATTERN_STEPS = 512
"""Across the field of view, each way, in the table that the antenna pattern is read from."""
ON_RIM = 1e-6
"""Radians by which rounding may put a direction outside the field of view."""
OPAQUE = 1e-3
"""A slab that passes less than this share of the power passes none."""
INCIDENCE_STEPS = 32
"""In the table of power shares, evenly in the root of the cosine so as to favour grazing."""


@dataclass
class Field:
    """A complex vector."""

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
        """Unconjugated: by reciprocity, what an antenna that would radiate `other` picks up."""
        return self.component(other.real) + mi.Complex2f(0, 1) * self.component(other.imag)

    def power(self) -> mi.Float:
        return dr.squared_norm(self.real) + dr.squared_norm(self.imag)


def perpendicular(direction: mi.Vector3f, other: mi.Vector3f) -> mi.Vector3f:
    """The unit vector along direction x other; if they are parallel, any that is square to them."""
    cross = dr.cross(direction, other)
    size = dr.squared_norm(cross)
    return dr.select(size > 1e-10, cross * dr.rsqrt(size), mi.coordinate_system(direction)[0])


def spherical_axes(direction: mi.Vector3f) -> tuple[mi.Vector3f, mi.Vector3f]:
    """The vertical and horizontal polarisations, theta-hat and phi-hat."""
    horizontal = perpendicular(direction, mi.Vector3f(0, 0, -1))
    return dr.cross(horizontal, direction), horizontal


@struct
class Antenna:
    """The pattern and polarisation of every element, within the field of view."""

    half_view: mi.Float
    """Half its width in azimuth, then in elevation, in radians."""
    rim: mi.Float
    """The cosines of those two angles, then their sines."""
    pattern: mi.Float
    """Field gain on a grid over the field of view."""
    slant: mi.Float
    """The sizes of the field's vertical and horizontal parts."""
    circular: bool
    """Whether those are a quarter of a cycle apart."""

    @classmethod
    def of(cls, antennas: Antennas, fov_deg: tuple[float, float]) -> "Antenna":
        half_view = np.radians(fov_deg) / 2
        azimuth, elevation = np.linspace(-half_view, half_view, PATTERN_STEPS + 1).T
        gain = antennas.pattern.gain(azimuth[None, :], elevation[:, None])
        vertical, horizontal = antennas.jones
        slant = vertical, horizontal.real + horizontal.imag
        rim = np.cos(half_view), np.sin(half_view)
        view, rim, field, parts = (table(v, mi.Float) for v in (half_view, rim, gain**0.5, slant))
        return cls(view, rim, field, parts, circular=bool(horizontal.imag))

    def sees(self, direction: mi.Vector3f) -> mi.Bool:
        """Whether `direction` is in the field of view."""
        cosine, _, sine, height = dr.gather(mi.Vector4f, self.rim, mi.UInt32(0))
        aside = dr.abs(direction.y) * cosine - direction.x * sine
        return (aside <= ON_RIM) & (dr.abs(direction.z) <= height + ON_RIM)

    def radiate(self, direction: mi.Vector3f) -> tuple[Field, mi.Bool]:
        """The field at unit distance, and whether `direction` is in the field of view."""
        angles = mi.Vector2f(dr.atan2(direction.y, direction.x), dr.safe_asin(direction.z))
        place = angles / dr.gather(mi.Vector2f, self.half_view, mi.UInt32(0))
        in_view = self.sees(direction)
        place = dr.select(in_view, (place + 1) * (PATTERN_STEPS / 2), 0)
        cell = dr.clip(dr.floor(place), 0, PATTERN_STEPS - 1)
        index = mi.UInt32(cell.y) * (PATTERN_STEPS + 1) + mi.UInt32(cell.x)
        share = place - cell
        below, above = (
            dr.lerp(*(dr.gather(mi.Float, self.pattern, row + i) for i in (0, 1)), share.x)
            for row in (index, index + PATTERN_STEPS + 1)
        )
        gain = dr.lerp(below, above, share.y)
        if self.circular:
            return Field(*self._parts(direction)) * gain, in_view
        return Field(self.polarisation(direction) * gain, mi.Vector3f(0)), in_view

    def may_see(self, direction: mi.Vector3f, spread: mi.Float) -> mi.Bool:
        """False only if nothing within `spread` radians of `direction` is in the field of view."""
        cosine, _, _, height = dr.gather(mi.Vector4f, self.rim, mi.UInt32(0))
        aside = dr.norm(direction.xy) * cosine - direction.x
        return (aside < 2 * spread) & (dr.abs(direction.z) < height + spread)

    def polarisation(self, direction: mi.Vector3f) -> mi.Vector3f:
        """For a circular one, the slant that shares its power alike between TE and TM."""
        vertical, horizontal = self._parts(direction)
        return vertical + horizontal

    def _parts(self, direction: mi.Vector3f) -> tuple[mi.Vector3f, mi.Vector3f]:
        vertical, horizontal = spherical_axes(direction)
        sizes = dr.gather(mi.Vector2f, self.slant, mi.UInt32(0))
        return vertical * sizes.x, horizontal * sizes.y


@struct
class Slabs:
    """The scene's materials at the radar's frequency, looked up by number."""

    dielectric: mi.Float
    """A `padded` row each: complex permittivity, and thickness in wavelengths."""
    roughness: mi.Float
    """Two a row: the scattering and cross-polarisation coefficients."""
    shares: mi.Float
    """Four for each material and step of incidence: power reflected, TE and TM, then passed."""
    lobe: mi.UInt32
    """Zero for a Lambertian pattern, else one more than its place in `lobes`."""
    lobes: tuple[tuple[int, int, float], ...]
    """The arguments of each of Sionna's `BackscatteringPattern`s in use."""

    @classmethod
    def of(cls, materials: Sequence[Material], waveform: Waveform) -> "Slabs":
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
        return cls(
            dielectric=table(padded(np.stack([eta.real, eta.imag, thickness], axis=1)), mi.Float),
            roughness=table([(m.scattering, m.xpd) for m in materials], mi.Float),
            shares=table(np.stack([dr.abs(c).numpy() ** 2 for c in coefficients], 1), mi.Float),
            lobe=table([lobes.index(shape) + 1 if shape else 0 for shape in shapes], mi.UInt32),
            lobes=lobes,
        )

    def clear(self) -> set[int]:
        """The materials that let some wave through."""
        passed = self.shares.numpy().reshape(-1, 4)[:, 2:].max(axis=1)
        return set((np.flatnonzero(passed > OPAQUE) // INCIDENCE_STEPS).tolist())

    def scattering(self, material: mi.UInt32) -> mi.Float:
        return dr.gather(mi.Vector2f, self.roughness, material).x

    def power_shares(
        self, material: mi.UInt32, polarisation: mi.Vector3f, way: mi.Vector3f, normal: mi.Vector3f
    ) -> tuple[mi.Float, mi.Float]:
        """Roughly the power that is reflected and that is passed, to decide where rays go."""
        step = mi.UInt32(dr.sqrt(dr.abs(dr.dot(way, normal))) * INCIDENCE_STEPS)
        row = material * INCIDENCE_STEPS + dr.minimum(step, INCIDENCE_STEPS - 1)
        r_te, r_tm, t_te, t_tm = dr.gather(mi.Vector4f, self.shares, row)
        te = dr.square(dr.dot(polarisation, perpendicular(way, normal)))
        passed = dr.lerp(t_tm, t_te, te)
        return dr.maximum(dr.lerp(r_tm, r_te, te), 1e-6), dr.select(passed > OPAQUE, passed, 0)

    def coefficients(self, material: mi.UInt32, cosine: mi.Float) -> tuple[mi.Complex2f, ...]:
        """A smooth slab's reflection, TE and TM, then its transmission (ITU-R P.2040)."""
        real, imag, thickness = dr.gather(mi.Vector4f, self.dielectric, material).xyz
        eta = mi.Complex2f(real, imag)
        return rt.itu_coefficients_single_layer_slab(dr.clip(cosine, 1e-6, 1), eta, thickness, 1.0)

    def specular_factor(self, material: mi.UInt32) -> mi.Float:
        """sqrt(1 - S^2): what roughness leaves of the mirror reflection's field."""
        return dr.safe_sqrt(1 - dr.square(self.scattering(material)))

    def specular(self, material: mi.UInt32, cosine: mi.Float) -> list[mi.Complex2f]:
        """The mirror reflection, TE and TM."""
        return [r * self.specular_factor(material) for r in self.coefficients(material, cosine)[:2]]

    def interact(
        self, material: mi.UInt32, field: Field, direction: mi.Vector3f, normal: mi.Vector3f
    ) -> "SlabResponse":
        """Split a wave into TE and TM at a slab whose `normal` faces it."""
        cosine = -dr.dot(direction, normal)
        r_te, r_tm, t_te, t_tm = self.coefficients(material, cosine)
        te_axis = perpendicular(direction, normal)
        mirrored = direction + 2 * cosine * normal
        te, tm = field.component(te_axis), field.component(dr.cross(direction, te_axis))

        def leaving(way: mi.Vector3f, te: mi.Complex2f, tm: mi.Complex2f) -> Field:
            return Field.along(te_axis, te) + Field.along(dr.cross(way, te_axis), tm)

        reflected = leaving(mirrored, r_te * te, r_tm * tm)
        transmitted = leaving(direction, t_te * te, t_tm * tm)
        return SlabResponse(
            self, material, field, direction, normal, mirrored, reflected, transmitted
        )


@dataclass
class SlabResponse:
    """A wave at a slab, and the three waves that can leave."""

    slabs: Slabs
    material: mi.UInt32
    incident: Field
    direction: mi.Vector3f
    normal: mi.Vector3f
    mirrored: mi.Vector3f
    reflected: Field
    """As if the slab were smooth."""
    transmitted: Field

    @property
    def specular(self) -> Field:
        return self.reflected * self.slabs.specular_factor(self.material)

    def diffuse(self, way: mi.Vector3f) -> Field:
        """The field per root steradian scattered along `way`: S |Gamma| sqrt(pattern) E.

        This is Degli-Esposti's effective-roughness model. Polarisation is carried over between
        the two directions as seen from the surface, so that an echo keeps it at any roll.
        """
        scattering, xpd = dr.gather(mi.Vector2f, self.slabs.roughness, self.material)
        frame = mi.Frame3f(self.normal)
        directions = frame.to_local(self.direction), frame.to_local(way)
        pattern = rt.LambertianPattern()(*directions)
        lobe = dr.gather(mi.UInt32, self.slabs.lobe, self.material)
        for number, shape in enumerate(self.slabs.lobes, start=1):
            lobed = rt.BackscatteringPattern(*shape)(*directions)
            pattern = dr.select(lobe == number, lobed, pattern)
        share = pattern * self.reflected.power() / dr.maximum(self.incident.power(), 1e-30)
        gain = dr.select(directions[1].z > 0, scattering * dr.safe_sqrt(share), 0)

        v, h = (self.incident.component(axis) for axis in spherical_axes(-self.direction))
        kept, turned = mi.Complex2f(dr.sqrt(1 - xpd), 0), mi.Complex2f(0, dr.sqrt(xpd))
        vertical, horizontal = spherical_axes(way)
        field = Field.along(vertical, kept * v + turned * h)
        return (field + Field.along(horizontal, kept * h + turned * v)) * gain

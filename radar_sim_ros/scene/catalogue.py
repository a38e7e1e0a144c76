"""The built-in materials. docs/reference/materials.md says which figures have a source."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

import numpy as np
from scipy.constants import epsilon_0

from radar_sim_ros.base.settings import unknown
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.materials import Material

Dielectric = Callable[[float], tuple[float, float]]
"""Maps a frequency in Hz to the relative permittivity and the conductivity in S/m."""


def itu(name: str) -> Dielectric:
    """Return Sionna RT's model of an ITU-R P.2040 material, extended to all frequencies.

    Between two of its bands, the values follow a power law from one band edge to the other. Outside
    all bands, the permittivity and loss tangent are those of the nearest band edge.
    """

    def evaluate(frequency: float) -> tuple[float, float]:
        from radar_sim_ros.base.backend import rt

        models = rt.radio_materials.itu
        bands = np.array(list(models.ITU_MATERIALS_PROPERTIES[name])) * 1e9
        nearest = np.unique(np.clip(frequency, bands[:, 0], bands[:, 1]))
        values = np.array([models.itu_material(name, float(f)) for f in nearest], dtype=float)
        permittivity, loss = (
            math.exp(np.interp(math.log(frequency), np.log(nearest), np.log(column)))
            for column in (values[:, 0], values[:, 1] / nearest)
        )
        return permittivity, loss * frequency

    return evaluate


def lossy(permittivity: float, loss_tangent: float) -> Dielectric:
    """Return a dielectric with constant eps_r and tan(delta).

    Its conductivity is sigma = omega eps_0 eps_r tan(delta).
    """
    return lambda f: (permittivity, 2 * math.pi * f * epsilon_0 * permittivity * loss_tangent)


def moist(dry: float, water: float, relaxation: float = 8e-12) -> Dielectric:
    """Return a dielectric with water's Debye relaxation: eps = dry + water / (1 + j omega tau)."""

    def evaluate(frequency: float) -> tuple[float, float]:
        omega = 2 * math.pi * frequency
        permittivity = dry + water / (1 + 1j * omega * relaxation)
        return permittivity.real, -permittivity.imag * omega * epsilon_0

    return evaluate


def conductor(frequency: float) -> tuple[float, float]:
    return 1.0, 1e7


@dataclass(frozen=True)
class Lobes:
    """A backscattering pattern, with the keys of `Material`."""

    alpha_r: int
    alpha_i: int
    forward_share: float


@dataclass(frozen=True)
class BuiltInMaterial:
    """A material whose permittivity and conductivity depend on the radar's frequency."""

    dielectric: Dielectric
    thickness: float
    scattering: float
    xpd: float = 0.05
    lobes: Lobes | None = None
    """If None, the diffuse pattern is Lambertian."""
    rms_height: float = 0.0

    def at(self, frequency: float) -> Material:
        permittivity, conductivity = self.dielectric(frequency)
        lambertian = Material(
            permittivity=permittivity,
            conductivity=conductivity,
            thickness=self.thickness,
            scattering=self.scattering,
            xpd=self.xpd,
            rms_height=self.rms_height,
        )
        if self.lobes is None:
            return lambertian
        return lambertian.model_copy(update={"pattern": "backscattering", **asdict(self.lobes)})


def rough(dielectric: Dielectric, thickness: float, rms_height: float) -> BuiltInMaterial:
    """Return a material that scatters as a randomly rough surface, such as a road."""
    return BuiltInMaterial(dielectric, thickness, 0.0, xpd=0.0, rms_height=rms_height)


_TISSUE_RELAXATION = 6.9e-12
_SEAM_LOBES = Lobes(alpha_r=20, alpha_i=6, forward_share=0.0)
"""Only the lobe towards the source. The solver itself spreads the reflection of a body's panels."""

BUILT_IN: Mapping[str, BuiltInMaterial] = {
    "metal": BuiltInMaterial(conductor, 0.002, 0.0, xpd=0.0),
    "rough_metal": BuiltInMaterial(conductor, 0.002, 0.4),
    "car_paint": BuiltInMaterial(conductor, 0.001, 0.3, lobes=_SEAM_LOBES),
    # For the built-in vehicles, whose scattering centres already stand for seams and lamps.
    "smooth_car_paint": BuiltInMaterial(conductor, 0.001, 0.1, lobes=_SEAM_LOBES),
    # Grille, lamps and bumper are partly plastic, so about half the power is reflected.
    "car_trim": BuiltInMaterial(lossy(45.0, 0.3), 0.1, 0.2, lobes=_SEAM_LOBES),
    # An engine, motor or camera: many small metal parts, which reflect half the power diffusely.
    "metal_parts": BuiltInMaterial(lossy(30.0, 0.3), 0.1, 1.0),
    # Only the turning part of a wheel's echo, from its tread and spokes. A smooth wheel looks the
    # same as it turns, so the rest has no Doppler shift of its own, and is a scattering centre.
    "turning_wheel": BuiltInMaterial(lossy(1.35, 0.08), 0.5, 1.0),
    "glass": BuiltInMaterial(itu("glass"), 0.005, 0.1),
    "plastic": BuiltInMaterial(lossy(2.8, 0.01), 0.003, 0.3),
    "bumper_paint": BuiltInMaterial(lossy(4.0, 0.03), 0.0001, 0.0),
    "rubber": BuiltInMaterial(lossy(5.0, 0.1), 0.02, 0.7),
    "asphalt": rough(lossy(9.3, 0.07), 0.3, 0.35e-3),
    "wet_asphalt": rough(moist(6.0, 50.0), 0.3, 0.1e-3),
    "concrete": rough(itu("concrete"), 0.3, 0.25e-3),
    "brick": BuiltInMaterial(itu("brick"), 0.6, 0.4),
    "marble": BuiltInMaterial(itu("marble"), 0.6, 0.3),
    "wood": BuiltInMaterial(itu("wood"), 0.04, 0.3),
    # Corrugated board is mostly air.
    "cardboard": BuiltInMaterial(lossy(1.4, 0.03), 0.004, 0.5),
    "plasterboard": BuiltInMaterial(itu("plasterboard"), 0.025, 0.15),
    # A floor covering lies on a slab, so nothing comes back from below it.
    "tile": BuiltInMaterial(lossy(6.0, 0.02), 0.3, 0.1),
    "carpet": BuiltInMaterial(itu("carpet_tile"), 3.0, 0.5),
    "soil": rough(moist(3.2, 7.0), 1.0, 1e-3),
    "vegetation": BuiltInMaterial(moist(1.8, 4.0), 0.5, 0.95, xpd=0.25),
    "bark": BuiltInMaterial(moist(2.5, 6.0), 0.3, 0.8, xpd=0.1),
    "skin": BuiltInMaterial(moist(4.0, 33.0, _TISSUE_RELAXATION), 0.1, 0.5),
    # Cloth and the body under it, as one material. Folds make it almost wholly diffuse, so the
    # facets of a coarse mesh give no specular peaks.
    "clothing": BuiltInMaterial(moist(3.0, 14.0, _TISSUE_RELAXATION), 0.1, 0.92, xpd=0.1),
    # A stooped rider and thin tubes reflect most power away from the radar, so little is left.
    "cyclist_body": BuiltInMaterial(lossy(1.6, 0.15), 0.3, 1.0, xpd=0.1),
    # The rest of the names that a Sionna scene can use.
    "asphalt_concrete": rough(itu("asphalt_concrete"), 0.3, 0.35e-3),
    "carpet_tile": BuiltInMaterial(itu("carpet_tile"), 3.0, 0.5),
    "ceiling_board": BuiltInMaterial(itu("ceiling_board"), 0.015, 0.3),
    "chipboard": BuiltInMaterial(itu("chipboard"), 0.02, 0.2),
    "clear_acrylic": BuiltInMaterial(itu("clear_acrylic"), 0.005, 0.05),
    "floorboard": BuiltInMaterial(itu("floorboard"), 0.1, 0.2),
    "plywood": BuiltInMaterial(itu("plywood"), 0.02, 0.2),
    "vinyl_tile": BuiltInMaterial(itu("vinyl_tile"), 0.6, 0.1),
    "very_dry_ground": rough(itu("very_dry_ground"), 1.0, 1e-3),
    "medium_dry_ground": rough(moist(3.2, 7.0), 1.0, 1e-3),
    "wet_ground": rough(moist(3.8, 18.0), 1.0, 1e-3),
}

ALWAYS_OPAQUE = ("turning_wheel",)
"""Built-in materials that transmit nothing, however thin the mesh. A wheel's low permittivity is
fitted to its echo, while its metal rim and the steel in its tyre stop a wave."""

DEFAULT_MATERIAL = "rough_metal"
"""For a mesh with no material. It is opaque, and its diffuse echo is visible from every side."""


def check_material(name: str, custom: Mapping[str, Material]) -> None:
    if name not in custom and name not in BUILT_IN:
        raise UserError(unknown("material", name, {*custom, *BUILT_IN}))


def resolve_material(
    material: str | Material, custom: Mapping[str, Material], frequency: float
) -> Material:
    """Return a surface's material at `frequency` in Hz. `custom` overrides the built-in names."""
    if isinstance(material, Material):
        return material
    check_material(material, custom)
    return custom[material] if material in custom else BUILT_IN[material].at(frequency)

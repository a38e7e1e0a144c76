"""The built-in materials. docs/reference/materials.md says which figures have a source."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

import numpy as np
from scipy.constants import epsilon_0

from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.settings import unknown

Dielectric = Callable[[float], tuple[float, float]]
"""From a frequency in Hz to relative permittivity and conductivity in S/m."""


def itu(name: str) -> Dielectric:
    """Sionna RT's model of a material in ITU-R P.2040, carried beyond the bands it covers.

    Between two bands the values follow a power law from one band's edge to the other's.
    Outside them all, the permittivity and the loss tangent of the nearest edge hold.
    """

    def evaluate(frequency: float) -> tuple[float, float]:
        from radar_sim_ros.backend import rt

        models = rt.radio_materials.itu
        bands = np.array(list(models.ITU_MATERIALS_PROPERTIES[name])) * 1e9
        anchors = np.unique(np.clip(frequency, bands[:, 0], bands[:, 1]))
        values = np.array([models.itu_material(name, float(f)) for f in anchors], dtype=float)
        permittivity, loss = (
            math.exp(np.interp(math.log(frequency), np.log(anchors), np.log(column)))
            for column in (values[:, 0], values[:, 1] / anchors)
        )
        return permittivity, loss * frequency

    return evaluate


def lossy(permittivity: float, loss_tangent: float) -> Dielectric:
    """A dielectric that does not change with frequency: sigma = omega eps_0 eps_r tan(delta)."""
    return lambda f: (permittivity, 2 * math.pi * f * epsilon_0 * permittivity * loss_tangent)


def moist(dry: float, water: float, relaxation: float = 8e-12) -> Dielectric:
    """Debye's relaxation of the water in a material: eps = dry + water / (1 + j omega tau)."""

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
class BuiltIn:
    """A `Material` whose dielectric constants wait for the radar's frequency."""

    dielectric: Dielectric
    thickness: float
    scattering: float
    xpd: float = 0.05
    lobes: Lobes | None = None
    """The diffuse power is Lambertian without them."""

    def at(self, frequency: float) -> Material:
        permittivity, conductivity = self.dielectric(frequency)
        lambertian = Material(
            permittivity=permittivity,
            conductivity=conductivity,
            thickness=self.thickness,
            scattering=self.scattering,
            xpd=self.xpd,
        )
        if self.lobes is None:
            return lambertian
        return lambertian.model_copy(update={"pattern": "backscattering", **asdict(self.lobes)})


_TISSUE_RELAXATION = 6.9e-12
_DETAIL = Lobes(alpha_r=20, alpha_i=6, forward_share=0.8)
"""What a vehicle's mesh lacks. The curve of its panels spreads their flash into the forward lobe,
and the corners in its seams, lamps and trim send power back the way it came."""

BUILT_IN: Mapping[str, BuiltIn] = {
    "metal": BuiltIn(conductor, 0.002, 0.0, xpd=0.0),
    "rough_metal": BuiltIn(conductor, 0.002, 0.4),
    "car_paint": BuiltIn(conductor, 0.001, 0.7, lobes=_DETAIL),
    # A grille, lamps and a bumper: nearly all detail, and part plastic, so that half is reflected.
    "car_trim": BuiltIn(lossy(30.0, 0.3), 0.1, 0.9, lobes=_DETAIL),
    "glass": BuiltIn(itu("glass"), 0.005, 0.1),
    "plastic": BuiltIn(lossy(2.8, 0.01), 0.003, 0.3),
    "rubber": BuiltIn(lossy(5.0, 0.1), 0.02, 0.7),
    "asphalt": BuiltIn(lossy(9.3, 0.07), 0.3, 0.5),
    "wet_asphalt": BuiltIn(moist(6.0, 50.0), 0.3, 0.2),
    "concrete": BuiltIn(itu("concrete"), 0.3, 0.3),
    "brick": BuiltIn(itu("brick"), 0.6, 0.4),
    "marble": BuiltIn(itu("marble"), 0.6, 0.3),
    "wood": BuiltIn(itu("wood"), 0.04, 0.3),
    # Corrugated board is mostly air.
    "cardboard": BuiltIn(lossy(1.4, 0.03), 0.004, 0.5),
    "plasterboard": BuiltIn(itu("plasterboard"), 0.025, 0.15),
    # A floor covering lies on a slab, so nothing comes back from below it.
    "tile": BuiltIn(lossy(6.0, 0.02), 0.3, 0.1),
    "carpet": BuiltIn(itu("carpet_tile"), 3.0, 0.5),
    "soil": BuiltIn(moist(3.2, 7.0), 1.0, 0.7),
    "vegetation": BuiltIn(moist(1.8, 4.0), 0.5, 0.95, xpd=0.25),
    "bark": BuiltIn(moist(2.5, 6.0), 0.3, 0.8, xpd=0.1),
    "skin": BuiltIn(moist(4.0, 33.0, _TISSUE_RELAXATION), 0.1, 0.5),
    # Cloth and the body under it as one. Folds leave little that is mirror-like, so the facets of a
    # coarse mesh do not flash.
    "clothing": BuiltIn(moist(3.0, 14.0, _TISSUE_RELAXATION), 0.1, 0.92, xpd=0.1),
    # The rest of the names that a Sionna scene can use.
    "asphalt_concrete": BuiltIn(itu("asphalt_concrete"), 0.3, 0.5),
    "carpet_tile": BuiltIn(itu("carpet_tile"), 3.0, 0.5),
    "ceiling_board": BuiltIn(itu("ceiling_board"), 0.015, 0.3),
    "chipboard": BuiltIn(itu("chipboard"), 0.02, 0.2),
    "clear_acrylic": BuiltIn(itu("clear_acrylic"), 0.005, 0.05),
    "floorboard": BuiltIn(itu("floorboard"), 0.1, 0.2),
    "plywood": BuiltIn(itu("plywood"), 0.02, 0.2),
    "vinyl_tile": BuiltIn(itu("vinyl_tile"), 0.6, 0.1),
    "very_dry_ground": BuiltIn(itu("very_dry_ground"), 1.0, 0.7),
    "medium_dry_ground": BuiltIn(moist(3.2, 7.0), 1.0, 0.7),
    "wet_ground": BuiltIn(moist(3.8, 18.0), 1.0, 0.6),
}

DEFAULT_MATERIAL = "rough_metal"
"""For a mesh that is given none. It is opaque, and its diffuse share shows from every side."""


def check_material(name: str, custom: Mapping[str, Material]) -> None:
    if name not in custom and name not in BUILT_IN:
        raise UserError(unknown("material", name, {*custom, *BUILT_IN}))


def resolve_material(
    material: str | Material, custom: Mapping[str, Material], frequency: float
) -> Material:
    """A surface's material at `frequency` in Hz. A name in `custom` wins over a built-in one."""
    if isinstance(material, Material):
        return material
    check_material(material, custom)
    return custom[material] if material in custom else BUILT_IN[material].at(frequency)

"""Radio materials. All keys but `rms_height` mean what they mean in Sionna RT's `RadioMaterial`."""

import math
from typing import Literal

from pydantic import Field, model_validator

from radar_sim_ros.base.settings import Fraction, Settings


class Material(Settings):
    """A slab of lossy dielectric whose reflection is partly specular and partly diffuse."""

    permittivity: float = Field(1.0, ge=1, le=1e6)
    """Real part, relative to vacuum."""
    conductivity: float = Field(0.0, ge=0, le=1e9)
    """S/m."""
    thickness: float = Field(0.1, gt=0, le=1e3)
    """m."""
    scattering: Fraction = 0.0
    """The scattering coefficient S: the share S^2 of the reflected power is diffuse."""
    xpd: Fraction = 0.0
    """The share of the diffuse power that changes polarisation."""
    pattern: Literal["lambertian", "directive", "backscattering"] = "lambertian"
    alpha_r: int = Field(1, ge=1, le=100)
    """Larger values narrow the lobe about the specular direction."""
    alpha_i: int = Field(1, ge=1, le=100)
    """Larger values narrow the lobe that points back to the source."""
    forward_share: Fraction = 0.5
    """In a backscattering pattern, the weight of the lobe about the specular direction."""
    rms_height: float = Field(0.0, ge=0, le=1)
    """m. If above zero, the surface scatters by Oh's model, in place of the keys above."""

    @model_validator(mode="after")
    def _has_one_kind_of_roughness(self) -> "Material":
        if self.rms_height and (self.scattering or self.xpd or self.pattern != "lambertian"):
            raise ValueError(
                "rms_height sets the diffuse echo by itself; remove scattering, xpd and pattern"
            )
        return self

    def scattering_at(self, wavelength: float) -> float:
        """Return S, or for an `rms_height` the S that weakens a head-on reflection as much.

        That one stays below 1, since such a surface always reflects at grazing incidence.
        """
        lost = -math.expm1(-((4 * math.pi * self.rms_height / wavelength) ** 2))
        return self.scattering or min(math.sqrt(lost), 0.999)

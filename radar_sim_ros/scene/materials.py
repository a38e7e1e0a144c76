"""Radio materials. The keys mean what they mean in Sionna RT's `RadioMaterial`."""

from typing import Literal

from pydantic import Field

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

"""An element's complex gain over direction."""

from functools import cache, cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator, model_validator

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Settings

COVERED_DB = 30.0
"""A default field of view reaches out to where the one-way gain has fallen by this much."""
UNMEASURED_DBI = -200.0
"""The gain beyond the angles that were measured."""
SionnaModel = Literal["dipole", "hw_dipole", "tr38901"]

Width = Annotated[float, Field(ge=1, le=360)]
Gains = tuple[Annotated[float, Field(le=60)], ...]


def angles_of(directions: Floats) -> tuple[Floats, Floats]:
    """The azimuth and elevation of vectors (count, 3) in the radar's frame."""
    x, y, z = directions.T
    return np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))


class Cut(Settings):
    """A pattern along one plane through the boresight."""

    angle_deg: tuple[float, ...]
    gain_dbi: Gains
    phase_deg: tuple[float, ...] | None = None

    @model_validator(mode="after")
    def _check_shapes(self) -> "Cut":
        _check_axis("angle_deg", self.angle_deg)
        for name in ("gain_dbi", "phase_deg"):
            _check_shape(name, getattr(self, name), (len(self.angle_deg),))
        return self

    def at(self, angle: Floats | float) -> tuple[Floats, Floats]:
        """dBi and degrees of phase, for angles in radians."""
        degrees = np.degrees(angle).clip(-180, 180).round(9)
        phase = np.unwrap(self.phase_deg or np.zeros(len(self.angle_deg)), period=360)
        gain = np.interp(degrees, self.angle_deg, self.gain_dbi, UNMEASURED_DBI, UNMEASURED_DBI)
        return gain, np.interp(degrees, self.angle_deg, phase)


class Cuts(Settings):
    """The product of two cuts, over their mean value on the boresight."""

    azimuth: Cut
    elevation: Cut

    def at(self, azimuth: Floats, elevation: Floats) -> tuple[Floats, Floats]:
        centre = np.mean([self.azimuth.at(0.0), self.elevation.at(0.0)], axis=0)
        parts = zip(self.azimuth.at(azimuth), self.elevation.at(elevation), centre, strict=True)
        gain, phase = (across + up - common for across, up, common in parts)
        return gain, phase


class PatternTable(Settings):
    """A pattern with a row for each elevation and a column for each azimuth."""

    azimuth_deg: tuple[float, ...]
    elevation_deg: tuple[float, ...]
    gain_dbi: tuple[Gains, ...]
    phase_deg: tuple[tuple[float, ...], ...] | None = None

    @model_validator(mode="after")
    def _check_shapes(self) -> "PatternTable":
        _check_axis("azimuth_deg", self.azimuth_deg)
        _check_axis("elevation_deg", self.elevation_deg, limit=90)
        for name in ("gain_dbi", "phase_deg"):
            _check_shape(
                name, getattr(self, name), (len(self.elevation_deg), len(self.azimuth_deg))
            )
        return self

    def at(self, azimuth: Floats, elevation: Floats) -> tuple[Floats, Floats]:
        angles = np.stack(np.broadcast_arrays(elevation, azimuth), axis=-1)
        values = self._interpolator(np.degrees(angles).round(9)).reshape(*angles.shape[:-1], 3)
        gain, cosine, sine = np.moveaxis(values, -1, 0)
        return np.nan_to_num(gain, nan=UNMEASURED_DBI), np.nan_to_num(
            np.degrees(np.arctan2(sine, cosine))
        )

    @cached_property
    def _interpolator(self) -> Any:
        from scipy.interpolate import RegularGridInterpolator

        phase = np.radians(self.phase_deg or np.zeros_like(self.gain_dbi))
        values = np.stack([self.gain_dbi, np.cos(phase), np.sin(phase)], axis=-1)
        axes = self.elevation_deg, self.azimuth_deg
        return RegularGridInterpolator(axes, values, bounds_error=False)


class Pattern(Settings):
    """One of Sionna's models, two cuts, a table, or else a Gaussian main lobe.

    The main lobe is G = G0 - 12 ((az / az3)^2 + (el / el3)^2) dB, or flat without beam widths.
    """

    gain_dbi: float = Field(default=0.0, ge=-50, le=60)
    beamwidth_deg: tuple[Width, Width] | None = None
    """Full one-way 3 dB widths in azimuth and elevation."""
    model: SionnaModel | None = None
    cuts: Cuts | None = None
    table: PatternTable | None = None

    @field_validator("model", mode="before")
    @classmethod
    def _lower_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_one_form(self) -> "Pattern":
        lobe = self.gain_dbi or self.beamwidth_deg
        if sum(map(bool, (lobe, self.model, self.cuts, self.table))) > 1:
            raise ValueError("give one of: gain_dbi and beamwidth_deg, model, cuts, table")
        return self

    def gain(self, azimuth: Floats, elevation: Floats) -> Floats:
        """One-way power gain over isotropic, for angles in radians."""
        return 10 ** (self._at(azimuth, elevation)[0] / 10)

    def phase(self, azimuth: Floats, elevation: Floats) -> Floats:
        """Radians by which the field leads, with time as exp(+j w t)."""
        return np.radians(self._at(azimuth, elevation)[1])

    @property
    def has_phase(self) -> bool:
        parts = (self.cuts.azimuth, self.cuts.elevation) if self.cuts else (self.table,)
        return any(part and part.phase_deg for part in parts)

    @property
    def boresight_gain_dbi(self) -> float:
        return float(self._at(np.zeros(1), np.zeros(1))[0][0])

    @cached_property
    def coverage_deg(self) -> tuple[float, float]:
        """Full widths in azimuth and elevation that hold the beam, within the front half-space."""
        if not (self.model or self.cuts or self.table):
            az3, el3 = self.beamwidth_deg or (180.0, 180.0)
            reach = 2 * (COVERED_DB / 12) ** 0.5
            return min(180.0, reach * az3), min(180.0, reach * el3)
        degrees = np.linspace(-90, 90, 361)
        gain = self._at(np.radians(degrees), np.radians(degrees)[:, None])[0]
        up, across = np.nonzero(gain >= gain.max() - COVERED_DB)
        wide, tall = (min(180.0, 2 * abs(degrees[index]).max() + 1) for index in (across, up))
        return float(wide), float(tall)

    def _at(self, azimuth: Floats, elevation: Floats) -> tuple[Floats, Floats]:
        """dBi, and degrees of phase."""
        if sampled := self.cuts or self.table or (self.model and _sampled(self.model)):
            return sampled.at(azimuth, elevation)
        az3, el3 = np.radians(self.beamwidth_deg or (np.inf, np.inf))
        gain = self.gain_dbi - 12 * ((azimuth / az3) ** 2 + (elevation / el3) ** 2)
        return gain, np.zeros_like(gain)


@cache
def _sampled(model: SionnaModel) -> PatternTable:
    """Sample Sionna's pattern at every degree. Sionna is slow to import, so that is done here."""
    from radar_sim_ros.base.backend import dr, mi, rt

    azimuth, elevation = np.arange(-180.0, 181), np.arange(-90.0, 91)
    phi, theta = (mi.Float(np.radians(a).ravel()) for a in np.meshgrid(azimuth, 90 - elevation))
    field = dr.abs(getattr(rt.antenna_pattern, f"v_{model}_pattern")(theta, phi)).numpy()
    gain = 20 * np.log10(np.maximum(field, 1e-5)).reshape(len(elevation), -1)
    return PatternTable(
        azimuth_deg=tuple(azimuth), elevation_deg=tuple(elevation), gain_dbi=gain.tolist()
    )


def _check_axis(name: str, angles: tuple[float, ...], limit: float = 180) -> None:
    if len(angles) < 2 or (np.diff(angles) <= 0).any():
        raise ValueError(f"{name} needs two or more angles, rising and none repeated")
    if not -limit <= angles[0] <= 0 <= angles[-1] <= limit or not angles[0] * angles[-1]:
        raise ValueError(
            f"{name} runs from {angles[0]:g} to {angles[-1]:g}; it must lie on both sides of the "
            f"boresight, which is at 0, and within {limit:g} degrees of it"
        )


def _check_shape(name: str, values: tuple[Any, ...] | None, shape: tuple[int, ...]) -> None:
    if values is not None and np.array(values, dtype=object).shape != shape:
        raise ValueError(f"{name} needs {' rows of '.join(map(str, shape))} values, one an angle")

"""Element positions, and the pattern and polarisation that all elements share."""

from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Vector, folder_of, unknown
from radar_sim_ros.base.user_files import path_in
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor.pattern import Pattern, SionnaModel
from radar_sim_ros.sensor.pattern_files import read_pattern
from radar_sim_ros.sensor.sparse import SparseSettings

MAX_ELEMENTS = 1024
"""The most transmitters, and the most receivers."""
MAX_PHASED_ELEMENTS = 64
"""Elements in a transmitter's phased array."""
MAX_ELEMENT_OFFSET = 2.0
"""Metres from the radar's origin."""
LEAST_APERTURE = 0.05
"""Wavelengths. An array that spans less along an axis measures no angle along it."""
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")

Offset = Annotated[float, Field(ge=-MAX_ELEMENT_OFFSET, le=MAX_ELEMENT_OFFSET)]
Element = tuple[Offset, Offset, Offset, float]
Polarization = Literal["V", "H", "RHCP", "LHCP"]


class Antennas(SparseSettings):
    """Positions are in metres in the radar's frame: x along the boresight, y left, z up."""

    stored_if_set = ("tx_elements",)

    tx: tuple[Vector, ...] = Field(min_length=1, max_length=MAX_ELEMENTS)
    rx: tuple[Vector, ...] = Field(min_length=1, max_length=MAX_ELEMENTS)
    tx_elements: tuple[Element, ...] | None = Field(
        None, min_length=1, max_length=MAX_PHASED_ELEMENTS
    )
    """If each transmitter is a phased array: its elements' offsets, and their phases in degrees."""
    pattern: Pattern = Pattern()
    polarization: Polarization | Annotated[float, Field(ge=-180, le=180)] = "V"
    """A name, or a slant in degrees from the vertical towards the horizontal, as in Sionna RT."""

    @field_validator("pattern", mode="before")
    @classmethod
    def _named_pattern(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str):
            return value
        name = value.lower()
        if name in ("isotropic", "iso"):
            return {}
        if name in get_args(SionnaModel):
            return {"model": name}
        if not name.endswith(TABLE_SUFFIXES):
            choices = ["isotropic", *get_args(SionnaModel), "FILE.csv", "{gain_dbi, beamwidth_deg}"]
            raise ValueError(unknown("pattern", value, choices))
        try:
            return read_pattern(path_in(folder_of(info), value))
        except UserError as error:
            raise ValueError(str(error)) from None

    @field_validator("polarization", mode="before")
    @classmethod
    def _named_polarization(cls, value: Any) -> Any:
        if isinstance(value, int | float) and abs(value) <= 180:
            return value
        if str(value).upper() not in get_args(Polarization):
            names = ", ".join(get_args(Polarization))
            raise ValueError(f"should be {names} or a slant of up to 180 degrees, got {value!r}")
        return value.upper()

    @field_validator("tx", "rx")
    @classmethod
    def _in_metres(cls, positions: tuple[Vector, ...]) -> tuple[Vector, ...]:
        reach = np.abs(positions).max()
        if reach > MAX_ELEMENT_OFFSET:
            raise ValueError(
                f"an element is {reach:g} m from the radar's origin, and the limit is "
                f"{MAX_ELEMENT_OFFSET:g} m; positions are in metres"
            )
        return positions

    @property
    def virtual(self) -> Floats:
        """(virtual channels, 3): tx + rx position of each, `tx * n_rx + rx`."""
        return (np.array(self.tx)[:, None] + np.array(self.rx)[None]).reshape(-1, 3)

    @property
    def jones(self) -> tuple[float, complex]:
        """The radiated field's vertical and horizontal parts, with time as exp(+j w t)."""
        if isinstance(self.polarization, str):
            half = 0.5**0.5
            named = {
                "V": (1, 0),
                "H": (0, 1),
                "RHCP": (half, -1j * half),
                "LHCP": (half, 1j * half),
            }
            return named[self.polarization]
        slant = np.radians(self.polarization)
        return float(np.cos(slant)), float(np.sin(slant))

"""Which column of a file or field of a message holds what, and in which unit."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from radar_sim_ros.base.arrays import Floats, Records
from radar_sim_ros.base.settings import first_few, unknown
from radar_sim_ros.clouds.cloud import from_cartesian, from_polar
from radar_sim_ros.errors import UserError

LENGTH = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048}
ANGLE = {"rad": 1.0, "deg": math.pi / 180, "°": math.pi / 180, "degrees": math.pi / 180}
SPEED = {"m/s": 1.0, "mps": 1.0, "cm/s": 0.01, "mm/s": 0.001, "km/h": 1 / 3.6, "kph": 1 / 3.6}
LINEAR = {"power": 10.0, "amplitude": 20.0}
"""The units of a level that is not in dB, and the dB in a factor of ten."""
MAX_LEVEL_DB = 300
LEVEL = dict.fromkeys(["db", "dbm", "dbsm", *LINEAR], 1.0)


@dataclass(frozen=True)
class Quantity:
    names: str
    """The column names that need no option, without spaces and underscores."""
    units: Mapping[str, float]


POINT_QUANTITIES = {
    "x": Quantity("x", LENGTH),
    "y": Quantity("y", LENGTH),
    "z": Quantity("z", LENGTH),
    "range": Quantity("range distance", LENGTH),
    "azimuth": Quantity("azimuth azimuthangle", ANGLE),
    "elevation": Quantity("elevation elevationangle", ANGLE),
    "velocity": Quantity("velocity rangerate doppler dopplervelocity radialvelocity vr", SPEED),
    "level": Quantity("level intensity snr power amplitude magnitude", LEVEL),
    "frame": Quantity("frame frameid frameindex framenumber framenum frame#", {}),
}
ENTRY = re.compile(r"(\w+)\s*=\s*(-?)\s*([^:]+?)\s*(?::\s*(\S+))?")
WITH_UNIT = re.compile(r"(.+?)\s*[(\[](.+)[)\]]")


@dataclass(frozen=True, eq=False)
class Columns:
    """The columns of a table, or the fields of a message."""

    source: str
    names: Sequence[str]
    """In lower case; empty for a column that has none."""
    values: Callable[[int], Floats]

    @classmethod
    def of(cls, source: str, records: Records) -> "Columns":
        fields = [n for n in records.dtype.names or () if records.dtype[n].kind in "iuf"]
        return cls(source, [n.lower() for n in fields], lambda i: records[fields[i]].astype(float))


@dataclass(frozen=True)
class Choice:
    """A column, by name or by number from 1, and how to convert it."""

    column: str
    unit: str = ""
    negated: bool = False

    def __str__(self) -> str:
        return "-" * self.negated + self.column + (f":{self.unit}" if self.unit else "")


def parse_columns(text: str | None) -> dict[str, Choice]:
    """Read `--columns`, such as `range=r:cm,velocity=-doppler,level=5:0.1`."""
    choices = {}
    for entry in filter(str.strip, (text or "").lower().split(",")):
        if not (match := ENTRY.fullmatch(entry.strip())):
            raise UserError(
                f"--columns: write '{entry}' as QUANTITY=COLUMN or QUANTITY=COLUMN:UNIT"
            )
        quantity, sign, column, unit = match.groups("")
        if quantity not in POINT_QUANTITIES:
            raise UserError(f"--columns: {unknown('quantity', quantity, POINT_QUANTITIES)}")
        if quantity in choices:
            raise UserError(f"--columns: gives {quantity} twice")
        choices[quantity] = Choice(column, unit, bool(sign))
        _factor(quantity, POINT_QUANTITIES[quantity], unit, "--columns")
    return choices


class Selection:
    """Finds quantities among `columns`: as `choices` say, or else by their usual names."""

    def __init__(
        self, columns: Columns, quantities: Mapping[str, Quantity], choices: Mapping[str, Choice]
    ) -> None:
        self._columns, self._quantities, self._choices = columns, quantities, choices
        self.used: dict[str, Choice] = {}

    def __contains__(self, quantity: str) -> bool:
        return quantity in self._choices or bool(self._usual(quantity))

    def index(self, quantity: str) -> int:
        """The index of the one column that holds `quantity`."""
        source, names = self._columns.source, self._columns.names
        if choice := self._choices.get(quantity):
            whole = [n for n, name in enumerate(names) if choice.column in (name, str(n + 1))]
            found = whole or [
                n for n, name in enumerate(names) if self._split(quantity, name)[0] == choice.column
            ]
        else:
            found = self._usual(quantity)
        if len(found) > 1:
            both = " and ".join(f"'{names[n]}'" for n in found)
            cure = f"choose one with --columns {quantity}={found[0] + 1}"
            raise UserError(
                f"{source}: {both} could each be the {quantity}; "
                + (cure if self._quantities is POINT_QUANTITIES else "rename one")
            )
        if not found:
            wanted = choice.column if choice else quantity
            raise UserError(f"{source}: has no column '{wanted}'; {self.listing}")
        return found[0]

    @property
    def listing(self) -> str:
        names = self._columns.names
        return f"it has {first_few(names, 30)}" if any(names) else f"it has {len(names)} unnamed"

    def values(self, quantity: str) -> Floats:
        """A quantity in SI units, or in dB."""
        index, source = self.index(quantity), self._columns.source
        name = self._columns.names[index] or str(index + 1)
        stem, unit = self._split(quantity, name)
        choice = self._choices.get(quantity, Choice(stem))
        choice = self.used[quantity] = replace(choice, unit=choice.unit or unit)
        factor = _factor(quantity, self._quantities[quantity], choice.unit, source)
        values = self._columns.values(index) * (-factor if choice.negated else factor)
        if choice.unit in LINEAR:
            if (values <= 0).any():
                raise UserError(f"{source}: '{name}' is not always positive, so it is not linear")
            return LINEAR[choice.unit] * np.log10(values)
        if quantity == "level" and (abs(values[np.isfinite(values)]) > MAX_LEVEL_DB).any():
            raise UserError(
                f"{source}: '{name}' is too large to be in dB; give its unit, as in --columns "
                f"level={stem}:power or level={stem}:0.1"
            )
        limit = np.pi / 2 if quantity == "elevation" else 2 * np.pi
        if self._quantities[quantity].units is ANGLE and (abs(values) > 1.001 * limit).any():
            raise UserError(
                f"{source}: '{name}' reaches {np.nanmax(abs(values)):.4g} radians; if it is in "
                f"degrees, name it {quantity}_deg"
                + f" or give --columns {quantity}={stem}:deg"
                * (quantity in POINT_QUANTITIES)
            )
        return values

    def _usual(self, quantity: str) -> list[int]:
        usual = self._quantities[quantity].names.split()
        taken = {choice.column for choice in self._choices.values()}
        return [
            n
            for n, name in enumerate(self._columns.names)
            if re.sub(r"[\s_]", "", stem := self._split(quantity, name)[0]) in usual
            and not taken & {name, stem, str(n + 1)}
        ]

    def _split(self, quantity: str, name: str) -> tuple[str, str]:
        """Separate a name from its unit, as in `x (cm)`, `x [cm]` and `x_cm`."""
        if match := WITH_UNIT.fullmatch(unicodedata.normalize("NFKC", name)):
            return match[1], match[2].strip()
        for unit in self._quantities[quantity].units:
            if match := re.fullmatch(rf"(.+)[_ ]{unit.replace('/', '[/_]')}", name):
                return match[1], unit
        return name, ""


def _factor(name: str, quantity: Quantity, unit: str, source: str) -> float:
    if not unit or unit in quantity.units:
        return quantity.units.get(unit, 1.0)
    if re.fullmatch(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", unit) and 0 < float(unit) < math.inf:
        return float(unit)
    raise UserError(f"{source}: {name}: {unknown('unit', unit, [*quantity.units, 'a factor'])}")


def points_in(
    columns: Columns, choices: Mapping[str, Choice]
) -> tuple[Records, Floats | None, str]:
    """Return the points, each one's frame if a column gives it, and the columns that were used.

    A row whose position is NaN is no point, as in ROS and PCL.
    """
    if "rcs" in columns.names and "level" not in Selection(columns, POINT_QUANTITIES, choices):
        choices = {**choices, "level": Choice("rcs")}
    found = Selection(columns, POINT_QUANTITIES, choices)
    has_polar, has_cartesian = (
        "range" in found and "azimuth" in found,
        "x" in found and "y" in found,
    )
    polar = has_polar and (not has_cartesian or bool({"range", "azimuth"} & choices.keys()))
    if not (polar or has_cartesian):
        raise UserError(
            f"{columns.source}: needs the columns x and y, or range and azimuth, and "
            f"{found.listing}; name them as in --columns x=1,y=2,z=3,velocity=4,level=5"
        )
    first, second, third = ("range", "azimuth", "elevation") if polar else "xyz"
    place = [found.values(first), found.values(second)]
    place.append(found.values(third) if third in found else np.zeros(len(place[0])))
    absent = np.full(len(place[0]), np.nan)
    rest = [found.values(name) if name in found else absent for name in ("velocity", "level")]
    frames = found.values("frame") if "frame" in found else None
    valid = np.isfinite(place).all(axis=0)
    points = (from_polar if polar else from_cartesian)(*(v[valid] for v in (*place, *rest)))
    if np.isinf(structured_to_unstructured(points)).any():
        raise UserError(f"{columns.source}: a point's velocity or level is infinite")
    layout = ",".join(f"{quantity}={choice}" for quantity, choice in found.used.items())
    layout += "".join(f", no {name}" for name in ("velocity", "level") if name not in found.used)
    return points, None if frames is None else frames[valid], layout

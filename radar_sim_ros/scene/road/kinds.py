"""The scenario keys of a roadside, and their values for each kind of roadside."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from radar_sim_ros.base.settings import Fraction, Settings, unknown

Count = Annotated[float, Field(ge=0, le=200)]
"""The mean number on 100 m of one side."""
Width = Annotated[float, Field(ge=0, le=20)]

KINDS = ("urban", "suburban", "rural", "industrial", "motorway", "bare")
BY_KIND: dict[str, tuple[Any, ...]] = {
    "kerb": (True, True, False, True, False, False),
    "verge": (0, 1.2, 3, 2, 4, 0),
    "pavement": (3.2, 1.8, 0, 1.5, 0, 0),
    "setback": (1.5, 7, 14, 14, 25, 7),
    "storeys": (4, 2, 2, 2, 2, 2),
    "parked_cars": (0.5, 0.35, 0, 0.2, 0, 0),
    "bays": (0.15, 0.08, 0, 0.15, 0, 0),
    "buildings": (0.85, 0.75, 0.12, 0, 0, 0),
    "sheds": (0, 0.03, 0.05, 0.7, 0.05, 0),
    "forecourts": (0.08, 0.07, 0.02, 0.25, 0, 0),
    "hedges": (0.08, 0.35, 0.3, 0.12, 0.1, 0),
    "fences": (0.12, 0.3, 0.25, 0.65, 0.4, 0),
    "walls": (0.08, 0.2, 0.04, 0.08, 0.15, 0),
    "guard_rails": (0, 0, 0.2, 0.05, 0.9, 0),
    "trees": (9, 20, 28, 8, 26, 0),
    "street_trees": (0.25, 0.25, 0.25, 0.25, 0, 0.25),
    "bushes": (8, 30, 45, 18, 45, 0),
    "lamp_posts": (3.5, 2.5, 0.3, 2.5, 0.5, 0),
    "signs": (4, 2, 1, 2.5, 0.8, 0),
    "bollards": (8, 1.5, 2, 3, 2, 0),
    "bins": (4, 5, 0.3, 2, 0, 0),
    "cabinets": (2, 1.2, 0.3, 2, 0.4, 0),
    "bicycles": (4, 1, 0, 0.4, 0, 0),
    "drains": (6, 5, 0.5, 4, 2, 0),
    "containers": (0.5, 1, 0.7, 8, 0, 0),
    "gantries": (0.08, 0, 0, 0.08, 0.25, 0),
}


class Roadside(Settings):
    """One side of a road. `kind` gives the value of each key that is left out."""

    kind: str
    density: float = Field(default=1.0, ge=0, le=5)
    """A factor on every count and share."""
    depth: float = Field(default=40.0, ge=5, le=100)
    """Metres behind the pavement that are filled."""
    occupancy: Fraction = 0.7
    """The share of parking places that are taken."""
    fittings_db: float = Field(default=0.0, ge=-100, le=30)
    """Added to the RCS of the scattering centres on posts, frames and corners."""
    kerb: bool
    verge: Width
    pavement: Width
    setback: float = Field(ge=0, le=100)
    """The mean distance from the pavement to the buildings."""
    storeys: int = Field(ge=1, le=12)
    parked_cars: Fraction
    bays: Fraction
    buildings: Fraction
    sheds: Fraction
    forecourts: Fraction
    hedges: Fraction
    fences: Fraction
    walls: Fraction
    guard_rails: Fraction
    trees: Count
    street_trees: Fraction
    """The share of the trees that stand at the kerb, if the verge and pavement have room."""
    bushes: Count
    lamp_posts: Count
    signs: Count
    bollards: Count
    bins: Count
    cabinets: Count
    bicycles: Count
    drains: Count
    containers: Count
    gantries: Count

    @model_validator(mode="before")
    @classmethod
    def _fill_in_from_kind(cls, given: Any) -> Any:
        values = {"kind": given} if isinstance(given, str) else given
        if not isinstance(values, dict):
            return values
        if (kind := values.get("kind", "bare")) not in KINDS:
            raise ValueError(unknown("kind", kind, KINDS))
        column = KINDS.index(kind)
        return {key: row[column] for key, row in BY_KIND.items()} | {"kind": kind} | values

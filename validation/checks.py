"""What a validation case gives, for the tests to assert and the page to draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike


class MissingData(Exception):
    """A case needs a file that is not shipped."""


class Reference(Enum):
    """What a check compares the simulator with."""

    THEORY = "theory"
    STOCK = "Sionna RT"
    ITUR = "itur"
    TMM = "tmm"
    FITTED = "fitted"
    """A published figure to which the model was calibrated."""
    ITSELF = "itself"
    """Another run of the simulator. That shows consistency, and not correctness."""


@dataclass(frozen=True)
class Curve:
    label: str
    x: ArrayLike
    simulated: ArrayLike
    reference: ArrayLike


@dataclass(frozen=True)
class Check:
    """Simulated values that must all lie within `bar` of their references."""

    title: str
    x_label: str
    quantity: str
    unit: str
    bar: float
    curves: Sequence[Curve]
    reference: Reference = Reference.THEORY

    @property
    def errors(self) -> np.ndarray:
        return np.concatenate([np.subtract(c.simulated, c.reference).ravel() for c in self.curves])

    @property
    def worst(self) -> float:
        return float(np.abs(self.errors).max())


Case = Callable[[], list[Check]]

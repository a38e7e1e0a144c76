"""The distributions that may replace a scenario's values."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator
from scipy.special import ndtr, ndtri

from radar_sim_ros.base.seeds import stream
from radar_sim_ros.base.settings import Positive, Settings, validate
from radar_sim_ros.errors import UserError

Integer = Annotated[int, Field(ge=-(2**62), le=2**62)]
KINDS = ("uniform", "log_uniform", "integer", "normal")
CHOICE_KEYS = ("choice", "weights")
NAMED_BY_USERS = ("materials", "parts", "classes")
"""In these mappings a key such as `normal` may be a name."""


class Numbers(Settings):
    uniform: tuple[float, float] | None = None
    log_uniform: tuple[Positive, Positive] | None = None
    integer: tuple[Integer, Integer] | None = None
    """Both ends included."""
    normal: tuple[float, Positive] | None = None
    """The mean and the standard deviation."""
    within: tuple[float, float] | None = None
    """The interval to which a normal distribution is truncated."""

    @model_validator(mode="after")
    def _is_one_distribution(self) -> "Numbers":
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise ValueError(f"give one of {', '.join(KINDS)}, with its two numbers")
        if self.within and not self.normal:
            raise ValueError("within goes with normal")
        for key in ("uniform", "log_uniform", "integer", "within"):
            if (ends := getattr(self, key)) and ends[0] > ends[1]:
                raise ValueError(f"{key}: give the lower end first, as [{ends[1]:g}, {ends[0]:g}]")
        if self.normal and self.within and np.ptp(self._shares()) < 1e-9:
            raise ValueError("within: holds next to none of the normal distribution")
        return self

    def _shares(self) -> np.ndarray:
        assert self.normal
        ends = np.array(self.within or (-math.inf, math.inf))
        return np.asarray(ndtr((ends - self.normal[0]) / self.normal[1]))

    def draw(self, rng: np.random.Generator) -> float:
        if self.integer:
            return int(rng.integers(*self.integer, endpoint=True))
        if self.normal:
            value = self.normal[0] + self.normal[1] * ndtri(rng.uniform(*self._shares()))
        elif self.log_uniform:
            value = math.exp(rng.uniform(*np.log(self.log_uniform)))
        else:
            assert self.uniform
            value = np.interp(rng.random(), (0, 1), self.uniform)
        # Round, for readability and because the last bits differ between machines.
        low, high = self.uniform or self.log_uniform or self.within or (-math.inf, math.inf)
        return min(max(float(f"{value:.10g}"), low), high)


class Choice(Settings):
    choice: list[Any] = Field(min_length=1)
    weights: list[Annotated[float, Field(ge=0, le=1e100)]] | None = None

    @model_validator(mode="after")
    def _weighs_each(self) -> "Choice":
        if self.weights is not None and len(self.weights) != len(self.choice):
            raise ValueError(f"has {len(self.choice)} choices and {len(self.weights)} weights")
        if self.weights is not None and not any(self.weights):
            raise ValueError("weights: are all zero")
        return self

    def draw(self, rng: np.random.Generator) -> int:
        weights = np.array(self.weights or [1.0] * len(self.choice))
        return int(rng.choice(len(weights), p=weights / weights.sum()))


def resolve(value: Any, seed: str, key: str = "") -> Any:
    """Replace each distribution by a sample, which depends only on `seed` and its own key."""
    if isinstance(value, list):
        return [resolve(item, seed, f"{key}[{n}]") for n, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    if _holds(value, key, KINDS):
        return validate(Numbers, value, key, Path()).draw(stream(seed, key))
    if not _holds(value, key, ("choice",)):
        return {name: resolve(v, seed, f"{key}.{name}".lstrip(".")) for name, v in value.items()}
    choice = validate(Choice, {k: value[k] for k in CHOICE_KEYS if k in value}, key, Path())
    number = choice.draw(stream(seed, key))
    chosen = resolve(choice.choice[number], seed, f"{key}.choice[{number}]")
    rest = {name: item for name, item in value.items() if name not in CHOICE_KEYS}
    if rest and not isinstance(chosen, dict):
        raise UserError(f"{key}.choice: beside '{next(iter(rest))}', each must be a mapping")
    return resolve(rest, seed, key) | chosen if rest else chosen


def varied(value: Any, key: str = "") -> Iterator[str]:
    """The keys at which `value` holds a distribution."""
    if isinstance(value, list):
        for number, item in enumerate(value):
            yield from varied(item, f"{key}[{number}]")
    elif isinstance(value, dict) and _holds(value, key, (*KINDS, "choice")):
        yield key
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from varied(item, f"{key}.{name}".lstrip("."))


def _holds(mapping: dict[str, Any], key: str, kinds: tuple[str, ...]) -> bool:
    named = key.endswith(NAMED_BY_USERS)
    return any(kind in mapping and (isinstance(mapping[kind], list) or not named) for kind in kinds)

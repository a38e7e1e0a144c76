"""Score a range-Doppler map against a measured one, with trivial maps as controls.

As in AuRaSim (Wang et al., arXiv 2610.37403), each map is divided by its own peak, clipped to 60 dB
and scaled from 0 to 1. Most cells are noise, so a score means little without the controls.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv

from radar_sim_ros.base.arrays import Bools, Floats
from radar_sim_ros.processing.maps import decibels

SPAN_DB = 60.0
TARGET_DB = 6.0
"""A target's cells are this far over the median of their range bin."""
STATIC_BINS = 3
"""Doppler bins each side of zero that do not count as moving."""


@dataclass(frozen=True)
class Score:
    rmse: float
    moving_rmse: float
    """Over the measured map's moving-target cells; NaN if it has none."""

    @property
    def psnr_db(self) -> float:
        return _psnr_db(self.rmse)

    @property
    def moving_psnr_db(self) -> float:
        return _psnr_db(self.moving_rmse)


class Reference:
    """A measured map (range, range rate) in dB, whose cells are means over `channels` channels."""

    def __init__(self, power_db: Floats, channels: int) -> None:
        self._power_db, self._channels = power_db, channels
        self._medians = np.median(power_db, axis=1, keepdims=True)
        self.image = normalised(power_db)
        self._targets = power_db > self._medians + TARGET_DB
        columns = np.arange(power_db.shape[1])
        self.moving: Bools = self._targets & (abs(columns - len(columns) // 2) > STATIC_BINS)

    def score(self, power_db: Floats) -> Score:
        return self._score(normalised(power_db))

    def controls(self) -> dict[str, Score]:
        """The scores of maps that are made from the measured one, and simulate nothing."""
        power_db, channels = self._power_db, self._channels
        speckle = np.random.default_rng(0).gamma(channels, size=power_db.shape)
        noise = self._medians + decibels(speckle / gammaincinv(channels, 0.5))
        bright = np.where(power_db == power_db.max(), power_db, noise)
        return {
            "the true targets and no noise": self._score(self.image * self._targets),
            "a constant image": self._score(np.full_like(self.image, self.image.mean())),
            "noise and one bright cell": self.score(bright),
            "the true targets and fresh noise": self.score(
                np.where(self._targets, power_db, noise)
            ),
        }

    def _score(self, image: Floats) -> Score:
        squares = (image - self.image).astype(float) ** 2
        moving = squares[self.moving].mean() if self.moving.any() else np.nan
        return Score(float(squares.mean() ** 0.5), float(moving**0.5))


def _psnr_db(rmse: float) -> float:
    return float(-20 * np.log10(rmse)) if rmse else np.inf


def normalised(power_db: Floats) -> Floats:
    return np.asarray(np.maximum(1 + (power_db - power_db.max()) / SPAN_DB, 0))

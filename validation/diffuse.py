"""Diffuse power in Sionna's street canyon, beside the stock `PathSolver`."""

import numpy as np

from benchmarks.stock import Stock
from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.propagation.paths import Paths
from validation.checks import Check, Curve, Reference
from validation.ranges import RADAR, db, ending_diffusely, simulator

BINS = np.arange(20, 127)
"""From the first that the road reaches in a 40 degree view."""


def _profile(paths: Paths) -> Floats:
    paths = ending_diffusely(paths)
    bins = (paths.range / RADAR.waveform.range_resolution).astype(int)
    return np.bincount(bins, paths.power)[BINS]


def street_canyon() -> list[Check]:
    canyon = {"mesh": "sionna:simple_street_canyon", "material": "rough"}
    radar = {"position": [-20, 1, 1.5]}
    stock = Stock(simulator(canyon, radar=radar), deterministic=True)
    stock.update(0)
    # Only one stock ray in fifty is in view and scatters, so a smooth profile takes millions.
    runs = [_profile(stock.trace(samples_per_src=2_000_000, seed=seed)) for seed in range(10)]
    curves = [
        Curve(
            f"{rays:,} rays",
            BINS,
            db(_profile(simulator(canyon, radar=radar, rays=rays).paths(0))),
            db(np.mean(runs, axis=0)),
        )
        for rays in (100_000, 400_000, 1_600_000)
    ]
    return [Check("Diffuse power", "range bin", "path gain", "dB", 1, curves, Reference.STOCK)]

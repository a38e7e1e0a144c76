"""How the transmitters share a frame: a weight for each in each chirp of a repeating round."""

from typing import Literal

import numpy as np

from radar_sim_ros.base.arrays import Complexes

Scheme = Literal["tdm", "bpm", "ddm"]


def round_length(scheme: Scheme, transmitters: int, bands: int | None) -> int:
    """Chirps after which the code repeats. By default DDM leaves bands empty as TI's demos do."""
    if scheme != "ddm":
        return transmitters
    return bands or transmitters + (1 if transmitters < 4 else 2)


def code(scheme: Scheme, transmitters: int, length: int) -> Complexes:
    """(length, transmitters), with orthogonal columns."""
    if scheme == "tdm":
        return np.eye(length, dtype=np.complex64)
    chirp, tx = np.ogrid[:length, :transmitters]
    if scheme == "ddm":
        return np.exp(2j * np.pi * chirp * tx / length).astype(np.complex64)
    # Sylvester's Hadamard matrix: ++ and +- for two transmitters.
    shared_bits = np.vectorize(int.bit_count)((chirp & tx).astype(object))
    return ((-1.0) ** shared_bits).astype(np.complex64)

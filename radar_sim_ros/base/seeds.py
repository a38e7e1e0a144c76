"""Random numbers that depend on a key alone, whatever order frames are made in."""

import hashlib

import numpy as np


def digest(*key: object) -> bytes:
    return hashlib.sha256("/".join(map(str, key)).encode()).digest()


def stream(*key: object) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(int.from_bytes(digest(*key), "little")))

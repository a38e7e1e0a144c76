"""Exclude long-lived objects from Python's garbage collection."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def frozen_gc() -> Iterator[None]:
    """Freeze the existing objects, so that collections caused by pose messages skip them."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()

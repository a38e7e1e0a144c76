"""Keeping Python's garbage collector off what is there to stay."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def frozen_gc() -> Iterator[None]:
    """Poses come by the thousand, and would have every loaded module searched each few frames."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()

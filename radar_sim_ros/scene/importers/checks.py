"""Limits and checks for every mesh file. Errors give the cause; the caller names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from radar_sim_ros.base.user_files import size_fault
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.model import Model

MAX_MESH_BYTES = 2 * 2**30
MAX_TRIANGLES = 20_000_000
"""In one file, or one model of a world."""
MAX_NODES = 200_000
"""The limit on one file's nodes, and on its parts, counting every instance."""
MAX_NODE_DEPTH = 256


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    try:
        if fault := size_fault(path, MAX_MESH_BYTES):
            raise UserError(fault)
        yield
    except UserError:
        raise
    except Exception as error:  # The parsers fail on a damaged file with any type of error.
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UserError(f"cannot be read as {path.suffix.lower()}: {cause}") from None


def check_count(triangles: int) -> None:
    if triangles > MAX_TRIANGLES:
        raise UserError(
            f"has {triangles:,} triangles and the limit is {MAX_TRIANGLES:,}; decimate it"
        )


def check_tree(count: int, depth: int = 0) -> None:
    """Check a tree's size. Call this as it grows: nested instances can expand to billions."""
    if count > MAX_NODES:
        raise UserError(f"is over the limit of {MAX_NODES:,} nodes or parts; join some")
    if depth > MAX_NODE_DEPTH:
        raise UserError(f"has nodes nested deeper than the limit of {MAX_NODE_DEPTH}")


def checked(model: Model) -> Model:
    if model.triangle_count == 0:
        raise UserError("holds no triangles: it is empty, cut short, or only points and lines")
    check_count(model.triangle_count)
    for surface in (surface for link in model.links for surface in link.surfaces):
        if not np.isfinite(surface.vertices).all():
            raise UserError(f"part '{surface.name}' has a vertex that is NaN or infinite")
        if surface.triangles.min() < 0 or surface.triangles.max() >= len(surface.vertices):
            raise UserError(f"part '{surface.name}' has a face that names a missing vertex")
    return model

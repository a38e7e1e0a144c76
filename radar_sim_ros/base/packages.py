"""Code that runs where only NumPy is installed, and imports anything more when it is used."""

from collections.abc import Iterator
from contextlib import contextmanager

from radar_sim_ros.errors import UserError


class MissingPackage(UserError):
    """A dependency is not installed, as after `pip install --no-deps`."""


@contextmanager
def needed_for(purpose: str) -> Iterator[None]:
    """Turn a failed import into a message that names the package."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise MissingPackage(
            f"{purpose} needs the package {package}, which is not installed; install "
            "radar_sim_ros with its dependencies"
        ) from None

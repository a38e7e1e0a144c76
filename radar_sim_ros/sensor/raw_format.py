"""How a radar's samples are stored in a capture, such as a raw file of TI's DCA1000 card."""

from typing import Literal

from pydantic import Field

from radar_sim_ros.base.settings import Settings


class RawFormat(Settings):
    """Only `process`, `compare` and `export` use this. It does not change a simulated cube."""

    lanes: Literal[2, 4] | None = None
    """The LVDS lanes in use."""
    swap_iq: bool = False
    """Whether Q comes before I."""
    interleaved: bool | None = None
    """Whether the receivers alternate sample by sample. By default they do on four lanes."""
    samples_before: int = Field(default=0, ge=0)
    samples_after: int = Field(default=0, ge=0)
    """Samples of one receiver in the sub-frames that come before and after this one."""


class CaptureSigns(Settings):
    """The sign of each antenna in a capture: -1 if the board feeds it from the opposite side.

    Only `process`, `compare` and `export` use this. A simulated cube's channels are in phase.
    """

    tx: tuple[Literal[1, -1], ...] = ()
    rx: tuple[Literal[1, -1], ...] = ()

"""Whether a job is faster on the GPUs or on the cores."""

import os
import subprocess
from contextlib import suppress
from importlib.util import find_spec

from radar_sim_ros.base import llvm
from radar_sim_ros.base.machine import usable_cores
from radar_sim_ros.errors import UserError
from radar_sim_ros.scenario.scenario import Scenario

VISIBLE = "CUDA_VISIBLE_DEVICES"
CARD_CORES, TRACING_CORES = 6, 3
RAYS_PER_CORE, CHANNELS_PER_CORE = 250_000, 24
"""With the gpu extra, a GPU makes as many frames as `CARD_CORES` cores, and one core more for each
of these rays and channels. Without it, only the rays count beyond `TRACING_CORES`."""


def visible_cards() -> list[str]:
    """List the GPUs as `VISIBLE` names them. CUDA is not started, so they can still be hidden."""
    if VISIBLE in os.environ:
        return os.environ[VISIBLE].replace(",", " ").split()
    with suppress(OSError, subprocess.SubprocessError):
        command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return []


def cards_are_faster(scenario: Scenario, cards: int, cores: int) -> bool:
    """Compare a process on each card with one on each core.

    Frames differ slightly between the two, so this depends on no timing or number of workers.
    """
    rays = max(radar.solver.rays for radar in scenario.radars)
    channels = max(radar.sensor.virtual_channels for radar in scenario.radars)
    own = CARD_CORES + channels / CHANNELS_PER_CORE if find_spec("cupy") else TRACING_CORES
    return cards * (own + rays / RAYS_PER_CORE) >= cores


def choose_device(scenario: Scenario) -> None:
    """Hide the GPUs if the cores are faster, unless the user chose. Call before Dr.Jit loads."""
    if VISIBLE in os.environ or not (cards := visible_cards()):
        return
    if not cards_are_faster(scenario, len(cards), usable_cores()):
        with suppress(UserError):  # Without LLVM, only a GPU can trace.
            llvm.working_library()
            os.environ[VISIBLE] = ""


def cards_for_workers(on_gpu: bool) -> list[str]:
    """List a card for each worker that may run beside one that is `on_gpu`. None on the CPU."""
    return (visible_cards() or ["0"]) if on_gpu else []

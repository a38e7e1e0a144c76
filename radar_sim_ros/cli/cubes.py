"""Open a recording's ADC cubes as if they were a measured capture."""

from pathlib import Path

import numpy as np

from radar_sim_ros.base.arrays import Complexes
from radar_sim_ros.capture.source import Capture
from radar_sim_ros.errors import UserError
from radar_sim_ros.recording.recording import Recording
from radar_sim_ros.recording.source import RecordedRadar


def recorded_cubes(path: Path, name: str | None) -> tuple[Capture, RecordedRadar]:
    """Return the cubes of the radar `name`, which is optional if the recording has only one."""
    recording = Recording(path)
    if name is None and len(recording.radars) > 1:
        raise UserError(f"{path}: holds {', '.join(recording.radars)}; choose one with --radar")
    radar = recording.radar(name)
    if len(gaps := np.flatnonzero(np.diff(radar.indices) != 1)):
        raise UserError(
            f"{path}: frames are missing after frame {radar.indices[gaps[0]]}, and a capture "
            "cannot show a gap"
        )
    frames = recording.select(radar.name, ["adc"])

    def cube(index: int) -> Complexes:
        frame = frames[index]
        if frame.adc is None:
            raise UserError(f"{path}: frame {frame.index} has no adc")
        return frame.adc

    return Capture(path, "a recording", len(frames), cube), radar

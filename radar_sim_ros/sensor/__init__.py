"""What the radar is: waveform, antennas and front end."""

from radar_sim_ros.sensor.antennas import Antennas
from radar_sim_ros.sensor.frontend import Frontend
from radar_sim_ros.sensor.pattern import Pattern
from radar_sim_ros.sensor.sensor import Sensor
from radar_sim_ros.sensor.sources import load_sensor, load_subframes, resolve_sensor
from radar_sim_ros.sensor.waveform import Waveform

__all__ = [
    "Antennas",
    "Frontend",
    "Pattern",
    "Sensor",
    "Waveform",
    "load_sensor",
    "load_subframes",
    "resolve_sensor",
]

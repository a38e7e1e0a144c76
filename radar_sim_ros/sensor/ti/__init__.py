"""Sensors from the files that configure TI's mmWave demos and mmWave Studio."""

from radar_sim_ros.sensor.ti.formats import is_profile
from radar_sim_ros.sensor.ti.profile import Profile

__all__ = ["Profile", "is_profile"]

"""The processing chain on measured cubes."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from radar_sim_ros.base.arrays import Complexes
from radar_sim_ros.capture.source import Capture
from radar_sim_ros.frame import Frame
from radar_sim_ros.processing.maps import PowerMap
from radar_sim_ros.processing.processor import make_processor
from radar_sim_ros.processing.settings import ClutterSettings, ProcessingSettings
from radar_sim_ros.scene.motion import State
from radar_sim_ros.sensor import Frontend, Sensor

RADAR = "capture"
PEAK = 2.0**15
"""Cubes that are not ADC counts are scaled to this peak, far above the minimum noise level."""
NO_CLUTTER_TEST = ClutterSettings(max_rcs_dbsm=-200)


def measured_frames(
    capture: Capture, sensor: Sensor, settings: ProcessingSettings, products: Collection[str]
) -> Iterator[Frame]:
    """Process each cube into the named `products`: the maps and `points`.

    Values are taken as ADC counts only if they are integers and the sensor has an ADC. Other values
    are rescaled so that their noise can be measured. They give no RCS, so the clutter test is off.
    """
    # An ideal front end would have its noise assumed and not measured.
    noisy = sensor.model_copy(update={"frontend": sensor.frontend or Frontend()})
    without_clutter_test = settings.model_copy(update={"clutter": NO_CLUTTER_TEST})
    processor_for = cache(
        lambda counts: make_processor(noisy, settings if counts else without_clutter_test)
    )
    for index in range(capture.frames):
        cube, scale = _scaled(capture.cube(index), sensor)
        processor = processor_for(scale is None)
        spectrum = processor.spectrum(cube)
        points = processor.detect(spectrum) if "points" in products else None
        if scale and points is not None:
            points["rcs"] = np.nan
        range_doppler = range_azimuth = None
        if "range_doppler" in products:
            range_doppler = _unscaled(processor.range_doppler(spectrum), scale)
        if "range_azimuth" in products:
            range_azimuth = _unscaled(processor.range_azimuth(spectrum), scale)
        yield Frame(
            radar=RADAR,
            index=index,
            stamp=round(1e9 * index / sensor.waveform.frame_rate),
            pose=State(),
            adc=None,
            range_doppler=range_doppler,
            range_azimuth=range_azimuth,
            points=points,
            labels=None,
        )


def _scaled(cube: Complexes, sensor: Sensor) -> tuple[Complexes, float | None]:
    """Return the cube in complex64 and the factor applied to it, which is None for ADC counts."""
    parts = np.ascontiguousarray(cube).view(cube.real.dtype)
    if sensor.quantised and (parts == np.rint(parts)).all():
        return parts.astype(np.float32, copy=False).view(np.complex64), None
    peak = float(max(parts.max(), -parts.min())) or 1.0
    return (parts / peak * PEAK).astype(np.float32, copy=False).view(np.complex64), PEAK / peak


def _unscaled(power: PowerMap, scale: float | None) -> PowerMap:
    return replace(power, power_db=power.power_db - np.float32(20 * np.log10(scale or 1)))

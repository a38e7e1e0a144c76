"""The extent of each object's echo in range, range rate and azimuth."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints, Records
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import Device
from radar_sim_ros.base.sums import Sums
from radar_sim_ros.frame import EXTENTS
from radar_sim_ros.labels.echoes import Echoes, EchoModel, Places, direction_place, folded
from radar_sim_ros.processing.maps import decibels

POWER_SHARE = 0.99
"""The share of the expected power that an extent contains. Speckle varies it from frame to frame.
"""
WINDOW_SPREAD_BINS = 8


@dataclass(frozen=True, eq=False)
class _Axes:
    """An object's power is summed in bins of range, range rate and direction, side by side."""

    bins: tuple[Any, Any, Any]
    migration: Any
    spreads: Any
    """(2, bins) how the windows spread a tone in range and in range rate."""
    beams: Any
    """(direction, azimuth) how the array spreads a wave."""

    @classmethod
    def of(cls, model: EchoModel, device: Device) -> "_Axes":
        waveform, windows = model.sensor.waveform, (model.range_window, model.doppler_window)
        spreads = np.array([window.spread(WINDOW_SPREAD_BINS) for window in windows])
        beams = model.beams(*[np.arange(model.direction_bins)] * 2)
        bins = waveform.range_bins, waveform.chirps, model.direction_bins
        return cls(bins, model.migration, device.put(spreads), device.put(beams))


class Extents:
    """Finds extents from the paths' power on each map axis, spread by the windows and the array."""

    def __init__(self, model: EchoModel) -> None:
        self._device, self._axes = model.device, _Axes.of(model, model.device)
        sensor, (left, following) = model.sensor, model.azimuth[:2]
        steps = sensor.waveform.range_resolution, sensor.velocity_resolution, following - left
        self._steps = np.array(steps)[:, None]
        self._starts = np.array([0, -(sensor.waveform.chirps // 2) * steps[1], left])[:, None]

    def fill(self, labels: Records, echoes: Echoes, wanted: Ints) -> None:
        """Write whether each of the objects `wanted` is visible, its SNR and its extents."""
        total = echoes.object_snr[wanted]
        labels["snr_db"] = np.where(total > 0, decibels(total), np.nan)
        labels["visible"] = visible = echoes.visible[wanted]
        extents = np.full((len(wanted), 3, 2), np.nan)
        extents[visible] = self._in_bins(echoes, wanted[visible]) * self._steps + self._starts
        for axis, name in enumerate(EXTENTS):
            labels[name] = extents[:, axis]

    def _in_bins(self, echoes: Echoes, objects: Ints) -> Floats:
        device, axes, count = self._device, self._axes, len(objects)
        rows = np.full(len(echoes.visible) + 1, -1)
        rows[objects + 1] = np.arange(count)
        profiles = Sums.zeros(device, count, sum(axes.bins))
        places, azimuths = echoes.places, axes.beams.shape[1]
        device.run(_add_path, len(places.snr), places, axes, device.put(rows), profiles)
        spread = device.zeros((count, 3, max(*axes.bins[:2], azimuths)), np.float32)
        # A GPU needs many short items, and a CPU fills its vectors from one long one.
        parts = azimuths if device.is_gpu else 1
        device.run(_spread_over_azimuth, (count, parts), profiles, axes, azimuths // parts, spread)
        extents = device.empty((count, 3, 2), np.float32)
        device.run(_find_extents, count, profiles, axes, spread, extents)
        return np.asarray(device.get(extents))


def _add_path(path: Value, places: Places, axes: _Axes, rows: Array, profiles: Sums) -> None:
    ops.skip_if(((own := rows[places.owner[path] + 1]) < 0) | ~places.in_place[path])
    (ranges, chirps, directions), column = axes.bins, places.column[path]
    row, walk = places.row[path] + 0.5, column * axes.migration
    bins = [ops.clip(ops.integer(at), 0, ranges - 1) for at in (row - walk, row, row + walk)]
    direction = ops.integer(direction_place(places.arrival[1, path], directions))
    bins += (
        ranges + folded(column, chirps),
        ranges + chirps + ops.clip(direction, 0, directions - 1),
    )
    for index in bins:
        profiles.add((own, index), places.snr[path])


def _spread_over_azimuth(
    item: Value, part: Value, profiles: Sums, axes: _Axes, width: Value, spread: Array
) -> None:
    """Fill one `part` of an object's azimuths, which is `width` of them."""
    (ranges, chirps, directions), (*_, in_azimuth) = axes.bins, spread[item].first(3)
    for direction in ops.loop(directions):
        ops.skip_if((power := ops.single(profiles.at(item, ranges + chirps + direction))) == 0)
        for column in ops.loop(part * width, (part + 1) * width):
            in_azimuth[column] += power * axes.beams[direction, column]


def _find_extents(item: Value, profiles: Sums, axes: _Axes, spread: Array, extents: Array) -> None:
    (ranges, chirps, _), (in_range, in_rate, in_azimuth) = axes.bins, spread[item].first(3)
    for row in ops.loop(ranges):
        ops.skip_if((power := ops.single(profiles.at(item, row))) == 0)
        for tap in ops.loop(axes.spreads.shape[1]):
            place = row + tap - WINDOW_SPREAD_BINS
            with ops.when((place >= 0) & (place < ranges)):
                in_range[place] += power * axes.spreads[0, tap]
    for column in ops.loop(chirps):
        ops.skip_if((power := ops.single(profiles.at(item, ranges + column))) == 0)
        for tap in ops.loop(axes.spreads.shape[1]):
            in_rate[(column + tap - WINDOW_SPREAD_BINS) % chirps] += power * axes.spreads[1, tap]
    first, last = _span(in_range, ranges, 0)
    extents[item, 0] = ops.maximum(first, 0), last
    extents[item, 1] = _span(in_rate, chirps, _opposite_mean(in_rate, chirps))
    extents[item, 2] = _span(in_azimuth, axes.beams.shape[1], 0)


def _span(profile: Array, size: Value, cut: Any) -> tuple[Any, Any]:
    """Return the edges of the bins that hold the central `POWER_SHARE` of a profile's power.

    The axis is periodic, and is read from the bin `cut` on. The upper edge may lie beyond its end.
    """
    total, below, first, last = Variable(0.0), Variable(0.0), Variable(0), Variable(0)
    for index in ops.loop(size):
        total += profile[index]
    for index in ops.loop(cut, cut + size):
        below += profile[ops.wrapped(index, size)]
        first += below <= total * ((1 - POWER_SHARE) / 2)
        last += below < total * ((1 + POWER_SHARE) / 2)
    start = (first + cut) % size
    return start - 0.5, start + last - first + 0.5


def _opposite_mean(profile: Array, size: Value) -> Value:
    """Return the bin that lies furthest from a periodic profile's circular mean."""
    mean, least, cut = ops.complex_sum(), Variable(ops.double(np.inf)), Variable(0)
    for index in ops.loop(size):
        mean += ops.phasor(index / size) * profile[index]
    for index in ops.loop(size):
        with ops.when((along := (mean.conj() * ops.phasor(index / size)).real) < least):
            least.set(along)
            cut.set(index)
    return cut.get()

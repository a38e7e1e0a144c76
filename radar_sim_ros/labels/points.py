"""What caused each detection."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints, Records
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value, Variable
from radar_sim_ros.base.device import Device
from radar_sim_ros.base.hash_table import place_of
from radar_sim_ros.base.sums import Sums
from radar_sim_ros.frame import POINT, Origin, blank_records
from radar_sim_ros.labels.echoes import Echoes, EchoModel, Places, folded
from radar_sim_ros.processing.angles import unit_vectors
from radar_sim_ros.processing.cloud import MEASURED_FIELDS, aliased
from radar_sim_ros.processing.settings import Steps
from radar_sim_ros.processing.windows import Window
from radar_sim_ros.scene.model import CLASSES

IS_CLUTTER = np.isin(CLASSES, ["scenery", "vegetation"])
SIDELOBE_LEVEL = 0.05
"""The share of its power that a path adds to a detection in another direction."""
OUTSIDE_LOBE_WEIGHT = 1e-4
"""How much such a path counts when a detection's origin is decided."""
STRONG_SNR, STRONG_REACH = 30.0, 4
"""A path over this SNR may cause detections this many cells away. Any other reaches one cell."""
MAX_ROUNDING = 16
"""Bins. It limits the search around a detection that was rounded to very coarse steps."""
STEPS = 16
"""Points per bin at which a window's response is tabulated."""
HEARD, VOTE = range(2)
"""What an object's paths add to a detection: in its direction, and to its being direct."""
FEW_OWNERS = 32
"""At first, each detection has room for the shares of so many objects."""


@dataclass(frozen=True, eq=False)
class _Response:
    """How a path's power falls with its distance from a detection. Pairs are for range and rate."""

    envelopes: tuple[Any, Any]
    rounding: tuple[Any, Any]
    """How many bins the report's steps may have moved a detection."""
    spreads: Any
    """(2, 3) for the TX and RX arrays, one over the main lobe's width in each direction cosine."""
    chirps: Any
    resolved: Any
    """The bins of range rate over which processing corrects the Doppler range shift."""
    rows_per_column: Any
    """That shift."""


class _Detections(NamedTuple):
    """Detections in the order of their cells, on a map that is widened by `margin` columns each
    way. Those within the margin of one end of the Doppler axis are repeated beyond the other."""

    starts: Any
    """(rows, columns + 1) the first entry of each cell."""
    entries: Any
    """(entries, 6) a detection's number, row, column and direction."""
    margin: Any


class _Shares(NamedTuple):
    """What each detection gets from the objects whose paths reach it."""

    keys: Any
    """(detections, places) a hash table of those objects' indices plus two."""
    by_owner: Sums
    """(detections, places, `HEARD` or `VOTE`)."""
    power: Sums
    """(detections,)."""

    @classmethod
    def zeros(cls, device: Device, detections: int, places: int) -> "_Shares":
        keys = device.zeros((detections, places), np.int64)
        return cls(keys, Sums.zeros(device, detections, places, 2), Sums.zeros(device, detections))


class PointLabeller:
    """Attributes each detection to the object that adds the most power to it."""

    def __init__(self, model: EchoModel, steps: Steps) -> None:
        self._model, sensor, put = model, model.sensor, model.device.put
        self._bins = sensor.waveform.range_resolution, sensor.velocity_resolution
        rounding = np.minimum(
            np.divide((steps.range, steps.velocity), self._bins) / 2, MAX_ROUNDING
        )
        wavenumber, chirps = 2 * np.pi / sensor.waveform.wavelength, sensor.waveform.chirps
        ends = sensor.antennas.tx, sensor.antennas.rx
        self._response = _Response(
            (put(_envelope(model.range_window)), put(_envelope(model.doppler_window))),
            (float(rounding[0]), float(rounding[1])),
            put(np.array([wavenumber * np.std(own, axis=0) for own in ends], np.float32)),
            chirps,
            (1 if sensor.pause else sensor.slots) * chirps,
            model.rows_per_rate * sensor.velocity_resolution,
        )
        self._margin = min(STRONG_REACH + round(rounding[1]), chirps // 2)

    def __call__(self, detections: Records, echoes: Echoes, class_ids: Ints) -> Records:
        """Return a `POINT` for each detection. `object_id` is an index into `class_ids`."""
        points = blank_records(len(detections), POINT)
        for name in MEASURED_FIELDS:
            points[name] = detections[name]
        owner, votes, power = self._causes(detections, echoes)
        explained = power >= self._model.noise_deviation
        cause = np.where(explained, owner, -1).astype(int)
        classes = np.append(class_ids, CLASSES.index("unknown"))[cause]
        origin = np.where(votes > 0, Origin.DIRECT, Origin.MULTIPATH)
        origin[IS_CLUTTER[classes] | (cause < 0)] = Origin.CLUTTER
        points["object_id"] = cause
        points["class_id"][explained] = classes[explained]
        points["origin"][explained] = origin[explained]
        return points

    def _causes(self, detections: Records, echoes: Echoes) -> Floats:
        """Return (3, detections): the object that is heard most, its vote, and the power of all."""
        device, count, paths = self._model.device, len(detections), echoes.places
        # An object that is not visible has too faint an echo to cause a detection. The first entry
        # is for the owner -1: rain and the radar's covers.
        visible = device.put(np.append(True, echoes.visible))
        by_cell, places = self._by_cell(detections), min(FEW_OWNERS, len(visible) + 1)
        while True:
            shares, found = _Shares.zeros(device, count, places), device.empty((count, 4), float)
            device.run(_add_path, len(paths.snr), paths, visible, self._response, by_cell, shares)
            device.run(_choose, count, shares, found)
            found = device.get(found).T
            if (found[-1] < places).all():
                return np.asarray(found[:-1])
            places = min(4 * places, len(visible) + 1)

    def _by_cell(self, detections: Records) -> _Detections:
        (samples, chirps, _), margin = self._model.sensor.cube_shape, self._margin
        entries = np.empty((len(detections), 6), np.float32)
        entries[:, 0] = np.arange(len(entries))
        entries[:, 1] = detections["range"] / self._bins[0]
        entries[:, 2] = detections["velocity"] / self._bins[1]
        entries[:, 3:] = unit_vectors(detections["azimuth"], detections["elevation"])
        on_map = (np.rint(entries[:, 2]) + chirps // 2) % chirps
        columns = on_map + margin + [[-chirps], [0], [chirps]]
        width, rows = chirps + 2 * margin + 1, np.floor(entries[:, 1] + 0.5).clip(0, samples)
        copy, number = np.nonzero((columns >= 0) & (columns < width - 1) & np.isfinite(rows))
        cells = (rows[number] * np.float64(width) + columns[copy, number]).astype(int)
        order = cells.argsort(kind="stable")
        edges = np.concatenate([[-1], cells[order], [(samples + 1) * width - 1]])
        starts = np.arange(len(order) + 1, dtype=np.int32).repeat(edges[1:] - edges[:-1])
        put = self._model.device.put
        return _Detections(put(starts.reshape(-1, width)), put(entries[number[order]]), margin)


def _add_path(
    path: Value,
    places: Places,
    visible: Array,
    response: _Response,
    detections: _Detections,
    shares: _Shares,
) -> None:
    """Add a path to the `shares` of the detections in the cells around it."""
    owner, in_place, snr = places.owner[path], places.in_place[path], places.snr[path]
    ops.skip_if((in_place & ~visible[owner + 1]) | ~(snr > 0))
    column, chirps, starts = places.column[path], response.chirps, detections.starts
    row = places.row[path] - _aliased(column, response.resolved) * response.rows_per_column
    reach = ops.where(snr > STRONG_SNR, STRONG_REACH, 1)
    down, across = (reach + ops.integer(ops.rint(own)) for own in response.rounding)
    middle, level = folded(column, chirps) + detections.margin, ops.integer(ops.floor(row + 0.5))
    ops.skip_if((level < 0) | (level >= starts.shape[0]))
    first = middle - ops.minimum(across, (chirps - 1) // 2)
    end = middle + ops.minimum(across, chirps // 2) + 1
    top, bottom = ops.maximum(level - down, 0), ops.minimum(level + down + 1, starts.shape[0])
    start = (owner + 1) % shares.keys.shape[1]
    for line in ops.loop(top, bottom):
        for entry in ops.loop(starts[line, first], starts[line, end]):
            number, own_row, own_column, *toward = detections.entries[entry].first(6)
            power, offsets = snr, (row - own_row, _aliased(column - own_column, chirps))
            axes = zip(response.envelopes, offsets, response.rounding, strict=True)
            for envelope, offset, slack in axes:
                step = ops.integer((abs(offset) - slack) * STEPS)
                power = power * envelope[ops.clip(step, 0, envelope.shape[0] - 1)]
            gain = _array_factor(path, places, response.spreads, toward)
            # The main lobe decides, or a strong direct echo would claim a ghost in its cell.
            vote = ops.where(gain > SIDELOBE_LEVEL, gain, OUTSIDE_LOBE_WEIGHT) * (in_place - 0.5)
            shares.power.add(detection := ops.integer(number), power)
            ops.skip_if((place := place_of(shares.keys[detection], owner + 2, start)) < 0)
            shares.by_owner.add(
                (detection, place, HEARD), power * ops.maximum(gain, SIDELOBE_LEVEL)
            )
            shares.by_owner.add((detection, place, VOTE), power * vote)


def _aliased(bins: Value, period: Value) -> Any:
    return bins - ops.floor(bins * (1 / period) + 0.5) * period


def _array_factor(path: Value, places: Places, spreads: Array, toward: list[Value]) -> Any:
    """Return the main lobe's gain along a path, with the arrays steered `toward` a detection.

    Near its peak this is exp(-k^2 var(p) du^2) along each axis of the TX and RX arrays, for
    element positions p and a difference du in direction cosine. Beyond the lobe, it is zero.
    """
    offsets = [
        (directions[axis, path] - toward[axis]) * spreads[end, axis]
        for end, directions in enumerate((places.departure, places.arrival))
        for axis in range(3)
    ]
    gain = Variable(ops.single(0))
    with ops.when((exponent := ops.dot(offsets, offsets)) < -math.log(SIDELOBE_LEVEL)):
        gain.set(ops.exp(-exponent))
    return gain


def _choose(detection: Value, shares: _Shares, found: Array) -> None:
    """Write the first object that is heard most, its vote, the power of all, and their number."""
    best, most, vote, owners = Variable(-1), Variable(0.0), Variable(0.0), Variable(0)
    for place in ops.loop(shares.keys.shape[1]):
        ops.skip_if((key := shares.keys[detection, place]) == 0)
        owner, heard = key - 2, shares.by_owner.at(detection, place, HEARD)
        owners += 1
        with ops.when((heard > most) | ((heard == most) & (owner < best))):
            best.set(owner)
            most.set(heard)
            vote.set(shares.by_owner.at(detection, place, VOTE))
    found[detection] = best, vote, shares.power.at(detection), owners


def compensated_velocity(points: Records, radar_velocity: Floats, limit: float) -> Floats:
    """Return the range rates that a radar at rest would measure, aliased into -limit to limit.

    `radar_velocity` is in the radar's own axes.
    """
    towards = unit_vectors(points["azimuth"], points["elevation"])
    return aliased(points["velocity"] + towards @ radar_velocity, limit)


def _envelope(window: Window) -> Floats:
    """Tabulate the most power that a tone leaves at each offset, or at any greater one."""
    size = STEPS * window.size
    power = abs(np.fft.fft(window.weights, size)[: size // 2 + 1]) ** 2
    return np.maximum.accumulate(power[::-1])[::-1].astype(np.float32)

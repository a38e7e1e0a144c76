"""What caused each detection."""

from typing import NamedTuple

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints, Records
from radar_sim_ros.base.device import HOST
from radar_sim_ros.frame import POINT, Origin, blank_records
from radar_sim_ros.labels.echoes import Echoes, EchoModel
from radar_sim_ros.labels.grouping import representatives, sums
from radar_sim_ros.processing.angles import unit_vectors
from radar_sim_ros.processing.cloud import MEASURED_FIELDS, aliased, doppler_range_shift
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
MANY_DETECTIONS = 600
"""With more than this, it pays on a CPU to merge the paths that are alike first."""


class _Sources(NamedTuple):
    """Paths, or groups of alike paths, as a detection would report them."""

    path: Ints
    snr: Floats
    row: Floats
    column: Floats
    cell: Ints

    def take(self, indices: Ints) -> "_Sources":
        return _Sources._make(values.take(indices) for values in self)


class PointLabeller:
    """Attributes each detection to the object that adds the most power to it."""

    def __init__(self, model: EchoModel, steps: Steps) -> None:
        self._model, sensor = model, model.sensor
        bins = sensor.waveform.range_resolution, sensor.velocity_resolution
        self._rounding = np.minimum(
            np.divide((steps.range, steps.velocity), bins) / 2, MAX_ROUNDING
        )
        """How many bins the report's steps may have moved a detection, in range and range rate."""
        windows = model.range_window, model.doppler_window
        self._envelopes = [model.device.put(_envelope(window)) for window in windows]
        wavenumber = 2 * np.pi / sensor.waveform.wavelength
        ends = sensor.antennas.tx, sensor.antennas.rx
        self._spreads = [wavenumber * np.std(positions, axis=0) for positions in ends]
        """For the TX and RX arrays, one over the main lobe's width in each direction cosine."""

    def __call__(self, detections: Records, echoes: Echoes, class_ids: Ints) -> Records:
        """Return a `POINT` for each detection. `object_id` is an index into `class_ids`."""
        points = blank_records(len(detections), POINT)
        for name in MEASURED_FIELDS:
            points[name] = detections[name]
        points["object_id"] = -1
        path, detection, power = self._contributions(detections, echoes)
        if not len(path):
            return points
        put, get = self._model.device.put, self._model.device.get
        gain = self._array_factor(detections, echoes, path, detection)
        owner, heard = echoes.owner.take(path), power * np.maximum(gain, SIDELOBE_LEVEL)
        # Only the objects with an echo get a column, since a scene may have thousands.
        # The last is for the owner -1: rain and the radar's covers.
        has_echo = np.zeros(len(class_ids) + 1, bool, like=owner)
        has_echo[owner] = True
        has_echo = get(has_echo)
        width, column = int(has_echo.sum()), put(np.cumsum(has_echo) - 1).take(owner)
        totals = sums(detection * width + column, heard, len(points) * width)
        cause = np.flatnonzero(has_echo)[get(totals.reshape(-1, width).argmax(axis=1))]
        cause[cause == len(class_ids)] = -1
        classes = np.append(class_ids, CLASSES.index("unknown"))[cause]
        # Paths in the main lobe decide, or a strong direct echo would claim a ghost in its cell.
        vote = power * np.where(gain > SIDELOBE_LEVEL, gain, np.float32(OUTSIDE_LOBE_WEIGHT))
        vote *= (owner == put(cause).take(detection)) * (
            echoes.in_place.take(path) - np.float32(0.5)
        )
        total, votes = get(sums(detection, np.stack([power, vote]), len(points)))
        explained = total >= self._model.noise_deviation
        origin = np.where(votes > 0, Origin.DIRECT, Origin.MULTIPATH)
        origin[IS_CLUTTER[classes] | (cause < 0)] = Origin.CLUTTER

        points["object_id"][explained] = cause[explained]
        points["class_id"][explained] = classes[explained]
        points["origin"][explained] = origin[explained]
        return points

    def _contributions(self, detections: Records, echoes: Echoes) -> tuple[Ints, Ints, Floats]:
        """Return pairs of a path and a detection near it, and the SNR that the path adds there."""
        sensor, device = self._model.sensor, self._model.device
        resolution, chirps = sensor.waveform.range_resolution, sensor.waveform.chirps
        # Processing corrects the Doppler range shift, but only for the speed that it can resolve.
        resolved = aliased(echoes.column, (1 if sensor.pause else sensor.slots) * chirps / 2)
        shift = doppler_range_shift(sensor, resolved) * (sensor.velocity_resolution / resolution)
        # An object that is not visible has too faint an echo to cause a detection.
        counts = device.put(np.append(echoes.visible, True)).take(echoes.owner) | ~echoes.in_place
        snr = echoes.snr * counts
        row = echoes.row - shift
        cells = self._cells(row, echoes.folded)
        sources = _Sources(np.arange(len(snr), like=snr), snr, row, echoes.column, cells)
        if len(detections) > MANY_DETECTIONS and device is HOST:
            sources = self._merged(sources, echoes)
        row = detections["range"] / np.float32(resolution)
        column = detections["velocity"] / np.float32(sensor.velocity_resolution)

        strong = np.flatnonzero(sources.snr > STRONG_SNR)
        cells = sources.cell.copy()
        wide, reached = self._neighbours(cells.take(strong), row, column, STRONG_REACH)
        cells[strong] = 0
        source, detection = self._neighbours(cells, row, column, 1)
        source = np.concatenate([source, strong.take(wide)])
        detection = np.concatenate([detection, reached])
        near = sources.take(source)
        offsets = (
            near.row - device.put(row).take(detection),
            aliased(near.column - device.put(column).take(detection), chirps / 2),
        )
        power = near.snr
        for envelope, offset, slack in zip(self._envelopes, offsets, self._rounding, strict=True):
            steps = (abs(offset) - float(slack)) * STEPS
            power *= envelope.take(steps.clip(0, len(envelope) - 1).astype(np.intp))
        return near.path, detection, power

    def _cells(self, row: Floats, folded: Ints) -> Ints:
        """Number the range-Doppler cells. A spare row at each end takes what lies beyond it."""
        samples, chirps, _ = self._model.sensor.cube_shape
        return (row + 1.5).clip(0, samples + 2).astype(np.intp) * chirps + folded

    def _neighbours(
        self, cells: Ints, row: Floats, column: Floats, reach: int
    ) -> tuple[Ints, Ints]:
        """Pair each of `cells` with the detections at most `reach` cells from it on both axes."""
        samples, chirps, _ = self._model.sensor.cube_shape
        steps, across = (
            np.arange(-most, most + 1, dtype=np.float32) for most in reach + np.rint(self._rounding)
        )
        across = across[np.argsort(abs(across))[:chirps]]
        folded = self._model.folded(column[:, None, None] + across)
        around = self._model.device.put(self._cells(row[:, None, None] + steps[:, None], folded))
        occupied = np.zeros((samples + 3) * chirps, bool, like=cells)
        occupied[cells] = True
        occupied[:chirps] = occupied[-chirps:] = False
        entries = np.flatnonzero(occupied.take(around))
        entries = entries.take(np.argsort(around.take(entries)))
        places = around.take(entries)
        firsts = np.flatnonzero(np.diff(places, prepend=-1))
        runs = np.full_like(occupied, -1, np.int32)
        runs[places.take(firsts)] = np.arange(len(firsts), like=cells)
        run = runs.take(cells)
        near = np.flatnonzero(run >= 0)
        run = run.take(near)
        repeats = np.diff(firsts, append=len(places)).take(run)
        starts = np.repeat(firsts.take(run) + repeats - np.cumsum(repeats), repeats)
        detections = entries // (len(steps) * len(across))
        return np.repeat(near, repeats), detections.take(
            starts + np.arange(len(starts), like=cells)
        )

    def _merged(self, sources: _Sources, echoes: Echoes) -> _Sources:
        """Join the paths of one object and origin that share a cell and a direction."""
        keys = (echoes.owner * 2 + echoes.in_place) << 32 | sources.cell
        ends = echoes.paths.departure, echoes.paths.arrival
        beams = np.zeros(len(keys), np.int64)
        for spread, directions in zip(self._spreads, ends, strict=True):
            for axis in np.flatnonzero(spread):
                beam = np.rint(directions[:, axis] * float(2 * spread[axis])).astype(np.int64)
                beams = beams * 1021 + beam
        group = representatives(representatives(keys) << 32 | representatives(beams))
        totals, sizes = np.bincount(group, sources.snr), np.bincount(group)
        groups = np.flatnonzero(totals)
        # A path of above average power stands for its group.
        chosen = np.arange(len(totals))
        stronger = np.flatnonzero(sources.snr * sizes.take(group) > totals.take(group))
        chosen[group.take(stronger)] = stronger
        return sources.take(chosen.take(groups))._replace(snr=totals[groups].astype(np.float32))

    def _array_factor(
        self, detections: Records, echoes: Echoes, path: Ints, detection: Ints
    ) -> Floats:
        """Return the main lobe's gain along each path, with the arrays steered at its detection.

        Near its peak this is exp(-k^2 var(p) du^2) along each axis of the TX and RX arrays, for
        element positions p and a difference du in direction cosine.
        """
        steered = unit_vectors(detections["azimuth"], detections["elevation"]).astype(np.float32)
        steered, exponent = self._model.device.put(steered), np.zeros_like(path, np.float32)
        ends = echoes.paths.departure, echoes.paths.arrival
        for spread, directions in zip(self._spreads, ends, strict=True):
            for axis in np.flatnonzero(spread):
                offset = directions[:, axis].take(path) - steered[:, axis].take(detection)
                exponent += (float(spread[axis]) * offset) ** 2
        return np.exp(-np.minimum(exponent, 60))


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

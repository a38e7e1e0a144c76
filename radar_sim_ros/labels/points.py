"""What caused each detection."""

import numpy as np

from radar_sim_ros.arrays import Floats, Ints, Records, phasor
from radar_sim_ros.frame import POINT, Origin
from radar_sim_ros.labels.causes import Causes
from radar_sim_ros.processing.angles import unit_vectors
from radar_sim_ros.processing.cloud import MEASURED_FIELDS, aliased, doppler_range_shift
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.sensor import Sensor

IS_CLUTTER = np.isin(CLASSES, ["scenery", "vegetation"])
CELL_FALL = 1.35
"""A path x bins from a detection gives it exp(-CELL_FALL x^2) of its power, as in a Hann window."""
SIDELOBES = 0.05
"""The share of its power that a path gives a detection in another direction."""
EVIDENCE = 2.0
"""Paths explain a detection if they raise its cell by this many standard deviations of noise."""


def label_points(
    detections: Records, paths: Paths, causes: Causes, sensor: Sensor, class_ids: Ints
) -> Records:
    """(detections,) of `POINT`, each given to the object whose paths put most power into it.

    `class_ids` holds the class of every object, by its index in `paths`.
    """
    points = np.zeros(len(detections), POINT)
    for name in MEASURED_FIELDS:
        points[name] = detections[name]
    points["object_id"] = -1
    path, detection, closeness = _neighbours(detections, paths, sensor)
    if not len(path):
        return points
    amplitude = paths.amplitude.take(path)
    power = sensor.tx_power * closeness * (amplitude.real**2 + amplitude.imag**2)

    samples, chirps, channels = sensor.cube_shape
    deviation = sensor.noise_power / (samples * chirps * channels**0.5 * sensor.transmitters_on)
    evidence = np.bincount(detection, power, len(points))
    # Many faint paths may add in phase, as the facets of a plate do.
    faint = np.flatnonzero(evidence[detection] <= EVIDENCE * deviation)
    cycles = sensor.waveform.centre_frequency * paths.delay[path[faint]]
    field = amplitude[faint] * np.sqrt(sensor.tx_power * closeness[faint]) * phasor(cycles)
    in_phase = sum(
        np.bincount(detection[faint], f, len(points)) ** 2 for f in (field.real, field.imag)
    )
    real = np.flatnonzero(np.maximum(evidence, in_phase) > EVIDENCE * deviation)

    power *= _beam_share(detections, paths, sensor, path, detection)
    owner = causes.owner.take(path)
    # Only the objects that are heard get a column, since a scene may have thousands.
    heard = np.bincount(owner) > 0
    shape, column = (len(points), np.count_nonzero(heard)), (np.cumsum(heard) - 1).take(owner)
    totals = np.bincount(detection * shape[1] + column, power, shape[0] * shape[1]).reshape(shape)
    cause = np.flatnonzero(heard)[totals.argmax(axis=1)]
    own = np.flatnonzero(owner == cause.take(detection))
    vote = power.take(own) * (causes.in_place(paths, path.take(own), sensor) - 0.5)
    direct = np.bincount(detection.take(own), vote, len(points)) >= 0
    origin = np.where(direct, Origin.DIRECT, Origin.MULTIPATH)
    origin[IS_CLUTTER[class_ids[cause]]] = Origin.CLUTTER

    points["object_id"][real] = cause[real]
    points["class_id"][real] = class_ids[cause[real]]
    points["origin"][real] = origin[real]
    return points


def _neighbours(detections: Records, paths: Paths, sensor: Sensor) -> tuple[Ints, Ints, Floats]:
    """Pairs of a path and a detection at most a cell apart, and the path's share in that cell."""
    samples, chirps, _ = sensor.cube_shape
    # Detections are rid of the range shift of any speed that the transmitters can resolve.
    rate = paths.range_rate.astype(np.float32)
    unresolved = rate - aliased(rate, (1 if sensor.pause else sensor.slots) * sensor.max_velocity)
    distance = paths.range.astype(np.float32) + doppler_range_shift(sensor, unresolved)
    row, column = _bins(sensor, distance, rate)
    found_row, found_column = _bins(sensor, detections["range"], detections["velocity"])

    def cell(row: Floats, column: Floats) -> Ints:
        # Two spare rows take the detections and the paths that are past the last range bin.
        folded = aliased(np.rint(column), chirps / 2) + chirps // 2
        return (np.clip(np.rint(row), 0, samples + 2) * chirps + folded).astype(np.intp)

    steps = np.array([-1, 0, 1])
    around = cell(
        np.minimum(found_row, samples)[:, None, None] + steps[:, None],
        found_column[:, None, None] + steps[:chirps],
    ).ravel()
    listed = np.argsort(around, kind="stable") // (3 * min(3, chirps))
    counts = np.bincount(around, minlength=(samples + 3) * chirps)
    ends = np.cumsum(counts)

    cells = cell(row, column)
    near = np.flatnonzero((counts > 0).take(cells))
    cells = cells[near]
    repeats = counts[cells]
    path = np.repeat(near, repeats)
    detection = listed[np.repeat(ends[cells] - np.cumsum(repeats), repeats) + np.arange(len(path))]
    down = row.take(path) - found_row.take(detection)
    across = aliased(column.take(path) - found_column.take(detection), chirps / 2)
    return path, detection, np.exp(-CELL_FALL * (down**2 + across**2))


def _bins(sensor: Sensor, distance: Floats, range_rate: Floats) -> tuple[Floats, Floats]:
    return distance / sensor.waveform.range_resolution, range_rate / sensor.velocity_resolution


def _beam_share(
    detections: Records, paths: Paths, sensor: Sensor, path: Ints, detection: Ints
) -> Floats:
    """The array factor towards each pair's path when steered at its detection.

    Near its peak that is exp(-k^2 var(p) du^2) along each axis of each of the two arrays.
    """
    looks = unit_vectors(detections["azimuth"], detections["elevation"])
    wavenumber = 2 * np.pi / sensor.waveform.wavelength
    fall = np.zeros(len(path), np.float32)
    ends = (sensor.antennas.tx, paths.departure), (sensor.antennas.rx, paths.arrival)
    for positions, directions in ends:
        spread = wavenumber * np.std(positions, axis=0)
        for axis in np.flatnonzero(spread):
            miss = directions[:, axis].take(path) - looks[:, axis].take(detection)
            fall += (float(spread[axis]) * miss) ** 2
    return np.exp(-np.minimum(fall, -float(np.log(SIDELOBES))))

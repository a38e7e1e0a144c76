"""What caused each detection."""

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints, Records, phasor
from radar_sim_ros.frame import POINT, Origin
from radar_sim_ros.labels.causes import Causes
from radar_sim_ros.processing.angles import unit_vectors
from radar_sim_ros.processing.cloud import MEASURED_FIELDS, aliased, doppler_range_shift
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.sensor import Sensor

IS_CLUTTER = np.isin(CLASSES, ["scenery", "vegetation"])
CELL_FALLOFF = 1.35
"""A path x bins from a detection adds exp(-CELL_FALLOFF x^2) of its power, as with a Hann window.
"""
SIDELOBE_LEVEL = 0.05
"""The share of its power that a path adds to a detection in another direction."""
OUTSIDE_LOBE_WEIGHT = 1e-4
"""How much such a path counts when a detection's origin is decided."""
MIN_DEVIATIONS = 2.0
"""Paths explain a detection if they raise its cell by this many standard deviations of noise."""


def label_points(
    detections: Records, paths: Paths, causes: Causes, sensor: Sensor, class_ids: Ints
) -> Records:
    """Return a `POINT` for each detection, attributed to the object that adds most power to it.

    `class_ids` holds the class of every object, by its index in `paths`.
    """
    points = np.zeros(len(detections), POINT)
    for name in MEASURED_FIELDS:
        points[name] = detections[name]
    points["object_id"] = -1
    path, detection, cell_share = _neighbours(detections, paths, sensor)
    if not len(path):
        return points
    amplitude = paths.amplitude.take(path)
    power = sensor.tx_power * cell_share * (amplitude.real**2 + amplitude.imag**2)

    samples, chirps, channels = sensor.cube_shape
    deviation = sensor.noise_power / (samples * chirps * channels**0.5 * sensor.transmitters_on)
    incoherent_sum = np.bincount(detection, power, len(points))
    # Many faint paths may add in phase, as the facets of a plate do.
    faint = np.flatnonzero(incoherent_sum[detection] <= MIN_DEVIATIONS * deviation)
    cycles = sensor.waveform.centre_frequency * paths.delay[path[faint]]
    field = amplitude[faint] * np.sqrt(sensor.tx_power * cell_share[faint]) * phasor(cycles)
    coherent_sum = sum(
        np.bincount(detection[faint], f, len(points)) ** 2 for f in (field.real, field.imag)
    )
    explained = np.flatnonzero(
        np.maximum(incoherent_sum, coherent_sum) > MIN_DEVIATIONS * deviation
    )

    gain = _array_factor(detections, paths, sensor, path, detection)
    owner, heard = causes.owner.take(path), power * np.maximum(gain, SIDELOBE_LEVEL)
    # Only the objects with an echo get a column, since a scene may have thousands.
    # The last is for the owner -1: rain and the radar's covers.
    has_echo = np.zeros(len(class_ids) + 1, bool)
    has_echo[owner] = True
    shape, column = (len(points), np.count_nonzero(has_echo)), (np.cumsum(has_echo) - 1).take(owner)
    totals = np.bincount(detection * shape[1] + column, heard, shape[0] * shape[1]).reshape(shape)
    cause = np.flatnonzero(has_echo)[totals.argmax(axis=1)]
    cause[cause == len(class_ids)] = -1
    classes = np.append(class_ids, CLASSES.index("unknown"))[cause]
    own = np.flatnonzero(owner == cause.take(detection))
    # Paths within the main lobe decide, or a strong direct echo would claim a ghost in its cell.
    vote = power.take(own) * np.where(gain > SIDELOBE_LEVEL, gain, OUTSIDE_LOBE_WEIGHT).take(own)
    vote *= causes.at_true_position(paths, path.take(own), sensor) - 0.5
    direct = np.bincount(detection.take(own), vote, len(points)) >= 0
    origin = np.where(direct, Origin.DIRECT, Origin.MULTIPATH)
    origin[IS_CLUTTER[classes] | (cause < 0)] = Origin.CLUTTER

    points["object_id"][explained] = cause[explained]
    points["class_id"][explained] = classes[explained]
    points["origin"][explained] = origin[explained]
    return points


def _neighbours(detections: Records, paths: Paths, sensor: Sensor) -> tuple[Ints, Ints, Floats]:
    """Find the pairs of a path and a detection that are at most one range-Doppler cell apart.

    Return each pair's path, its detection, and the share of the path's power in the detection's
    cell.
    """
    samples, chirps, _ = sensor.cube_shape
    # Processing corrects the Doppler range shift, but only for the speed that it can resolve.
    rate = paths.range_rate.astype(np.float32)
    unresolved = rate - aliased(rate, (1 if sensor.pause else sensor.slots) * sensor.max_velocity)
    distance = paths.range.astype(np.float32) + doppler_range_shift(sensor, unresolved)
    row, column = _bins(sensor, distance, rate)
    detection_row, detection_column = _bins(sensor, detections["range"], detections["velocity"])

    def cell(row: Floats, column: Floats) -> Ints:
        # Two spare rows take the detections and the paths that are past the last range bin.
        folded = aliased(np.rint(column), chirps / 2) + chirps // 2
        return (np.clip(np.rint(row), 0, samples + 2) * chirps + folded).astype(np.intp)

    steps = np.array([-1, 0, 1])
    around = cell(
        np.minimum(detection_row, samples)[:, None, None] + steps[:, None],
        detection_column[:, None, None] + steps[:chirps],
    ).ravel()
    by_cell = np.argsort(around, kind="stable") // (3 * min(3, chirps))
    counts = np.bincount(around, minlength=(samples + 3) * chirps)
    ends = np.cumsum(counts)

    cells = cell(row, column)
    near = np.flatnonzero((counts > 0).take(cells))
    cells = cells[near]
    repeats = counts[cells]
    path = np.repeat(near, repeats)
    detection = by_cell[np.repeat(ends[cells] - np.cumsum(repeats), repeats) + np.arange(len(path))]
    row_offset = row.take(path) - detection_row.take(detection)
    column_offset = aliased(column.take(path) - detection_column.take(detection), chirps / 2)
    return path, detection, np.exp(-CELL_FALLOFF * (row_offset**2 + column_offset**2))


def _bins(sensor: Sensor, distance: Floats, range_rate: Floats) -> tuple[Floats, Floats]:
    return distance / sensor.waveform.range_resolution, range_rate / sensor.velocity_resolution


def _array_factor(
    detections: Records, paths: Paths, sensor: Sensor, path: Ints, detection: Ints
) -> Floats:
    """Return the main lobe's gain along each path, with the arrays steered at its detection.

    Near its peak this is exp(-k^2 var(p) du^2) along each axis of the TX and RX arrays, for element
    positions p and a difference du in direction cosine.
    """
    steered = unit_vectors(detections["azimuth"], detections["elevation"])
    wavenumber = 2 * np.pi / sensor.waveform.wavelength
    exponent = np.zeros(len(path), np.float32)
    ends = (sensor.antennas.tx, paths.departure), (sensor.antennas.rx, paths.arrival)
    for positions, directions in ends:
        spread = wavenumber * np.std(positions, axis=0)
        for axis in np.flatnonzero(spread):
            offset = directions[:, axis].take(path) - steered[:, axis].take(detection)
            exponent += (float(spread[axis]) * offset) ** 2
    return np.exp(-np.minimum(exponent, 60))

"""Masks and the tensor, against the maps and the points, and through every recording format."""

import numpy as np
import pytest

from radar_sim_ros import Recording, Simulator
from radar_sim_ros.frame import Origin
from radar_sim_ros.npz import NpzWriter
from radar_sim_ros.recording.bag_writer import BagWriter

ARRAYS = {
    "range_doppler_azimuth": ("range", "range_rate", "azimuth"),
    "range_doppler_mask": ("field", "range", "range_rate"),
    "range_azimuth_mask": ("field", "range", "azimuth"),
}
MAPS = {"range_doppler": "velocity", "range_azimuth": "azimuth"}
OBJECTS = [
    {"name": "road", "asset": "ground"},
    {"name": "near", "asset": "car", "position": [11, -0.5, 0], "velocity": [3, 0, 0]},
    {"name": "fast", "asset": "car", "position": [20, -6, 0], "velocity": [12, 0, 0]},
    {"name": "rail", "asset": "guard_rail", "position": [15, 3, 0], "size": [40, 0.2, 0.75]},
]


def simulator(*objects, **keys):
    sensor = {"preset": "awr1843", "waveform": {"chirps": 64}}
    radar = {"name": "r", "sensor": sensor, "position": [0, 0, 0.6], "velocity": [2, 0, 0]}
    radar |= {"outputs": ["points", "detections", "labels", *MAPS, *ARRAYS]} | keys
    return Simulator({"objects": objects, "radars": [radar], "solver": {"rays": 10000}})


@pytest.fixture(scope="module")
def street():
    sim = simulator(*OBJECTS)
    return sim, sim.frame(0)


def under(points, frame, name):
    """The mask's object and origin in each point's cell."""
    power = getattr(frame, name)
    rows = abs(power.range - points["range"][:, None]).argmin(axis=1)
    columns = abs(power.columns - points[MAPS[name]][:, None]).argmin(axis=1)
    return frame.arrays[f"{name}_mask"][:, rows, columns]


@pytest.mark.parametrize("name", MAPS)
def test_a_mask_agrees_with_the_points_own_labels(street, name):
    _, frame = street
    assert {Origin.DIRECT, Origin.MULTIPATH} <= set(frame.points["origin"])
    object_id, origin = under(frame.points, frame, name)
    assert np.mean(object_id == frame.points["object_id"]) > 0.8
    assert np.mean(origin == frame.points["origin"]) > 0.8


@pytest.mark.parametrize("name", MAPS)
def test_a_mask_covers_the_cells_that_stand_out_of_the_noise_and_few_others(street, name):
    _, frame = street
    inner = slice(8, 110)  # Clear of the leakage and the filters' edges.
    power = getattr(frame, name).power_db[inner]
    object_id, origin = frame.arrays[f"{name}_mask"][:, inner]
    noise = np.median(power[origin == Origin.FALSE_ALARM])
    assert np.mean(origin[power > noise + 10] != Origin.FALSE_ALARM) > 0.95
    assert np.mean(power[origin != Origin.FALSE_ALARM] > noise) > 0.95
    assert set(object_id[origin == Origin.FALSE_ALARM]) == {-1}
    assert set(object_id[origin == Origin.CLUTTER]) == {0}


def test_the_tensor_peaks_at_a_reflectors_range_rate_and_azimuth():
    reflector = {"name": "t", "asset": "corner_reflector", "position": [12, 5, 0.6]}
    frame = simulator(reflector).frame(0)
    tensor = frame.arrays["range_doppler_azimuth"]
    row, column, beam = np.unravel_index(tensor.argmax(), tensor.shape)
    assert frame.range_doppler.range[row] == pytest.approx(13, abs=0.25)
    assert frame.range_doppler.columns[column] == pytest.approx(-2 * 12 / 13, abs=0.2)
    assert frame.range_azimuth.columns[beam] == pytest.approx(np.arctan2(5, 12), abs=0.03)


def test_an_empty_scene_has_masks_of_noise():
    frame = simulator({"name": "behind", "asset": "pole", "position": [-300, 0, 0]}).frame(0)
    for name in MAPS:
        assert [set(part.flat) for part in frame.arrays[f"{name}_mask"]] == [{-1}, {0}]


@pytest.mark.parametrize("writer", [BagWriter, NpzWriter])
def test_arrays_and_their_axes_and_the_newer_fields_come_back(street, tmp_path, writer):
    sim, frame = street
    with writer(tmp_path, sim.scenario) as output:
        output.write(frame)
    recording = Recording(tmp_path)
    radar, (read,) = recording.radar(), recording
    assert radar.array_axes == ARRAYS
    for name, axes in ARRAYS.items():
        np.testing.assert_array_equal(read.arrays[name], frame.arrays[name], strict=True)
        assert read.arrays[name].shape[-1] == len(getattr(radar.axes, axes[-1]))
    assert read.labels.tobytes() == frame.labels.tobytes()
    assert read.points.tobytes() == frame.points.tobytes()


def test_every_cell_over_the_threshold_gets_the_masks_label():
    processing = {"peak_grouping": False, "targets_per_cell": 1, "cfar": {"method": "fixed"}}
    frame = simulator(*OBJECTS, processing=processing).frame(0)
    points = frame.points[frame.points["range"] > 1]
    assert len(points) > 200
    assert np.mean(under(points, frame, "range_doppler")[0] == points["object_id"]) > 0.85
    assert np.mean(points["origin"] == Origin.FALSE_ALARM) < 0.02

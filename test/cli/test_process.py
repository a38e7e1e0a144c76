import json
import struct
from pathlib import Path

import numpy as np
import psutil
import pytest
import scipy.io
from PIL import Image

from radar_sim_ros.capture.reading import open_capture
from radar_sim_ros.capture.source import ReadOptions
from radar_sim_ros.sensor import load_sensor

SHARED = Path(__file__).parents[3] / "shared/data/adc"
LIGHT, START, SLOPE, RATE, INTERVAL = 299_792_458.0, 77e9, 21e12, 4e6, 60e-6
SAMPLES, CHIRPS, N_TX, N_RX, SPACING = 64, 16, 2, 4, 0.00194
TARGETS = [(6.0, 2.0, 20.0), (11.0, -3.0, -35.0), (15.0, 5.0, 5.0)]
"""Range, range rate and azimuth in degrees, of one target in each frame."""


def shared(name):
    if not (SHARED / name).is_file():
        pytest.skip(f"../shared/data/adc/{name} is absent")
    link = Path(Path(name).name)
    link.symlink_to(SHARED / name)
    return link


def write_sensor(n_tx=N_TX, n_rx=N_RX, frontend=None, **changes):
    waveform = {"start_frequency": START, "slope": SLOPE, "sample_rate": RATE}
    waveform |= {"samples": SAMPLES, "chirps": CHIRPS, "chirp_interval": INTERVAL} | changes
    antennas = {
        "tx": [[0, 4 * SPACING * k, 0] for k in range(n_tx)],
        "rx": [[0, SPACING * k, 0] for k in range(n_rx)],
    }
    values = {"waveform": waveform, "antennas": antennas, "frontend": frontend}
    Path("radar.yaml").write_text(json.dumps(values))


def recorded(n_rx=N_RX):
    """(frames, chirps, tx, rx, samples) whole counts, from the beat signal's equation."""
    frame, chirp, tx, rx, sample = np.indices((len(TARGETS), CHIRPS, N_TX, n_rx, SAMPLES))
    distance, range_rate, azimuth = np.array(TARGETS).T[:, frame]
    time = (chirp * N_TX + tx) * INTERVAL
    nearer = (4 * tx + rx) * SPACING * np.sin(np.radians(azimuth))
    delay = (2 * (distance + range_rate * time) - nearer) / LIGHT
    noise = np.random.default_rng(0).normal(0, 20, (*frame.shape, 2)) @ [1, 1j]
    return np.round(100 * np.exp(2j * np.pi * (START + SLOPE * sample / RATE) * delay) + noise)


def write_bin(counts, lanes, live=range(4)):
    """Word by word, in the order in which the card writes them."""
    words = []
    for chirp in counts.reshape(-1, *counts.shape[-2:]):
        if lanes == 2:
            for receiver in chirp:
                for first, second in zip(receiver[::2], receiver[1::2], strict=True):
                    words += [first.real, second.real, first.imag, second.imag]
        else:
            for sample in chirp.T:
                on_lane = dict(zip(live, sample, strict=True))
                words += [on_lane.get(lane, 0j).real for lane in range(4)]
                words += [on_lane.get(lane, 0j).imag for lane in range(4)]
    Path("adc.bin").write_bytes(struct.pack(f"<{len(words)}h", *map(int, words)))


def printed(outcome):
    """For each frame, rows of range, range rate, azimuth, elevation and SNR."""
    assert outcome.status == 0, outcome.err
    tables = [table.splitlines()[2:] for table in outcome.out.split("\nframe ")[1:]]
    return [np.array([row.split() for row in table], float) for table in tables]


def assert_targets(outcome, targets=TARGETS):
    strongest = [rows[0, :3] for rows in printed(outcome)]
    assert len(strongest) == len(targets)
    assert (abs(np.subtract(strongest, targets)) < [0.05, 0.05, 1]).all(), strongest


@pytest.fixture
def process(radar_sim):
    write_sensor()
    return lambda line: radar_sim(f"process --sensor radar.yaml {line}")


@pytest.mark.parametrize(
    ("ranges", "range_rate", "azimuths", "snr_db"),
    [
        pytest.param((3.57, 3.57), 1.08, (-23, -23), 49, id="pedestrian"),
        pytest.param((3.1, 3.8), 1.34, (25, 32), 45, id="cyclist"),
        pytest.param((17.6, 18.7), -6.3, (11, 16), 31, id="car"),
    ],
)
def test_a_measured_target_is_printed(radar_sim, ranges, range_rate, azimuths, snr_db):
    [rows] = printed(radar_sim(f"process {shared('uw_mlms001/000012.mat')} --sensor awr1843"))
    low, high = np.transpose([ranges, (range_rate, range_rate), azimuths])
    slack = [0.2, 0.13, 1]
    there = ((rows[:, :3] > low - slack) & (rows[:, :3] < high + slack)).all(axis=1)
    # The stated SNR is over the map's median; ours is over the noise at the target's own range.
    assert 0 < rows[there, 4].max() - snr_db < 4
    assert np.isfinite(rows[:, 5]).all()


def test_the_strongest_mover_of_the_openradar_frame_is_in_its_bins(process):
    capture = shared("openradar/simple_frame_1.npy")
    waveform = {"start_frequency": 77.42e9, "slope": 60e12, "sample_rate": 2.5e6}
    write_sensor(1, 1, samples=128, chirps=128, chirp_interval=184e-6, **waveform)
    assert "--axes chirps,samples or --axes samples,chirps" in process(capture).err
    [rows] = printed(process(f"{capture} --axes chirps,samples"))
    sensor = load_sensor("radar.yaml")
    bins = np.rint(rows[:, :2] / [sensor.waveform.range_resolution, sensor.velocity_resolution])
    assert bins[bins[:, 1] != 0][0].tolist() == [41, -8]


@pytest.mark.parametrize(
    ("lanes", "live"), [(2, (0, 1, 2, 3)), (2, (0, 1)), (4, (0, 1, 2, 3)), (4, (0, 1)), (4, (1, 3))]
)
def test_a_dca1000_file_gives_the_target_of_each_frame(process, lanes, live):
    write_sensor(n_rx=len(live))
    write_bin(recorded(len(live)), lanes, live)
    assert_targets(process(f"adc.bin --lanes {lanes}"))


def test_q_before_i_is_read_when_asked(process):
    write_bin(1j * recorded().conj(), 2)
    assert_targets(process("adc.bin --lanes 2 --swap-iq"))


def test_a_cut_dca1000_file_names_the_option_that_reads_its_whole_frames(process):
    write_bin(recorded(), 2)
    Path("adc.bin").write_bytes(Path("adc.bin").read_bytes()[:-101])
    refusal = process("adc.bin --lanes 2").err
    assert "adc.bin: is truncated" in refusal
    assert "--frames 2" in refusal
    assert process("adc.bin --lanes 2 --frames 3").status == 1
    assert_targets(process("adc.bin --lanes 2 --frames 2"), TARGETS[:2])


@pytest.mark.parametrize(
    ("arrange", "options"),
    [
        (lambda a: a, ""),
        (lambda a: a.T, ""),
        (lambda a: a[:, None], ""),
        (lambda a: a.reshape(3, CHIRPS, 8, SAMPLES).transpose(0, 3, 1, 2), ""),
        (lambda a: a.reshape(3, CHIRPS * N_TX, N_RX, SAMPLES), ""),
        (lambda a: a.ravel(), "--axes frames+chirps+channels+samples"),
        (
            lambda a: a.swapaxes(2, 3).reshape(3, CHIRPS, 8, -1),
            "--axes frames,chirps,rx+tx,samples",
        ),
        (
            lambda a: np.stack([a.real, a.imag], -1).astype(np.int16).view(np.uint16),
            "--axes frames,chirps,tx,rx,samples,iq",
        ),
    ],
)
@pytest.mark.parametrize("name", ["adc.npy", "adc.mat"])
def test_an_array_is_read_in_any_layout(process, name, arrange, options):
    array = arrange(recorded())
    np.save("adc.npy", array)
    scipy.io.savemat("adc.mat", {"note": "a test", "adc": array})
    assert_targets(process(f"{name} {options}"))


@pytest.mark.parametrize(("scale", "frontend"), [(1e-30, None), (1e30, None), (1, "ideal")])
def test_detections_depend_on_neither_scale_nor_front_end(process, scale, frontend):
    np.save("adc.npy", recorded())
    expected = np.concatenate(printed(process("adc.npy")))
    write_sensor(frontend=frontend)
    np.save("adc.npy", scale * recorded())
    found = np.concatenate(printed(process("adc.npy")))
    assert found[:, :5] == pytest.approx(expected[:, :5], abs=0.11)
    assert np.isnan(found[:, 5]).all()
    hann_loss = 1.5**2
    snr = 100**2 / (2 * 20**2) * SAMPLES * CHIRPS / hann_loss
    assert expected[:, 4] == pytest.approx([10 * np.log10(snr)] * 3, abs=1)


def test_values_that_are_no_counts_are_not_sifted_by_an_rcs_that_means_nothing(process):
    np.save("adc.npy", recorded() + 0.5)
    expected = np.concatenate(printed(process("adc.npy")))
    Path("strict.yaml").write_text("clutter: {max_rcs_dbsm: 200, margin_db: 100}")
    found = np.concatenate(printed(process("adc.npy --processing strict.yaml")))
    assert np.array_equal(found, expected, equal_nan=True)


def test_a_frame_of_zeros_has_no_detections(process):
    np.save("adc.npy", 0 * recorded()[0])
    assert "frame 0: 0 detections" in process("adc.npy -o out").out


def test_the_processing_file_is_followed(process):
    np.save("adc.npy", recorded() + 1000 * np.exp(0.5j * np.arange(SAMPLES)))
    assert printed(process("adc.npy"))[0][0, 1] == 0
    Path("moving.yaml").write_text("remove_static_clutter: true")
    assert_targets(process("adc.npy --processing moving.yaml --frames 1"), TARGETS[:1])


def test_files_hold_maps_in_counts_and_detections_without_rcs(process):
    np.save("adc.npy", recorded())
    assert process("adc.npy -o out").status == 0
    info = json.loads(Path("out/capture/info.json").read_text())
    assert (info["format"], info["format_version"]) == ("radar_sim_ros/capture", 1)
    assert load_sensor(info["sensor"]) == load_sensor("radar.yaml")
    for index, (distance, range_rate, azimuth) in enumerate(TARGETS):
        with np.load(f"out/capture/{index:06d}.npz", allow_pickle=False) as frame:
            assert set(frame.files) == {"index", "range_doppler", "range_azimuth", "points"}
            power, beams, points = frame["range_doppler"], frame["range_azimuth"], frame["points"]
        row, column = np.unravel_index(power.argmax(), power.shape)
        assert info["axes"]["range"][row] == pytest.approx(distance, abs=0.25)
        assert info["axes"]["range_rate"][column] == pytest.approx(range_rate, abs=0.5)
        bearing = np.degrees(info["axes"]["azimuth"][beams[row].argmax()])
        assert bearing == pytest.approx(azimuth, abs=1.5)
        assert [power.max(), beams.max()] == pytest.approx([20 * np.log10(100)] * 2, abs=2)
        assert points["range"][0] == pytest.approx(distance, abs=0.05)
        assert np.isnan(points["rcs"]).all()
    with Image.open("out/capture/first_frame.png") as picture:
        picture.verify()


def test_results_are_replaced_only_when_asked_and_other_files_never(process):
    np.save("adc.npy", recorded())
    process("adc.npy -o out")
    Path("out/capture/notes.txt").touch()
    assert "--overwrite" in process("adc.npy -o out").err
    assert process("adc.npy -o out --overwrite --frames 1").status == 0
    left = {path.name for path in Path("out/capture").iterdir()}
    assert left == {"000000.npz", "first_frame.png", "info.json", "notes.txt"}
    Path("out/capture/info.json").write_text("{}")
    assert "never overwritten" in process("adc.npy -o out --overwrite").err


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("absent.npy", ["absent.npy: No such file"]),
        (".", ["Is a directory"]),
        ("radar.yaml", ["radar.yaml", ".bin, .mat, .npy"]),
        ("short.npy", ["short.npy", "(16, 2, 4, 60)", "64 samples, 16 chirps", "--axes"]),
        ("real.npy", ["real.npy", "real, so"]),
        ("twice.npy", ["--axes frames,chirps,rx,samples,tx or --axes tx,chirps,rx,samples,frames"]),
        ("nan.npy", ["nan.npy: frame 0", "NaN"]),
        ("objects.npy", ["objects.npy", "numbers"]),
        ("cut.npy", ["cut.npy: is truncated"]),
        ("cut.mat", ["cut.mat: is truncated"]),
        ("empty.npy", ["empty.npy: is truncated"]),
        ("empty.mat", ["empty.mat: is truncated"]),
        ("empty.bin --lanes 2", ["empty.bin: is truncated", "32768 bytes"]),
        ("empty.bin", ["--lanes 2", "--lanes 4"]),
        ("empty.bin --lanes 3", ["--lanes 2", "--lanes 4"]),
        ("hdf5.mat", ["hdf5.mat", "-v7"]),
        ("two.mat", ["left (16, 2, 4, 64)", "--variable"]),
        ("two.mat --variable lefts", ["'lefts'", "'left'"]),
        ("two.mat --variable note", ["note", "numbers"]),
        ("adc.npy --lanes 2", ["--lanes", ".bin"]),
        ("adc.npy --axes chirp,tx,rx,samples", ["'chirp'", "'chirps'"]),
        ("adc.npy --axes chirps,tx,channels,samples", ["tx more than once"]),
        ("adc.npy --axes samples,tx,rx,chirps", ["(16, 2, 4, 64)", "does not fit"]),
        ("adc.npy --processing radar.yaml", ["radar.yaml", "unknown key"]),
    ],
)
def test_bad_input_is_named_and_nothing_is_made(process, line, named):
    cube = recorded()[0]
    arrays = {"adc": cube, "short": cube[..., :60], "real": cube.real, "nan": cube * np.nan}
    arrays |= {"twice": [cube.transpose(0, 2, 3, 1)] * 2, "objects": [{}]}
    for name, array in arrays.items():
        np.save(name, array)
    scipy.io.savemat("two.mat", {"left": cube, "right": cube, "note": "a test"})
    scipy.io.savemat("adc.mat", {"adc": cube}, do_compression=True)
    for suffix in ("npy", "mat"):
        Path(f"cut.{suffix}").write_bytes(Path(f"adc.{suffix}").read_bytes()[:5000])
    for suffix in ("npy", "mat", "bin"):
        Path(f"empty.{suffix}").touch()
    Path("hdf5.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    outcome = process(f"{line} -o out")
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert [word for word in named if word not in outcome.err] == []
    assert not Path("out").exists()


def test_a_matlab_array_beyond_the_limit_is_refused_unread(process, monkeypatch):
    scipy.io.savemat("adc.mat", {"adc": recorded()})
    monkeypatch.setattr("radar_sim_ros.capture.array_files.MAX_MAT_VALUES", 20_000)
    monkeypatch.delattr(scipy.io, "loadmat")
    assert "adc.mat: adc has 24,576 values, and the limit is 20,000" in process("adc.mat").err


def test_a_mapped_array_does_not_stay_in_memory(tmp_path):
    sensor, path = load_sensor("awr1843"), tmp_path / "adc.npy"
    np.save(path, np.ones((20, *sensor.cube_shape), np.complex64))
    capture = open_capture(path, sensor, ReadOptions())
    assert all((capture.cube(index) == 1).all() for index in range(capture.frames))
    [resident] = [m.rss for m in psutil.Process().memory_maps() if m.path == str(path)]
    assert resident < path.stat().st_size / 10


def test_more_live_lanes_than_receivers_are_refused(process):
    write_sensor(n_rx=2)
    write_bin(recorded(), 4)
    assert "4 of the 4 --lanes hold data" in process("adc.bin --lanes 4").err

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


PROFILE = """% Platform:xWR{}xx
channelCfg 15 5 0
adcCfg 2 1
adcbufCfg -1 0 {} {} 1
profileCfg 0 77 20 0 40 0 0 21 1 64 4000 0 0 30
chirpCfg 0 0 0 0 0 0 0 1
chirpCfg 1 1 0 0 0 0 0 4
frameCfg 0 1 16 0 50 1 0
"""


@pytest.mark.parametrize(
    ("chip", "swap", "by_receiver", "q_first", "option"),
    [
        (18, 1, 1, True, ""),
        (18, 0, 1, False, ""),
        (18, 1, 1, True, "--swap-iq --lanes 2"),
        (18, 0, 1, True, "--swap-iq"),
        (18, 1, 1, False, "--no-swap-iq"),
        (18, 1, 0, True, ""),
        (14, 1, 0, True, ""),
        (14, 0, 1, False, ""),
    ],
)
def test_a_dca1000_file_is_read_as_its_profile_says_unless_an_option_differs(
    radar_sim, chip, swap, by_receiver, q_first, option
):
    Path("my.cfg").write_text(PROFILE.format(chip, swap, by_receiver))
    buffer = recorded() if by_receiver else recorded().swapaxes(-1, -2)
    words = []
    for lanes in buffer.reshape(-1, 4 if chip == 14 else 2):
        words += [*lanes.imag, *lanes.real] if q_first else [*lanes.real, *lanes.imag]
    np.array(words, "<i2").tofile("adc.bin")
    assert_targets(radar_sim(f"process adc.bin --sensor my.cfg {option}"))


def test_a_profiles_sample_swap_does_not_apply_to_an_array(radar_sim):
    Path("my.cfg").write_text(PROFILE.format(18, 1, 1))
    np.save("adc.npy", recorded())
    assert_targets(radar_sim("process adc.npy --sensor my.cfg"))


def test_each_subframe_is_read_from_its_part_of_a_frame(radar_sim):
    subframes = """profileCfg 1 77 20 0 40 0 0 21 1 32 4000 0 0 30
        chirpCfg 2 2 1 0 0 0 0 1
        advFrameCfg 2 0 0 1 0
        subFrameCfg 0 0 2 1 16 10 0 1 1 10
        subFrameCfg 1 0 0 2 16 40 0 1 1 40"""
    Path("my.cfg").write_text(PROFILE.format(18, 0, 1) + subframes)
    short, whole = recorded()[::-1, :, 0, :, :32], recorded()
    write_bin(np.hstack([short.reshape(3, -1), whole.reshape(3, -1)])[:, None], 2)
    assert_targets(radar_sim("process adc.bin --sensor my.cfg --subframe 1"))
    assert radar_sim("process adc.bin --sensor my.cfg -o out").status == 0
    for number, distance in enumerate([15, 6]):
        with np.load(f"out/subframe_{number}/capture/000000.npz") as frame:
            assert frame["points"]["range"][0] == pytest.approx(distance, abs=0.1)
    np.save("adc.npy", whole)
    assert "--subframe N" in radar_sim("process adc.npy --sensor my.cfg").err


def packets(header):
    """Those of `adc.bin`, as the card sends them or with mmWave Studio's length field."""
    write_bin(recorded(), 2)
    data, made = Path("adc.bin").read_bytes(), []
    for number, start in enumerate(range(0, len(data), 1456), start=1):
        payload = data[start : start + 1456]
        fields = struct.pack("<II", number, len(payload))[: header - 6]
        made.append(fields + start.to_bytes(6, "little") + payload)
    return made


@pytest.mark.parametrize("header", [14, 10])
def test_packets_are_put_in_order_and_lost_ones_are_reported(process, header):
    sent = packets(header)
    clean = printed(process("adc.bin --lanes 2"))
    arrived = [sent[1], sent[0], *sent[2:30], *sent[32:50], sent[49], *sent[50:]]
    Path("adc.bin").write_bytes(b"".join(arrived))
    outcome = process("adc.bin --lanes 2")
    assert_targets(outcome)
    assert all(np.array_equal(printed(outcome)[n], clean[n], equal_nan=True) for n in (0, 2))
    for note in (f"{header}-byte headers", "1 out of order", "1 repeated", "2 lost", "in frame 1;"):
        assert note in outcome.out


def test_a_damaged_packet_header_is_named(process):
    sent = packets(14)
    for damaged in (b"\xff" * 14, sent[20][:8] + b"\xff" * 6):
        Path("adc.bin").write_bytes(b"".join([*sent[:20], damaged + sent[20][14:], *sent[21:]]))
        assert "damaged packet header" in process("adc.bin --lanes 2").err


@pytest.mark.parametrize("header", [0, 14])
@pytest.mark.parametrize("name", ["raw", "raw/adc_Raw_0.bin"])
def test_a_split_recording_is_read_through_all_its_parts(process, name, header):
    sent = packets(14)
    Path("raw").mkdir()
    for number in range(12):
        part = (packet[14 - header :] for packet in sent[6 * number : 6 * number + 6])
        Path(f"raw/adc_Raw_{number}.bin").write_bytes(b"".join(part))
    assert_targets(process(f"{name} --lanes 2"))
    Path("raw/adc_Raw_5.bin").unlink()
    assert "adc_Raw_5.bin is missing" in process(f"{name} --lanes 2").err


@pytest.mark.parametrize("suffix", ["npy", "mat", "bin"])
def test_a_folder_is_read_in_the_order_of_its_numbers(process, suffix):
    Path("frames").mkdir()
    for name, frame in zip(["f2", "f10", "F11"], recorded(), strict=True):
        np.save("adc.npy", frame)
        scipy.io.savemat("adc.mat", {"adc": frame})
        write_bin(frame, 2)
        Path(f"adc.{suffix}").rename(f"frames/{name}.{suffix}")
    Path("frames/notes.txt").touch()
    Path(f"frames/._f2.{suffix}").touch()
    line = "frames --lanes 2" if suffix == "bin" else "frames"
    assert_targets(process(line))
    assert_targets(process(f"{line} --frames 2"), TARGETS[:2])
    Path(f"frames/f3.{suffix}").touch()
    assert f"f3.{suffix}: is truncated" in process(line).err


@pytest.mark.parametrize(
    ("coded", "named"),
    [
        (lambda a: a + 2**15, "16-bit offset binary"),
        (lambda a: a + 2**11, "12-bit offset binary"),
        (lambda a: a % 2**12, "int12 stored unsigned"),
        (lambda a: a % 2**16, "int16 stored unsigned"),
    ],
)
@pytest.mark.parametrize("line", ["adc.npy", "adc.bin --lanes 2"])
def test_unsigned_samples_are_named_and_get_their_sign(process, line, coded, named):
    np.save("adc.npy", coded(recorded().real) + 1j * coded(recorded().imag))
    write_bin(recorded(), 2)
    coded(np.fromfile("adc.bin", "<i2").astype(int)).astype("<u2").tofile("adc.bin")
    options = ReadOptions(lanes=2 if "bin" in line else None)
    capture = open_capture(Path(line.split()[0]), load_sensor("radar.yaml"), options)
    assert np.array_equal(capture.cube(2), recorded()[2].reshape(CHIRPS, 8, -1).transpose(2, 0, 1))
    assert (named in process(line).out) != ("bin" in line and named.startswith("int16"))


@pytest.mark.parametrize("gain", [150, 1e3, 1e5])
def test_a_strong_or_clipped_signal_is_not_taken_for_offset_binary(process, gain):
    parts = (gain * recorded().view(float)).clip(-(2**15), 2**15 - 1)
    write_bin(parts.view(complex), 2)
    assert process("adc.bin --lanes 2").out.startswith("adc.bin: DCA1000 with 2 lanes; 3 frames")


def test_a_cut_dca1000_file_names_the_option_that_reads_its_whole_frames(process):
    write_bin(recorded(), 2)
    Path("adc.bin").write_bytes(Path("adc.bin").read_bytes()[:-101])
    unusable_error = process("adc.bin --lanes 2").err
    assert "adc.bin: is truncated" in unusable_error
    assert "--frames 2" in unusable_error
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


def test_values_that_are_not_adc_counts_skip_the_rcs_clutter_test(process):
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
        (".", ["holds .bin and .mat and .npy files"]),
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

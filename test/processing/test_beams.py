import numpy as np
import pytest
from processing.analytic import array, awr1843

from radar_sim_ros import load_sensor
from radar_sim_ros.processing import beams
from radar_sim_ros.processing.angles import from_cosines
from radar_sim_ros.processing.beamformer import Beamformer
from radar_sim_ros.processing.beams import Beams

SPANS = {
    "flat": ([0, 1, 0], [0, 1, 0]),
    "raised transmitters": ([0, 1, 0.1], [0, 1, 0]),
    "raised receivers": ([0, 1, 0], [0, 1, 0.1]),
    "tall": ([0, 1, 1], [0, 1, 1]),
    "curved": ([0.2, 1, 0.1], [0.2, 1, 0.1]),
}


@pytest.mark.parametrize("shape", SPANS)
@pytest.mark.parametrize(("mimo", "n_rx"), [("tdm", 3), ("bpm", 9), ("ddm", 4), ("ddm", 7)])
def test_beams_are_the_matched_filters_of_any_array(shape, mimo, n_rx):
    rng = np.random.default_rng(0)
    tx, rx = (
        0.01 + 0.02 * rng.random((n, 3)) * s for n, s in zip((4, n_rx), SPANS[shape], strict=True)
    )
    antennas = {"tx": tx.tolist(), "rx": rx.tolist()}
    sensor = awr1843(antennas=antennas, waveform={"mimo": mimo, "chirps": 12})
    grid = np.stack(np.meshgrid(np.linspace(-0.8, 0.8, 9), np.linspace(-0.5, 0.5, 21)), axis=-1)
    length = sensor.round_length
    snapshots = (rng.normal(size=(5, length, n_rx, 2)) @ [1, 1j]).astype(np.complex64)

    ways = from_cosines(grid.reshape(-1, 2)) / sensor.waveform.wavelength
    out, back = (np.exp(-2j * np.pi * ways @ end.T) for end in (tx, rx))
    turns = np.exp(2j * np.pi * np.outer(np.arange(length), np.arange(length)) / length)
    waves = np.einsum("hs,st,bt,br->hbsr", turns, sensor.code, out, back)
    energy = n_rx * np.sum(abs(sensor.code) ** 2)
    expected = abs(np.einsum("hbsr,csr->chb", waves.conj(), snapshots) / energy) ** 2
    found = np.square(Beams(sensor, grid)(snapshots.reshape(5, -1))).sum(axis=2)
    found = found.reshape(expected.shape)
    np.testing.assert_allclose(found, expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize("layout", ["cascade", "receivers with 32 grating lobes"])
def test_a_search_of_sectors_finds_what_a_search_of_every_beam_does(layout, monkeypatch):
    sparse = array([(y, 0) for y in range(32)], [(32 * y, 0) for y in range(4)])
    short = {"waveform": {"chirps": 8}}
    sensor = load_sensor(layout) if layout == "cascade" else awr1843(antennas=sparse, **short)
    quick, rng = Beamformer(sensor), np.random.default_rng(0)
    with monkeypatch.context() as patch:
        patch.setattr(beams, "SECTORS", 10**6)
        thorough = Beamformer(sensor)
    cosines = rng.uniform(-0.7, 0.7, (3, 40, 2)) * quick.limits
    length, ends = sensor.round_length, (sensor.antennas.tx, sensor.antennas.rx)
    ways = from_cosines(cosines) / sensor.waveform.wavelength
    out, back = (np.exp(-2j * np.pi * ways @ np.transpose(end)) for end in ends)
    out *= np.exp(2j * np.pi * rng.integers(0, length, (3, 40, 1)) * np.arange(length) / length)
    snapshots = np.einsum("w,wct,wcr->ctr", [1, 0.7, 0.5], out, back).astype(np.complex64)
    found = []
    for beamformer in (quick, thorough):
        own = beamformer(snapshots.reshape(40, -1), np.full(40, 1e-4, np.float32))
        found.append(own[np.arange(40), own[..., 2].argmax(axis=1), :2])
    np.testing.assert_allclose(*found, atol=1e-4)

import numpy as np
import pytest
from processing.analytic import awr1843

from radar_sim_ros.processing.angles import from_cosines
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
    found = Beams(sensor, grid)(snapshots.reshape(5, -1))
    np.testing.assert_allclose(found, expected, atol=1e-4 * expected.max())

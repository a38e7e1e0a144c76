import numpy as np
import pytest

from radar_sim_ros.base.cpu_fft import dft, places_of_modes, roots_of_unity, transform_columns
from radar_sim_ros.base.device import HOST


@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize(
    "shape", [(1, 4), (2, 8), (3, 255, 8), (2, 960, 16), (128, 12), (14, 4), (19, 8), (16, 3)]
)
def test_the_transform_of_a_view_is_numpys_and_leaves_the_rest_alone(shape, inverse):
    parts = np.random.default_rng(0).standard_normal((*shape[:-1], shape[-1] + 1, 2), np.float32)
    whole, axis = parts.view(np.complex64)[..., 0], len(shape) - 2
    before = whole.astype(complex)
    expected = (
        np.fft.ifft(before, None, axis, "forward") if inverse else np.fft.fft(before, None, axis)
    )
    error = dft(whole[..., 1:], axis, inverse) - expected[..., 1:]
    assert np.linalg.norm(error) < 2e-7 * np.linalg.norm(expected)
    assert np.array_equal(whole[..., 0], before[..., 0])


@pytest.mark.parametrize("rows", [12, 15, 128, 450])
def test_the_fft_in_lanes_is_numpys_and_clears_its_input(rows):
    block = np.random.default_rng(0).standard_normal((3, rows, 2, 4), np.float32)
    expected = np.fft.ifft(block[:2, :, 0] + 1j * block[:2, :, 1], axis=1, norm="forward")
    done = np.empty_like(block)
    arguments = block.ravel(), done.ravel(), roots_of_unity(rows), 2
    HOST.run(transform_columns, (), *arguments, rows=rows, lanes=4)
    done = done[:, places_of_modes(rows)]
    np.testing.assert_allclose(done[:2, :, 0] + 1j * done[:2, :, 1], expected, atol=1e-4)
    assert not block[:2].any() and block[2].all()

import numpy as np
import pytest
from scipy import stats

from radar_sim_ros.synthesis.gaussian import fill_normal


@pytest.fixture(scope="module")
def values():
    values = np.empty((2**10, 2**13), np.float32)
    fill_normal(0, values, np.ones(len(values)))
    return values.ravel()


def test_the_numbers_are_gaussian_far_into_both_tails(values):
    edges = np.r_[-np.inf, np.linspace(-4.6, 4.6, 47), np.inf]
    expected = len(values) * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(values, edges)[0], expected).pvalue > 1e-3
    assert values.var(dtype=float) == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("lag", [1, 2, 3, 4, 2**13])
def test_numbers_of_one_random_word_or_of_adjacent_rows_are_independent(values, lag):
    for moment in (values[: 2**20], values[: 2**20] ** 2):
        assert abs(np.corrcoef(moment[lag:], moment[:-lag])[0, 1]) < 4 / 2**10

"""The random counts of a stream, and the rows that are kept for the fourth moments."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from csdr._design.draws import _draw_poisson
from csdr._moments.scan import sample_far_rows


def test_a_streams_counts_are_poisson_to_the_last():
    counts = _draw_poisson(200_000, np.random.default_rng(0))
    expected = np.append(stats.poisson.pmf(range(6), 1), stats.poisson.sf(5, 1))
    for part in counts, counts[-20_000:]:
        seen = np.bincount(part.clip(max=6).astype(int))
        assert stats.chisquare(seen, len(part) * expected).pvalue > 1e-3
    assert abs(np.corrcoef(counts[1:], counts[:-1])[0, 1]) < 0.01


@pytest.mark.parametrize("weighted", [False, True])
def test_far_rows_stand_for_all_the_rows(weighted):
    rng = np.random.default_rng(0)
    fourth = rng.standard_t(3, 100_000) ** 4
    weights = rng.uniform(0, 2, len(fourth)) if weighted else np.ones(len(fourth))
    rows, chance = sample_far_rows(fourth.copy(), weights if weighted else None, 2000)
    assert 1700 < len(rows) <= 2000
    assert chance[rows == fourth.argmax()] == [1]
    assert_allclose((weights * fourth)[rows] @ (1 / chance), weights @ fourth, rtol=0.01)
    assert_allclose(weights[rows] @ (1 / chance), weights.sum(), rtol=0.1)

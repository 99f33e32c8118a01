import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import GroupKFold
from support import make_data

import csdr
from csdr.datasets import make_paper_model

SOFT = csdr.SoftEnvelopeSDR(1)


def test_did_w_help():
    X, y, W, _ = make_paper_model(1, 300, 40, a=2, random_state=0)
    X = X @ stats.special_ortho_group.rvs(40, random_state=0)  # or sparsity would leave W no work
    noise = np.random.default_rng(1).standard_normal(300)
    helped, useless = (
        csdr.did_w_help(csdr.SoftEnvelopeSDR(1), X, y, W=w, random_state=0) for w in (W, noise)
    )
    assert helped.interval[0] > 0
    assert "W helped" in repr(helped)
    assert useless.interval[0] < 0 < useless.interval[1]
    assert_allclose(helped.score_without, useless.score_without)
    differences = helped.fold_scores @ [1, -1]
    assert_allclose(helped.standard_error, np.sqrt((1 / 20 + 1 / 4) * differences.var(ddof=1)))
    assert_allclose(helped.p_value, stats.t.sf(differences.mean() / helped.standard_error, 19))
    assert helped.p_value < 0.025 < useless.p_value


def test_did_w_help_with_labels_and_groups():
    X, y, W = make_data()
    sdr, labels = (
        csdr.TwoStageSDR(1, n_bootstrap=10, random_state=0),
        np.digitize(y, [-0.5, 0.5]) + 0.5,
    )
    found = csdr.did_w_help(sdr, X, labels, W=W, cv=GroupKFold(3), groups=np.arange(300) % 6)
    assert found.fold_scores.shape == (3, 2)
    assert found.metric == "negative log loss"
    assert found.fold_scores.min() > np.log(1 / 2)


def test_a_numpy_number_of_folds():
    X, y, W = make_data()
    found, expected = (
        csdr.did_w_help(SOFT, X, y, W=W, cv=k, random_state=0) for k in (np.int8(3), 3)
    )
    assert_allclose(found.fold_scores, expected.fold_scores)


def test_ten_numbers_are_not_ten_classes():
    X, y, W = make_data(10, 2)
    assert csdr.did_w_help(SOFT, X, y, W=W).metric == "R^2"


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("events", [3, 12])
def test_rare_events_are_scored_by_their_probabilities(events):
    X, y, W = make_data()
    found = csdr.did_w_help(SOFT, X, y > np.sort(y)[-events - 1], W=W, random_state=0)
    assert len(np.unique(found.fold_scores)) > 20
    assert -0.2 < found.score_with < 0

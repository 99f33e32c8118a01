"""Pickles. Those in stored/ come from releases, and every later version must load them.

Never write them again. For a new format, raise PICKLE_FORMAT, add a migration, and run
stored_cases.py to add a folder.
"""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from stored_cases import CASES, REST, routed
from support import ESTIMATORS, SLICED, assert_same_fit, each, extras, fit, make_data

import csdr
from csdr._data.targets import SampleSize
from csdr._estimators.persistence import PICKLE_FORMAT
from csdr._inference import gathering
from csdr._inference.tails import measure_tails
from csdr._moments import scan
from csdr._moments.summary import Probe

STORED = Path(__file__).parents[1] / "stored"
PIMA = csdr.datasets.load_pima()
X, y, W = PIMA.data, PIMA.target, np.digitize(PIMA.W, [0.3, 0.6])


class PlainUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.startswith("numpy") or (module == "csdr" and name in csdr.__all__)
        return super().find_class(module, name)


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("format1/*.pickle")), ids=lambda path: path.stem
)
def test_stored_models_load_and_go_on(path):
    cls = getattr(csdr, path.stem)
    stored, scores = pickle.loads(path.read_bytes())
    assert type(stored) is cls
    assert stored.get_params().keys() == cls().get_params().keys()
    assert_allclose(stored.transform(X[:5]), scores, rtol=1e-10)
    assert "Loadings" in stored.summary()
    if hasattr(stored, "partial_fit"):
        stored.partial_fit(X[REST], y[REST], **extras(stored, W[REST]))
        chosen = {"nu": stored.nu_, "xi": stored.xi_} if cls is csdr.TwoStageSDR else {}
        assert_same_fit(stored, fit(stored, X, y, W, **chosen))


def assert_same_results(found, recorded, refitted):
    """A release may improve a robust null law. A stored fit must then agree with a new one."""
    for name in recorded:
        expected = refitted if name.startswith("robust") else recorded
        assert_allclose(found[name], expected[name], rtol=1e-8, atol=1e-10, err_msg=name)


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/cases/*")), ids=lambda path: f"{path.parts[-3]}-{path.stem}"
)
def test_stored_cases_give_what_they_gave(path, monkeypatch):
    if path.parts[-3] == "format1":  # it lacks the moments for weights, products and families
        monkeypatch.setattr(SampleSize, "uneven", False)
        monkeypatch.setattr(scan, "Probe", lambda *fields: Probe(*fields[:-1], fields[-1] ** 0))
        monkeypatch.setattr("csdr._inference.square_laws.products_test", lambda *_: None)
        monkeypatch.setattr(gathering, "measure_tails", lambda *given, **_: measure_tails(*given))
    case, record = CASES[path.stem], pickle.loads(path.read_bytes())
    stored = pickle.loads(record["estimator"])
    assert stored.get_params(deep=False).keys() == type(stored)().get_params().keys()
    for name, value in record["attributes"].items():
        np.testing.assert_equal(getattr(stored, name), value, err_msg=name)
    fresh = case.learn(clone(stored), case.method, case.first)
    if "results" in record:
        is_current = path.parts[-3] == f"format{PICKLE_FORMAT}"
        today = record["results"] if is_current else case.results(fresh)
        assert_same_results(case.results(stored), record["results"], today)
    if "results" in record and hasattr(stored, "transform"):
        assert "Loadings" in stored.summary()
        features = stored.inverse_transform(record["results"]["scores"])
        assert_allclose(
            (features - stored.mean_) @ stored.components_.T, record["results"]["scores"]
        )
    if case.resumes:
        resumed, refitted = (
            case.results(case.learn(estimator, "partial_fit", REST))
            for estimator in (stored, pickle.loads(pickle.dumps(fresh)))
        )
        assert_same_results(resumed, record["resumed"], refitted)


@each(ESTIMATORS | {"bootstrap": csdr.TwoStageSDR(1, nu=[2, 3], n_bootstrap=9)})
@pytest.mark.parametrize("classes", [False, True])
def test_a_pickle_is_plain_and_does_not_grow_with_the_rows(estimator, classes):
    sizes = []
    for n in 500, 1900:
        X, y, W = make_data(n)
        y, W = (y > 0, W > 0) if classes else (y, W)
        data = pickle.dumps(fit(estimator, X, y, W))
        assert type(PlainUnpickler(io.BytesIO(data)).load()) is type(estimator)
        sizes.append(len(data))
    # CUME lists the weight of each of up to 2,000 slices.
    assert sizes[1] - sizes[0] < (8 * 1400 + 100 if isinstance(estimator, csdr.CUME) else 1000)


def test_the_current_format_has_every_case():
    stored = (STORED / f"format{PICKLE_FORMAT}" / "cases").glob("*")
    assert {path.stem for path in stored} == set(CASES)


def test_a_newer_format_is_refused():
    state = csdr.SIR().__getstate__() | {"_format": PICKLE_FORMAT + 1}
    with pytest.raises(ValueError, match="Upgrade csdr"):
        csdr.SIR().__setstate__(state)


def load(name):
    record = (STORED / "format1" / "cases" / f"{name}.pickle").read_bytes()
    return pickle.loads(pickle.loads(record)["estimator"])


def test_format_1_keeps_the_kind_of_weight_that_it_guessed():
    for name, kind in {
        "sir_continuous": "frequency",
        "sir_whole_weights": "frequency",
        "sir_stream_of_whole_weights": "frequency",
        "sir_fractional_weights": "sampling",
        "sir_stream_of_fractional_weights": "sampling",
    }.items():
        assert load(name).weight_type == kind


def test_format_1_keeps_numbered_columns():
    with pytest.raises(ValueError, match="same order"):
        load("sir_numbered").transform(CASES["sir_numbered"].X.iloc[:, ::-1])


def test_requests_for_metadata_are_stored_as_plain_data():
    for estimator in routed(csdr.SoftEnvelopeSDR()), load("soft_routed"):
        loaded = PlainUnpickler(io.BytesIO(pickle.dumps(estimator))).load()
        requests = clone(loaded).get_metadata_routing().fit.requests
        assert (requests["W"], requests["sample_weight"]) == ("marker", True)


@each(SLICED | {"bootstrap": csdr.TwoStageSDR(1, n_bootstrap=5)})
def test_a_stream_fed_row_by_row_stores_no_row(estimator):
    (X, y, W), stream = make_data(60, 4), clone(estimator)
    for row in np.arange(60)[:, np.newaxis]:
        stream.partial_fit(X[row], y[row] > 0, **extras(stream, W[row] > 0))
    assert not any(value.tobytes() in pickle.dumps(stream) for value in X.flat)


@pytest.mark.parametrize("cls", [csdr.SIR, csdr.PartialSIR])
def test_a_stream_of_many_classes_keeps_what_fit_keeps(cls):
    X, _, W = make_data(6000, 120)
    y, stream = (np.arange(6000) // 20).astype(str), cls(1)
    for rows in np.split(np.arange(6000), 3):
        stream.partial_fit(X[rows], y[rows], **extras(stream, W[rows] > 0))
    whole = fit(stream, X, y, W > 0)
    assert len(pickle.dumps(stream)) < 2.5 * len(pickle.dumps(whole))
    assert_allclose(stream.coordinate_test().p_value, whole.coordinate_test().p_value)

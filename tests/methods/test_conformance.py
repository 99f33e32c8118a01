"""Against R's dr 3.0.11.

A case records dr(y ~ X, method=method, nslices=..., group=..., pool=TRUE), with dr.test and
dr.coordinate.test on the result. The Pima and diabetes cases are in oracles/golden/. The others
are read from a folder `shared` beside the checkout, if there is one.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import SHARED, assert_same_directions, load_table

import csdr

HERE = Path(__file__).parents[1] / "oracles"
CASES = {
    path.stem: path for folder in (SHARED, HERE) for path in sorted(folder.glob("golden/*.json"))
}
ESTIMATORS = {
    "sir": csdr.SIR,
    "save": csdr.SAVE,
    "psir": csdr.PartialSIR,
    "psave": csdr.PartialSAVE,
}


def column(frame, spec):
    values = frame[spec["column"]].to_numpy()
    if spec["transform"] == "gt":
        return values > spec["threshold"]
    return np.log(values) if spec["transform"] == "log" else values


@pytest.fixture(params=CASES, scope="module")
def case(request):
    case = json.loads(CASES[request.param].read_text())
    frame = load_table(case["data_file"])
    X = np.column_stack([column(frame, spec) for spec in case["predictors"]])
    method, count = case["method"], case["n_identified"]
    if method.startswith("phd"):
        estimator = csdr.PHD(count, response="y" if method == "phdy" else "residual")
        return case, estimator.fit(X, column(frame, case["response"][0]))
    options = {"W": case["group_labels"]} if case["group"] else {"sample_weight": case["weights"]}
    return case, ESTIMATORS[method](count, n_slices=None, weight_type="frequency").fit(
        X, case["slice_labels"], **options
    )


def scale(case):
    """dr leaves the groups' shares out of partial SIR. They are a half each here."""
    return 2 if case["method"] == "psir" else 1


def test_eigenvalues_and_directions(case):
    case, fit = case
    assert_allclose(scale(case) * fit.eigenvalues_, case["eigenvalues"], rtol=0, atol=1e-8)
    assert_same_directions(fit.components_, case["directions"])


def test_dimension_tests(case):
    case, fit = case
    table, expected = fit.dimension_test(method="normal"), pd.DataFrame(case["dimension_tests"])
    rows = expected["null_dim"]
    assert_allclose(
        scale(case) * table.statistic[rows], expected["statistic"], rtol=1e-10, atol=1e-8
    )
    assert_allclose(table.df[rows], expected["df"])
    if scale(case) == 1:
        assert_allclose(table.p_value[rows], expected["p_value"], rtol=0, atol=1e-8)
    assert_allclose(fit.dimension_test().statistic, table.statistic)


def test_coordinate_tests(case):
    case, fit = case
    # With more contrasts than features, dr leaves out some of the chi-squares' weights.
    contrasts = max(case["nslices_used"] or [0]) - 1
    for expected in case["coordinate_tests"]:
        table = fit.coordinate_test([expected["dropped"]], dimension=expected["d"], method="normal")
        assert_allclose(table.statistic, expected["statistic"], rtol=1e-10, atol=1e-8)
        if expected["d"] or contrasts <= case["p"] or "save" in case["method"]:
            assert_allclose(table.p_value, expected["p_value"], rtol=0, atol=1e-8)

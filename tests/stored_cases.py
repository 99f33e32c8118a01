"""The estimators that each release stores in stored/, and what is recorded beside them.

python tests/stored_cases.py formatN    # adds the cases that the folder lacks
"""

import pickle
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import config_context

import csdr

PIMA = csdr.datasets.load_pima(as_frame=True)
FRAME = PIMA.data[["pregnant", "pressure", "mass", "insulin"]]
X, GLUCOSE, PEDIGREE = FRAME.to_numpy(), PIMA.data.glucose.to_numpy(), PIMA.W.to_numpy()
SICK, AGE = PIMA.target.to_numpy(), PIMA.data.age.to_numpy()
BAND = np.array(["normal", "raised", "high"])[np.digitize(GLUCOSE, [100, 140])]
ORDERED = pd.Categorical(BAND, ["normal", "raised", "high"], ordered=True)
COHORT = np.where(AGE > 55, None, np.where(AGE < 27, "young", "older"))
DATES = np.datetime64("2020-01-01") + GLUCOSE.astype("m8[D]")
WHOLE, FRACTIONAL = 1 + np.arange(392) % 3, 0.5 + np.arange(392) % 7 / 4
Y_EDGES, W_EDGES = {"slice_edges": [100, 120, 150]}, {"w_slice_edges": [0.3, 0.6]}
MIXED = FRAME.assign(
    cohort=COHORT, insulin=FRAME.insulin.where(AGE > 21), code=PEDIGREE + 9999 * (AGE > 60)
)
FIRST, REST = slice(250), slice(250, None)


class Case(NamedTuple):
    estimator: Any
    y: Any
    W: Any = None
    weights: Any = None
    X: Any = X
    method: str = "fit"
    resumes: bool = False
    first: Any = FIRST
    groups: Any = None

    def learn(self, estimator, method, rows):
        given = {"W": self.W, "sample_weight": self.weights, "groups": self.groups}
        extras = {name: values[rows] for name, values in given.items() if values is not None}
        return getattr(estimator, method)(self.X[rows], self.y[rows], **extras)

    def results(self, estimator):
        if hasattr(estimator, "reducer_"):
            predict = getattr(estimator, "predict_proba", estimator.predict)
            return {"predictions": predict(self.X[:20]), "shares": estimator.feature_importances_}
        found = {"scores": np.asarray(estimator.transform(self.X[:5]))}
        found |= {"eigenvalues": estimator.eigenvalues_, "n_samples": estimator.n_samples_}
        if vars(estimator).get("_evidence"):
            for name in "dimension_test", "coordinate_test":
                table = getattr(estimator, name)(method="normal")
                found[name] = np.array([table.statistic, table.df, table.p_value])
                found[f"robust_{name}"] = getattr(estimator, name)().p_value
        if vars(estimator).get("_sandwich"):
            found["wald"] = estimator.coordinate_test().statistic
        return found


def stream(*args, **options):
    return Case(*args, **options, method="partial_fit", resumes=True)


def routed(estimator):
    with config_context(enable_metadata_routing=True):
        return estimator.set_fit_request(W="marker", sample_weight=True)


SEARCH = {"n_bootstrap": 8, "xi": [0.2, 0.8], "random_state": 0}
FIXED = {"nu": 3, "xi": 0.4}
CASES = {
    "sir_continuous": Case(csdr.SIR(), GLUCOSE),
    "sir_named": Case(csdr.SIR(2).set_output(transform="pandas"), GLUCOSE, X=FRAME),
    "sir_numbered": stream(csdr.SIR(1), BAND, X=pd.DataFrame(X, columns=[7, 5, 3, 1])),
    "sir_two_responses": Case(csdr.SIR(2), np.column_stack([GLUCOSE, AGE])),
    "sir_shrunk": Case(csdr.SIR(1, shrinkage=0.3), GLUCOSE),
    "sir_whole_weights": Case(csdr.SIR(1), GLUCOSE, weights=WHOLE),
    "sir_fractional_weights": Case(csdr.SIR(1), GLUCOSE, weights=FRACTIONAL),
    "sir_fit_on_edges": Case(csdr.SIR(2, **Y_EDGES), GLUCOSE, X=FRAME, resumes=True),
    "sir_stream_of_whole_weights": stream(csdr.SIR(2), BAND, weights=WHOLE),
    "sir_stream_of_fractional_weights": stream(csdr.SIR(2), BAND, weights=FRACTIONAL),
    "sir_stream_of_dates": stream(csdr.SIR(1, slice_edges=np.sort(DATES)[[130, 260]]), DATES),
    "sir_stream_that_waits": stream(csdr.SIR(1), SICK, first=np.flatnonzero(SICK[FIRST])),
    "sir_stream_of_merged_numbers": stream(csdr.SIR(1, n_slices=3), GLUCOSE // 20),
    "save_continuous": Case(csdr.SAVE(), GLUCOSE),
    "save_stream": stream(csdr.SAVE(2, **Y_EDGES), GLUCOSE, weights=WHOLE, X=FRAME),
    "dr_stream": stream(csdr.DirectionalRegression(2), BAND),
    "cume_continuous": Case(csdr.CUME(), GLUCOSE),
    "cume_stream_of_ordered_labels": stream(csdr.CUME(2), ORDERED),
    "phd_continuous": Case(csdr.PHD(2), GLUCOSE, weights=FRACTIONAL),
    "phd_residual": Case(csdr.PHD(2, response="residual"), GLUCOSE),
    "sparse_named": Case(csdr.SparseSIR(), GLUCOSE, X=FRAME),
    "partial_sir_continuous": Case(csdr.PartialSIR(), GLUCOSE, PEDIGREE),
    "partial_sir_stream": stream(csdr.PartialSIR(2, **Y_EDGES, **W_EDGES), GLUCOSE, PEDIGREE),
    "partial_save_continuous": Case(csdr.PartialSAVE(2), GLUCOSE, PEDIGREE),
    "partial_save_stream_of_labels": stream(csdr.PartialSAVE(1), SICK, AGE < 27),
    "two_stage_continuous": Case(csdr.TwoStageSDR(**SEARCH), GLUCOSE, PEDIGREE, X=FRAME),
    "two_stage_adaptive": Case(
        csdr.TwoStageSDR(search="adaptive", random_state=0), GLUCOSE, PEDIGREE
    ),
    "two_stage_leave_one_out": Case(
        csdr.TwoStageSDR(2, kernel="save", selection="loo", xi=[0.2, 0.8]), SICK, PEDIGREE
    ),
    "two_stage_stream": stream(
        csdr.TwoStageSDR(1, **SEARCH, **Y_EDGES, **W_EDGES), GLUCOSE, PEDIGREE
    ),
    "two_stage_stream_with_gaps": stream(csdr.TwoStageSDR(1, **FIXED), BAND, COHORT, WHOLE),
    "soft_continuous": Case(csdr.SoftEnvelopeSDR(), GLUCOSE, PEDIGREE, X=FRAME),
    "soft_save": Case(csdr.SoftEnvelopeSDR(2, kernel="save"), GLUCOSE, COHORT, FRACTIONAL),
    "soft_routed": Case(routed(csdr.SoftEnvelopeSDR(1)), BAND, PEDIGREE),
    "sir_learned_stream": stream(csdr.SIR(1, shrinkage="learned"), BAND),
    "sir_clusters": Case(csdr.SIR(), GLUCOSE, weights=FRACTIONAL, groups=AGE),
    "save_clusters": Case(csdr.SAVE(), SICK, groups=AGE),
    "soft_censored": Case(csdr.SoftEnvelopeSDR(), csdr.censored(AGE, SICK), PEDIGREE),
    "cpsir": Case(csdr.CPSIR(2), csdr.censored(AGE, SICK)),
    "forward": Case(csdr.ForwardSDR(), GLUCOSE, PEDIGREE, X=FRAME),
    "forward_regressor": Case(csdr.SDRRegressor(csdr.ForwardSDR(2)), GLUCOSE, X=MIXED),
    "pfc": Case(csdr.PFC(2, covariance="diagonal"), GLUCOSE),
    "lad": Case(csdr.LAD(), BAND),
    "ire": Case(csdr.IRE(2), GLUCOSE, weights=FRACTIONAL),
    "regressor": Case(csdr.SDRRegressor(csdr.SIR(2)), GLUCOSE, weights=FRACTIONAL, X=MIXED),
    "classifier": Case(csdr.SDRClassifier(training_only=["mass"]), BAND, PEDIGREE, X=MIXED),
}


def store(case, path):
    estimator = case.learn(case.estimator, case.method, case.first)
    record = {"estimator": pickle.dumps(estimator, protocol=4)}
    record["attributes"] = {k: v for k, v in vars(estimator).items() if k.endswith("_")}
    record["attributes"].pop("reducer_", None)
    if hasattr(getattr(estimator, "reducer_", estimator), "components_"):
        record["results"] = case.results(estimator)
    if case.resumes:
        record["resumed"] = case.results(case.learn(estimator, "partial_fit", REST))
    path.write_bytes(pickle.dumps(record, protocol=4))


if __name__ == "__main__":
    folder = Path(__file__).parent / "stored" / sys.argv[1] / "cases"
    folder.mkdir(parents=True, exist_ok=True)
    for name, case in CASES.items():
        if not (folder / f"{name}.pickle").exists():
            store(case, folder / f"{name}.pickle")

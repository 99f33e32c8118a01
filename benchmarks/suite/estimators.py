"""The asv suite: time and peak memory of every public estimator, selector and function."""

import numpy as np
import pandas as pd

import csdr
from csdr.datasets import load_pima, make_paper_model

SIZES = {"small": (250, 25), "large": (100_000, 50)}
THREADS = [1, 2]
WITH_W = ["PartialSIR", "PartialSAVE", "SoftEnvelopeSDR", "ForwardSDR"]
WITHOUT_W = [
    "SIR",
    "SAVE",
    "DirectionalRegression",
    "CUME",
    "PHD",
    "SparseSIR",
    "PFC",
    "LAD",
    "IRE",
]


class OnPaperModel:
    def draw(self, size):
        self.X, self.y, self.W, _ = make_paper_model(2, *SIZES[size], random_state=0)


class Fit(OnPaperModel):
    param_names = ("estimator", "size", "threads")
    params = (WITHOUT_W + WITH_W, list(SIZES), THREADS)

    def setup(self, name, size, threads):
        self.draw(size)
        self.estimator = getattr(csdr, name)(n_jobs=threads)
        self.extras = {"W": self.W} if name in WITH_W else {}

    def time_fit(self, *_):
        self.estimator.fit(self.X, self.y, **self.extras)

    def peakmem_fit(self, *_):
        self.time_fit()


class Selection(OnPaperModel):
    OPTIONS = {  # noqa: RUF012
        "bootstrap": {"n_components": 2},
        "adaptive": {"n_components": 2, "search": "adaptive"},
        "naive": {"n_components": 2, "envelope": "joint"},
        "second order": {
            "n_components": 2,
            "kernel": "save",
            "envelope_kernel": "save",
            "xi": 0.5,
            "nu": [2, 4, 8],
        },
        "bic": {"n_components": "bic", "nu": 9, "n_bootstrap": 1},
        "auto": {"nu": 9, "xi": 0.5},
    }
    param_names = ("selector", "size", "threads")
    params = (list(OPTIONS), list(SIZES), THREADS)

    def setup(self, name, size, threads):
        self.draw(size)
        self.estimator = csdr.TwoStageSDR(**self.OPTIONS[name], n_jobs=threads, random_state=0)

    def time_fit(self, *_):
        self.estimator.fit(self.X, self.y, W=self.W)

    def peakmem_fit(self, *_):
        self.time_fit()


class LeaveOneOut:
    param_names = ("size", "threads")
    params = (list(SIZES), THREADS)

    def setup(self, size, threads):
        pima = load_pima()
        X, y, W, _ = make_paper_model(1, 20_000, 7, random_state=0)
        self.X, self.y, self.W = (
            (pima.data, pima.target, pima.W) if size == "small" else (X, y > 0, W)
        )
        grid = {"nu": range(2, 8), "xi": np.arange(1, 10) / 10}
        self.estimator = csdr.TwoStageSDR(2, kernel="save", selection="loo", **grid, n_jobs=threads)

    def time_fit(self, *_):
        self.estimator.fit(self.X, self.y, W=self.W)

    def peakmem_fit(self, *_):
        self.time_fit()


class AfterFit(OnPaperModel):
    param_names = ("size", "threads")
    params = (list(SIZES), THREADS)

    def setup(self, size, threads):
        self.draw(size)
        self.sir = csdr.SIR(2, slice_edges=np.linspace(-4, 4, 9), n_jobs=threads).fit(
            self.X, self.y
        )

    def time_transform(self, *_):
        self.sir.transform(self.X)

    def peakmem_transform(self, *_):
        self.time_transform()

    def time_partial_fit(self, *_):
        self.sir.partial_fit(self.X, self.y)

    def time_ladle(self, *_):
        csdr.ladle(self.sir, self.X, self.y, random_state=0)

    def time_bootstrap_intervals(self, *_):
        csdr.bootstrap_intervals(self.sir, self.X, self.y, random_state=0)

    def peakmem_bootstrap_intervals(self, *_):
        self.time_bootstrap_intervals()

    def time_permutation_test(self, *_):
        csdr.permutation_test(
            self.sir, self.X, self.y, n_permutations=32, max_dimension=1, random_state=0
        )


class Reading(OnPaperModel):
    param_names = ("estimator",)
    params = (["SIR", "SAVE", "PHD"],)

    def setup(self, name):
        self.draw("small")
        self.estimator = getattr(csdr, name)(2).fit(self.X, self.y)

    def time_dimension_test(self, _):
        self.estimator.dimension_test()

    def time_coordinate_test(self, _):
        self.estimator.coordinate_test()

    def time_summary(self, _):
        repr(self.estimator.summary())


class Wide:
    param_names = ("estimator",)
    params = (["SIR", "SparseSIR"],)

    def setup(self, name):
        self.X = np.random.default_rng(0).standard_normal((100, 2000))
        self.estimator = getattr(csdr, name)(1)

    def time_fit(self, _):
        self.estimator.fit(self.X, self.X[:, :5].sum(axis=1))

    def peakmem_fit(self, name):
        self.time_fit(name)


class DidWHelp(OnPaperModel):
    def setup(self):
        self.draw("small")

    def time_did_w_help(self):
        csdr.did_w_help(csdr.SoftEnvelopeSDR(), self.X, self.y, W=self.W, random_state=0)


class StreamsAndFrames(OnPaperModel):
    def setup(self):
        self.draw("large")
        self.frame = pd.DataFrame(self.X).add_prefix("x")
        self.row, self.fitted = self.frame[:1], csdr.SIR(2).fit(self.frame, self.y)

    def time_small_chunks(self):
        stream = csdr.SIR(2, slice_edges=np.linspace(-2, 2, 9))
        for start in range(0, 20_000, 200):
            stream.partial_fit(self.X[start : start + 200], self.y[start : start + 200])
        stream.transform(self.X[:1])

    def time_fit_of_a_frame(self):
        csdr.SIR(2).fit(self.frame, self.y)

    def time_transform_of_one_row(self):
        self.fitted.transform(self.row)


class Predictors(OnPaperModel):
    param_names = ("predictor", "size")
    params = (["SDRRegressor", "SDRClassifier"], list(SIZES))

    def setup(self, name, size):
        self.draw(size)
        self.y = self.y if name == "SDRRegressor" else self.y > 0
        self.predictor = getattr(csdr, name)().fit(self.X, self.y, W=self.W)

    def time_fit(self, *_):
        self.predictor.fit(self.X, self.y, W=self.W)

    def time_predict(self, *_):
        self.predictor.predict(self.X)


class Designs(OnPaperModel):
    param_names = ("size",)
    params = (list(SIZES),)

    def setup(self, size):
        self.draw(size)
        self.rows = np.arange(len(self.y))

    def time_sampling_weights(self, _):
        csdr.SIR().fit(self.X, self.y, sample_weight=1 + self.rows % 7)

    def time_clusters(self, _):
        csdr.SIR().fit(self.X, self.y, groups=self.rows // 5)

    def time_censored(self, _):
        csdr.CPSIR().fit(self.X, csdr.censored(self.y, self.rows % 3 > 0))


class ManyResponses(OnPaperModel):
    param_names = ("estimator",)
    params = (["SIR", "SoftEnvelopeSDR"],)

    def setup(self, name):
        self.draw("small")
        count, self.extras = (10_000, {}) if name == "SIR" else (200, {"W": self.W})
        self.Y = self.y[:, np.newaxis] + np.random.default_rng(0).standard_normal((250, count))
        self.counts = np.random.default_rng(0).poisson(3 * np.exp(np.tanh(self.Y)))

    def time_fit_many(self, name):
        csdr.fit_many(getattr(csdr, name)(), self.X, self.Y, **self.extras)

    def time_fit_many_counts(self, name):
        csdr.fit_many(getattr(csdr, name)(), self.X, self.counts, **self.extras)

    def peakmem_fit_many(self, name):
        self.time_fit_many(name)

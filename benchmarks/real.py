"""Directions and predictions on real tasks, against what a user would pick instead.

python benchmarks/real.py [--quick] [--tasks FOLDER] [section ...]
"""

import argparse
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tasks
from report import print_table
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from csdr import (
    CPSIR,
    SIR,
    ForwardSDR,
    SDRClassifier,
    SDRRegressor,
    SoftEnvelopeSDR,
    TwoStageSDR,
    censored,
)

# No choice in the soft envelope was made with a look at these.
KEPT_ASIDE = [
    "beijing_pm25",
    "framingham_sbp",
    "pima_diabetes",
    "support2_hospdeath",
    "wine_quality",
]


def direction(estimator, uses_w):
    return lambda X, y, W: estimator.fit(X, y, **({"W": W} if uses_w else {})).components_[0]


METHODS = {
    "SIR": direction(SIR(1), False),
    "Paper's hybrid": direction(TwoStageSDR(1, random_state=0), True),
    "PLS": tasks.pls,
    "Ridge": tasks.ridge,
    "Elastic net": tasks.elastic_net,
    "SIR, learned": direction(SIR(1, shrinkage="learned"), False),
    "Hybrid, learned": direction(TwoStageSDR(1, shrinkage="learned", random_state=0), True),
    "Soft, no W": direction(SoftEnvelopeSDR(1), False),
    "Soft": direction(SoftEnvelopeSDR(1), True),
    "Forward": direction(ForwardSDR(1), True),
}


def directions(chosen: list[tasks.Task], runs: int) -> None:
    table = tasks.regrets(chosen, METHODS, (60, 200, 1000), runs)
    names, sizes = zip(*table.index, strict=True)
    small, aside = np.less(sizes, 1000), np.isin(names, KEPT_ASIDE)
    parts = {
        "60 and 200 rows": small,
        "of those, tasks used in design": small & ~aside,
        "tasks kept aside": small & aside,
        "1,000 rows": ~small,
    }
    rows = (
        [name, *(f"{x:.2f}" for x in tasks.ratios(table[mask], "SIR").iloc[1:])]
        for name, mask in parts.items()
    )
    print_table(f"Regret over SIR's ({runs} splits)", ["Training on", *table.columns[1:]], rows)

    rivals = "SIR", "Ridge", "Soft, no W", "Forward"
    over = pd.DataFrame({rival: table["Soft"] / table[rival] for rival in rivals})
    rows = ([*key, *(f"{x:.2f}" for x in row)] for key, row in over.iterrows())
    print_table("The soft envelope's regret over each rival's", ["Task", "Rows", *rivals], rows)


def survival(chosen: list[tasks.Task], runs: int) -> None:
    def risk(estimator, uses_w):
        return lambda X, y, W: -direction(estimator, uses_w)(X, censored(*y.T), W)

    methods = {
        "Ridge Cox": tasks.cox,
        "CPSIR": risk(CPSIR(1), False),
        "Soft, no W": risk(SoftEnvelopeSDR(1), False),
        "Soft": risk(SoftEnvelopeSDR(1), True),
        "Forward": risk(ForwardSDR(1), True),
    }
    table = tasks.regrets(chosen, methods, count=runs)
    rows = [[*key, *row] for key, row in table.div(table["Ridge Cox"], axis=0).iterrows()]
    rows.append(["All", "", *tasks.ratios(table, "Ridge Cox")])
    rows = [[*row[:2], *(f"{x:.2f}" for x in row[3:])] for row in rows]
    print_table("Regret over ridge Cox's", ["Task", "Rows", *list(methods)[1:]], rows)


def held_out_score(model, task: tasks.Task, train: np.ndarray, test: np.ndarray) -> float:
    """R^2, or for two classes the log loss. Only csdr's predictors are shown W."""
    ours = isinstance(model, SDRRegressor | SDRClassifier)
    model.fit(task.X.iloc[train], task.y[train], **({"W": task.W.iloc[train]} if ours else {}))
    if task.kind == "binary":
        return log_loss(task.y[test], model.predict_proba(task.X.iloc[test]))
    return r2_score(task.y[test], model.predict(task.X.iloc[test]))


def encoding(model):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    labels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numeric = make_column_selector(dtype_include="number")
    return make_pipeline(make_column_transformer((numbers, numeric), remainder=labels), model)


PREDICTORS = {
    "continuous": {
        "SDRRegressor": SDRRegressor(),
        "with ForwardSDR": SDRRegressor(ForwardSDR()),
        "RidgeCV": encoding(RidgeCV(np.logspace(-3, 4, 29))),
        "Gradient boosting": encoding(HistGradientBoostingRegressor(random_state=0)),
    },
    "binary": {
        "SDRClassifier": SDRClassifier(),
        "with ForwardSDR": SDRClassifier(ForwardSDR()),
        "LogisticRegressionCV": encoding(LogisticRegressionCV(scoring="neg_log_loss", cv=4)),
        "Gradient boosting": encoding(HistGradientBoostingClassifier(random_state=0)),
    },
}


def predictions(chosen: list[tasks.Task], runs: int) -> None:
    for kind, models in PREDICTORS.items():
        found = {
            (n, task.name): np.mean(
                [[held_out_score(m, task, *split) for m in models.values()] for split in splits],
                axis=0,
            )
            for n in (60, 200, 1000)
            for task in chosen
            if task.kind == kind and (splits := list(tasks.splits(task, n, runs)))
        }
        table = pd.DataFrame(found.values(), pd.MultiIndex.from_tuples(found), list(models))
        means = table.groupby(level=0).mean()
        table = pd.concat([table, means.set_index([means.index, ["Mean"] * len(means)])])
        rows = ([*key, *(f"{x:.3f}" for x in row)] for key, row in table.iterrows())
        measure = "log loss" if kind == "binary" else "R^2"
        print_table(f"Held-out {measure} ({runs} splits)", ["Rows", "Task", *models], rows)


def fit_times(chosen: list[tasks.Task], runs: int) -> None:
    def ratio(task: tasks.Task, n: int) -> str:
        rows = next(tasks.splits(task, n, 1), [None])[0]
        if rows is None:
            return ""
        X, y, W = tasks.encoded(task.X)[rows], task.y[rows], task.W.to_numpy(float)[rows]
        calls = partial(SoftEnvelopeSDR().fit, W=W), tasks.ridge, RidgeCV().fit
        ours, *theirs = (min(timeit.repeat(partial(f, X, y), number=1, repeat=runs)) for f in calls)
        return " / ".join(f"{ours / own:.1f}" for own in theirs)

    rows = ([task.name, *(ratio(task, n) for n in (60, 200, 1000))] for task in chosen)
    title = "Time of SoftEnvelopeSDR() over RidgeCV with 29 penalties / with its default 3"
    print_table(title, ["Task", 60, 200, 1000], rows)


def main() -> None:
    sections = {
        "directions": directions,
        "predictions": predictions,
        "survival": survival,
        "times": fit_times,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=" or ".join(sections))
    parser.add_argument("--quick", action="store_true", help="one split where there would be 20")
    parser.add_argument("--tasks", type=Path, default=tasks.FOLDER, help="tasks.json and its CSVs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in arguments.sections or sections:
            kinds = ("censored",) if name == "survival" else ("continuous", "binary")
            sections[name](list(tasks.load(arguments.tasks, kinds)), 1 if arguments.quick else 20)


if __name__ == "__main__":
    main()

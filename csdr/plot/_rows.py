"""Pictures of rows: their scores, and how well those predict."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import betaincinv, softmax
from scipy.stats import gaussian_kde
from sklearn.base import is_classifier

from csdr._data.frames import check_same_order, row_index
from csdr._data.variables import Variable, read_variables
from csdr._design.hazard import events_and_risk
from csdr._design.slicing import slice_column
from csdr._prediction.link import fit_odds
from csdr._support.errors import check_count
from csdr._support.typing import Floats, Input, totals_by
from csdr.plot._drawing import as_typed, axes, colorbar, component, legend

DOTS: dict[str, Any] = {"s": 14, "alpha": 0.7, "linewidths": 0}
MOST_KDE_ROWS = 20_000


def scores(
    estimator: Any,
    X: Input,
    y: Input,
    *,
    W: Input = None,
    components: int | Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot y against one score, or two scores against each other with y as the colour.

    Along one score, classes show as densities, and two classes with the risk of the second.

    Parameters
    ----------
    estimator : fitted reducer or predictor
    X, y : array-like
    W : array-like of shape (n_samples,), default=None
        Shows its groups apart, as a partial estimator sees them. Numbers are cut in three.
    components : int or pair of int, default=None
        Counted from 0. The default is the first two for classes, if there are two, and
        otherwise the first.
    ax : Axes, default=None
    """
    values = _scores_of(estimator, X)
    response, name = _read(y, "y", X), _name(y, "y")
    if response.censored:
        raise ValueError("y is censored. Use plot.survival.")
    classes = _classes(response)
    groups = (
        {"": np.ones(len(values), bool)} if W is None else _groups(_read(W, "W", X), _name(W, "W"))
    )
    if components is None:
        components = (0, 1) if classes and values.shape[1] > 1 and W is None else 0
    shown = [component(k, values.shape[1]) for k in np.atleast_1d(components)]
    if len(shown) > 2 - (W is not None):
        raise ValueError(f"components must be one number, or two without W. Got {components!r}.")
    ax, score = axes(ax), values[:, shown[0]]
    ax.set_xlabel(f"Score {shown[0] + 1}")
    if len(shown) == 2:
        ax.set_ylabel(f"Score {shown[1] + 1}")
        _plane(ax, values[:, shown], response.values, classes, name)
    elif len(classes) == 2 or (response.levels and W is None):
        _densities(ax, score, response.values, classes, name, groups)
    else:
        marks = [ax.scatter(score[rows], response.values[rows], **DOTS) for rows in groups.values()]
        as_typed([ax.set_ylabel(name)])
        if classes:
            ax.set_yticks(list(classes), list(classes.values()))
            as_typed(ax.get_yticklabels())
        if W is not None:
            legend(ax, zip(marks, groups, strict=True))
    return ax


def _plane(ax: Axes, points: Floats, y: Floats, classes: dict[float, str], name: str) -> None:
    if classes:
        marks = [ax.scatter(*points[y == code].T, **DOTS) for code in classes]
        legend(ax, zip(marks, classes.values(), strict=True), name)
    else:
        as_typed([colorbar(ax.scatter(points[:, 0], points[:, 1], c=y, **DOTS), ax, name)])


def _densities(
    ax: Axes, score: Floats, y: Floats, classes: dict[float, str], name: str, groups: dict[str, Any]
) -> None:
    grid = np.linspace(score.min(), score.max(), 200)
    entries: list[tuple[Any, str]] = []
    for k, (code, label) in enumerate(classes.items()):
        own = score[y == code]
        if np.ptp(own):
            density = gaussian_kde(own[:: len(own) // MOST_KDE_ROWS + 1])(grid)
            entries.append((ax.fill_between(grid, density, color=f"C{k}", alpha=0.35), label))
        else:
            entries.append((ax.axvline(own[0], color=f"C{k}"), label))
    ax.set(ylabel="Density", ylim=(0, None))
    if len(classes) == 2:
        (_, (second, label)), right = classes.items(), ax.twinx()
        for k, (group, rows) in enumerate(groups.items()):
            flags, along = (y[rows] == second).astype(np.intp), grid[:, np.newaxis]
            risk = np.full(len(grid), flags.mean())
            if np.ptp(flags):
                link = fit_odds(score[rows, np.newaxis], flags, np.ones(len(flags)))
                risk = softmax(link(along), axis=1)[:, 1]
            (line,) = right.plot(grid, risk, color=f"C{k + 2}" if group else "black")
            entries.append((line, group or "risk"))
        right.set_ylim(0, 1.02)
        as_typed([right.set_ylabel(f"Chance that {name} is {label}")])
    legend(ax, entries, name)


def calibration(
    model: Any, X: Input, y: Input, *, n_bins: int = 10, ax: Axes | None = None
) -> Axes:
    """Plot what happened against what was predicted, in bins of equal size, with 95% intervals.

    Parameters
    ----------
    model : fitted predictor
        With more than two classes, each gets a curve.
    X, y : array-like
        Rows that the model was not fitted on.
    n_bins : int, default=10
    ax : Axes, default=None
    """
    response, ax = _read(y, "y", X), axes(ax)
    check_count(n_bins, "n_bins", 2)
    if is_classifier(model):
        happened = np.asarray(y).reshape(-1, 1) == model.classes_
        curves = list(
            zip(map(str, model.classes_), model.predict_proba(X).T, happened.T, strict=True)
        )
        curves = curves[len(curves) == 2 :]
        ax.set(xlabel="Predicted chance", ylabel="Observed share")
    else:
        curves = [("mean", model.predict(X), response.values)]
        ax.set(xlabel="Predicted", ylabel="Observed")
    entries = []
    for label, predicted, seen in curves:
        bins = slice_column(Variable("", np.ascontiguousarray(predicted, float)), None, n_bins)
        rows = totals_by(bins, None)
        x, mean = (totals_by(bins, own) / rows for own in (predicted, seen))
        if seen.dtype == bool:  # Jeffreys's interval
            bounds = betaincinv(rows * mean + 0.5, rows * (1 - mean) + 0.5, [[0.025], [0.975]])
            errors = np.maximum((bounds - mean) * [[-1], [1]], 0)
        else:
            errors = 1.96 * np.sqrt(totals_by(bins, (seen - mean[bins]) ** 2)) / rows
        entries.append((ax.errorbar(x, mean, errors, marker="o", linewidth=1), label))
    diagonal = ax.axline((x[0], x[0]), slope=1, color="0.6", linestyle="--", zorder=0)
    legend(ax, [*entries, (diagonal, "calibrated")], _name(y, "y"))
    return ax


def survival(
    estimator: Any, X: Input, y: Input, *, n_groups: int = 3, ax: Axes | None = None
) -> Axes:
    """Plot Kaplan and Meier's curves for groups of equal size along the first score.

    Parameters
    ----------
    estimator : fitted reducer
    X : array-like
    y : structured array
        As `csdr.censored` returns it.
    n_groups : int, default=3
    ax : Axes, default=None
    """
    response, score = _read(y, "y", X), _scores_of(estimator, X)[:, 0]
    if not response.censored:
        raise ValueError("y must be censored. See csdr.censored.")
    times = np.unique(y[next(field for field in y.dtype.names if y.dtype[field].kind != "b")])
    ax, entries = axes(ax), []
    variable = Variable("", np.ascontiguousarray(score))
    for label, rows in _cut(variable, "score", check_count(n_groups, "n_groups", 1)).items():
        own = response.values[rows]
        alive: Any = 1.0
        if (own > 0).any():
            events, at_risk = events_and_risk(own, None)
            alive = np.cumprod(1 - events / at_risk)
        steps = np.append(min(times[0], 0), times[: int(np.abs(own).max())])
        heights = np.append(1, np.broadcast_to(alive, len(steps) - 1))
        entries.append((ax.step(steps, heights, where="post")[0], label))
    ax.set(xlabel="Time", ylabel="Share without the event", ylim=(0, 1.02))
    last = np.quantile(np.abs(response.values), 0.95)  # beyond, too few are left to show a curve
    ax.set_xlim(min(times[0], 0), times[max(int(last) - 1, len(times) > 1)])
    legend(ax, entries)
    return ax


def _scores_of(estimator: Any, X: Input) -> Floats:
    return np.asarray(
        estimator.reduce(X) if hasattr(estimator, "reduce") else estimator.transform(X)
    )


def _read(column: Input, name: str, X: Input) -> Variable:
    check_same_order({"X": row_index(X), name: row_index(column)})
    variable, *others = read_variables(column, name, len(X))
    if others:
        raise ValueError(f"{name} has several columns. Plot one at a time.")
    return variable


def _name(column: Input, default: str) -> str:
    return str(getattr(column, "name", None) or default)


def _classes(y: Variable) -> dict[float, str]:
    """The value and the name of each class; none if y is continuous."""
    if y.levels is not None:
        return {float(code): str(level) for code, level in enumerate(y.levels)}
    return {value: f"{value:g}" for value in y.classes() or ()}


def _groups(w: Variable, name: str) -> dict[str, Any]:
    found = {f"{name} = {label}": w.values == code for code, label in _classes(w).items()}
    missing = {f"{name} missing": np.isnan(w.values)} if np.isnan(w.values).any() else {}
    return (found or _cut(w, name, 3)) | missing


def _cut(variable: Variable, name: str, count: int) -> dict[str, Any]:
    labels, seen = slice_column(variable, None, count), ~np.isnan(variable.values)
    masks = [labels == k for k in np.unique(labels[seen])]
    ranges = ((variable.values[rows].min(), variable.values[rows].max()) for rows in masks)
    return {
        f"{name} {low:.4g} to {high:.4g}": rows
        for (low, high), rows in zip(ranges, masks, strict=True)
    }

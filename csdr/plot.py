"""Pictures of results. This module needs matplotlib: install csdr with the `plot` extra.

Each function draws on `ax`, or on a new figure if that is None, and returns the axes.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from csdr._analysis.intervals import Intervals
from csdr._analysis.ladle import Ladle
from csdr._data.frames import check_same_order, row_index
from csdr._data.variables import Variable, read_variables
from csdr._estimators.attributes import check_fitted
from csdr._estimators.columns import feature_names
from csdr._support.typing import Floats, Input

__all__ = ["ladle", "loadings", "scores", "scree", "surface"]

MOST_LOADINGS = 40
MOST_TICKS = 12


def scores(
    estimator: Any,
    X: Input,
    y: Input,
    *,
    components: int | Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot y against one score, or two scores against each other with y as the colour.

    Parameters
    ----------
    estimator : fitted estimator
    X, y : array-like
    components : int or pair of int, default=None
        Counted from 0. The default is the first two for classes, if there are two, and
        otherwise the first.
    ax : Axes, default=None
    """
    values = np.asarray(estimator.transform(X))
    check_same_order({"X": row_index(X), "y": row_index(y)})
    response, *others = read_variables(y, "y", len(values))
    if others:
        raise ValueError("y has several columns. Plot one at a time.")
    classes = _classes(response)
    if components is None:
        components = (0, 1) if classes and values.shape[1] > 1 else 0
    shown = [_component(k, values.shape[1]) for k in np.atleast_1d(components)]
    if len(shown) > 2:
        raise ValueError(f"components must be one number or two. Got {components!r}.")
    ax = _axes(ax)
    name = str(getattr(y, "name", None) or "y")
    style: dict[str, Any] = {"s": 14, "alpha": 0.7, "linewidths": 0}
    ax.set_xlabel(f"Score {shown[0] + 1}")
    if len(shown) == 1:
        ax.scatter(values[:, shown[0]], response.values, **style)
        _as_typed([ax.set_ylabel(name)])
        if classes:
            ax.set_yticks(list(classes), list(classes.values()))
            _as_typed(ax.get_yticklabels())
        return ax

    ax.set_ylabel(f"Score {shown[1] + 1}")
    if not classes:
        points = ax.scatter(values[:, shown[0]], values[:, shown[1]], c=response.values, **style)
        _as_typed([_colorbar(points, ax, name)])
        return ax
    marks = [ax.scatter(*values[response.values == code][:, shown].T, **style) for code in classes]
    legend = ax.legend(marks, ["class"] * len(marks), title=name)
    for text, label in zip(legend.get_texts(), classes.values(), strict=True):
        text.set_text(label)  # a legend would skip a label that starts with an underscore
    _as_typed([*legend.get_texts(), legend.get_title()])
    return ax


def scree(estimator: Any, *, max_components: int = 15, ax: Axes | None = None) -> Axes:
    """Plot the kernel's eigenvalues, with those of the kept components filled."""
    check_fitted(estimator)
    values, kept = estimator.eigenvalues_[:max_components], estimator.n_components_
    numbers = np.arange(1, len(values) + 1)
    ax = _axes(ax)
    (line,) = ax.plot(numbers, values, marker="o", markerfacecolor="white")
    ax.plot(numbers[:kept], values[:kept], "o", color=line.get_color(), label="kept")
    ax.set(xlabel="Component", ylabel="Eigenvalue")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax


def ladle(result: Ladle, *, ax: Axes | None = None) -> Axes:
    """Plot the curve that `csdr.ladle` returns, its two parts, and its minimum."""
    ax = _axes(ax)
    ax.plot(result.eigenvalue_part, "--", color="C1", label="eigenvalues")
    ax.plot(result.bootstrap_part, ":", color="C2", label="variability of eigenvectors")
    ax.plot(result.curve, marker="o", color="C0", label="ladle (their sum)")
    _mark(ax, result.dimension, result.curve[result.dimension], f"dimension {result.dimension}")
    ax.set(xlabel="Dimension", ylabel="Criterion")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax


def surface(estimator: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the surface that a fitted `TwoStageSDR` searched, with its choice marked."""
    check_fitted(estimator)
    by_accuracy = hasattr(estimator, "loo_accuracy_")
    values: Any = getattr(estimator, "loo_accuracy_" if by_accuracy else "variability_", np.nan)
    if np.isnan(values).all():
        raise ValueError("Only a TwoStageSDR that chose nu or xi has a surface.")
    rows, columns = np.argsort(estimator.nu_grid_), np.argsort(estimator.xi_grid_)
    nu, xi = estimator.nu_grid_[rows], estimator.xi_grid_[columns]
    ax = _axes(ax)
    colours = "viridis" if by_accuracy else "viridis_r"  # bright is better
    image = ax.imshow(values[np.ix_(rows, columns)], colours, aspect="auto", origin="lower")
    _colorbar(image, ax, "Leave-one-out accuracy" if by_accuracy else "Bootstrap variability")
    ax.set_yticks(*_ticks(nu))
    ax.set_xticks(*_ticks(xi))
    ax.set(xlabel=r"$\xi$", ylabel=r"$\nu$")
    chosen_xi = "" if np.isnan(estimator.xi_) else rf", $\xi$ = {estimator.xi_:g}"
    place = xi.searchsorted(estimator.xi_), nu.searchsorted(estimator.nu_)
    _mark(ax, *place, rf"chosen: $\nu$ = {estimator.nu_}{chosen_xi}")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, borderaxespad=0)
    return ax


def loadings(
    result: Any, *, component: int = 0, standardized: bool = True, ax: Axes | None = None
) -> Axes:
    """Plot one component's loadings by feature. Of more than 40, the largest are shown.

    Parameters
    ----------
    result : Intervals or fitted estimator
        What `csdr.bootstrap_intervals` returns is drawn with its intervals.
    component : int, default=0
    standardized : bool, default=True
        Multiply each loading by its feature's standard deviation.
    ax : Axes, default=None
    """
    if isinstance(result, Intervals):
        names, scale = result.feature_names, result.scale
        arrays = np.array([result.estimate, result.lower, result.upper])
    else:
        check_fitted(result)
        names, scale, arrays = feature_names(result), result.scale_, result.components_[np.newaxis]
    arrays = arrays[:, _component(component, arrays.shape[1])]
    shown = np.sort(np.argsort(-np.abs(arrays[0] * scale), kind="stable")[:MOST_LOADINGS])
    estimate, *bounds = (arrays * scale if standardized else arrays)[:, shown]
    places = np.arange(len(shown))
    ax = _axes(ax)
    ax.axvline(0, color="0.7", linewidth=1)
    label = f"{'Standardised loading' if standardized else 'Loading'} on score {component + 1}"
    if bounds:
        ax.hlines(places, bounds[0], bounds[1], color="C0")
        label += f", with {100 * result.level:g}% interval"
    ax.plot(estimate, places, "o", color="C0")
    ax.set_yticks(places, [str(names[j]) for j in shown])
    _as_typed(ax.get_yticklabels())
    ax.set(xlabel=label, ylim=(len(shown) - 0.5, -0.5))
    return ax


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _as_typed(texts: Iterable[Text]) -> None:
    """Users' names are not formulas, whatever dollar signs they hold."""
    for text in texts:
        text.set(parse_math=False, usetex=False)


def _colorbar(colours: Any, ax: Axes, label: str) -> Text:
    return ax.figure.colorbar(colours, ax=ax, label=label).ax.yaxis.label


def _mark(ax: Axes, x: float, y: float, label: str) -> None:
    ax.plot(x, y, "*", markersize=15, color="C3", markeredgecolor="white", label=label)


def _ticks(grid: Floats) -> tuple[list[int], list[str]]:
    places = range(len(grid) - 1, -1, -(1 + (len(grid) - 1) // MOST_TICKS))
    return list(places), ["" if np.isnan(grid[i]) else f"{grid[i]:g}" for i in places]


def _component(k: Any, count: int) -> int:
    if not 0 <= k < count:
        raise ValueError(f"Components are counted from 0 to {count - 1}. Got {k}.")
    return int(k)


def _classes(y: Variable) -> dict[float, str]:
    """The value and the name of each class; none if y is continuous."""
    if y.levels is not None:
        return {float(code): str(level) for code, level in enumerate(y.levels)}
    return {value: f"{value:g}" for value in y.classes() or ()}

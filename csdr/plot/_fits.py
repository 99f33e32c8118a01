"""Pictures of a fit or an analysis alone."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from csdr._analysis.intervals import Intervals
from csdr._analysis.ladle import Ladle
from csdr._estimators.attributes import check_fitted
from csdr._estimators.columns import feature_names
from csdr._support.typing import Floats
from csdr.plot import _drawing
from csdr.plot._drawing import as_typed, axes, colorbar, legend, star

MOST_LOADINGS = 40
MOST_TICKS = 12


def scree(estimator: Any, *, max_components: int = 15, ax: Axes | None = None) -> Axes:
    """Plot the sizes of the kernel's eigenvalues, with those of the kept components filled.

    pHd's have signs, which the marks show.
    """
    estimator = getattr(estimator, "reducer_", estimator)
    check_fitted(estimator)
    values, kept = estimator.eigenvalues_[:max_components], estimator.n_components_
    numbers, sizes, signed = np.arange(1, len(values) + 1), np.abs(values), values.min() < 0
    ax, entries = axes(ax), []
    ax.plot(numbers, sizes, color="C0")
    kinds = {"^": values >= 0, "v": values < 0} if signed else {"o": values >= 0}
    for marker, own in kinds.items():
        (mark,) = ax.plot(numbers[own], sizes[own], marker, color="C0", markerfacecolor="white")
        entries += [(mark, "positive" if marker == "^" else "negative")] * bool(signed)
        own = own & (numbers <= kept)
        (filled,) = ax.plot(numbers[own], sizes[own], marker, color="C0")
    ax.set(xlabel="Component", ylabel="Size of the eigenvalue" if signed else "Eigenvalue")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax, [(filled, "kept"), *entries])
    return ax


def ladle(result: Ladle, *, ax: Axes | None = None) -> Axes:
    """Plot the curve that `csdr.ladle` returns, its two parts, and its minimum."""
    ax, best = axes(ax), result.dimension
    entries = [
        (ax.plot(result.eigenvalue_part, "--", color="C1")[0], "eigenvalues"),
        (ax.plot(result.bootstrap_part, ":", color="C2")[0], "variability"),
        (ax.plot(result.curve, marker="o", color="C0")[0], "ladle"),
        (star(ax, best, result.curve[best]), f"dimension {best}"),
    ]
    ax.set(xlabel="Dimension", ylabel="Criterion")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax, entries)
    return ax


def surface(estimator: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the surface that a fitted `TwoStageSDR` searched, with its choice marked."""
    estimator = getattr(estimator, "reducer_", estimator)
    check_fitted(estimator)
    by_accuracy = hasattr(estimator, "loo_accuracy_")
    values: Any = getattr(estimator, "loo_accuracy_" if by_accuracy else "variability_", np.nan)
    if np.isnan(values).all():
        raise ValueError("Only a TwoStageSDR that chose nu or xi has a surface.")
    rows, columns = np.argsort(estimator.nu_grid_), np.argsort(estimator.xi_grid_)
    columns = columns[~np.isnan(values[:, columns]).all(axis=0)]  # an adaptive search skips most
    nu, xi = estimator.nu_grid_[rows], estimator.xi_grid_[columns]
    ax = axes(ax)
    colours = "viridis" if by_accuracy else "viridis_r"  # bright is better
    image = ax.imshow(values[np.ix_(rows, columns)], colours, aspect="auto", origin="lower")
    colorbar(image, ax, "Leave-one-out accuracy" if by_accuracy else "Bootstrap variability")
    ax.set_yticks(*_ticks(nu))
    ax.set_xticks(*_ticks(xi))
    ax.set(xlabel=r"$\xi$", ylabel=r"$\nu$")
    label = f"chosen: \N{GREEK SMALL LETTER NU} = {estimator.nu_}"
    if estimator.nu_ >= len(estimator.eigenvalues_):
        label += ", all of X, so W was ignored"
    elif not np.isnan(estimator.xi_):
        label += f", \N{GREEK SMALL LETTER XI} = {estimator.xi_:g}"
    legend(ax, [(star(ax, xi.searchsorted(estimator.xi_), nu.searchsorted(estimator.nu_)), label)])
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
        result = getattr(result, "reducer_", result)
        check_fitted(result)
        names, scale, arrays = feature_names(result), result.scale_, result.components_[np.newaxis]
    arrays = arrays[:, _drawing.component(component, arrays.shape[1])]
    shown = np.sort(np.argsort(-np.abs(arrays[0] * scale), kind="stable")[:MOST_LOADINGS])
    estimate, *bounds = (arrays * scale if standardized else arrays)[:, shown]
    places = np.arange(len(shown))
    ax = axes(ax)
    ax.axvline(0, color="0.7", linewidth=1)
    label = f"{'Standardised loading' if standardized else 'Loading'} on score {component + 1}"
    if bounds:
        ax.hlines(places, bounds[0], bounds[1], color="C0")
        label += f", with {100 * result.level:g}% interval"
    ax.plot(estimate, places, "o", color="C0")
    ax.set_yticks(places, [str(names[j]) for j in shown])
    as_typed(ax.get_yticklabels())
    ax.set(xlabel=label, ylim=(len(shown) - 0.5, -0.5))
    return ax


def _ticks(grid: Floats) -> tuple[list[int], list[str]]:
    places = range(len(grid) - 1, -1, -(1 + (len(grid) - 1) // MOST_TICKS))
    return list(places), ["" if np.isnan(grid[i]) else f"{grid[i]:g}" for i in places]

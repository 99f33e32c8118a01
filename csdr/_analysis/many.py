"""One X against many responses."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import false_discovery_control
from sklearn.base import clone

from csdr._analysis.responses import Fitter, Results, joined
from csdr._data import frames
from csdr._data.targets import Given, read_data
from csdr._estimators.reducer import Reducer, ReducerWithW, method_of, warn_without_w
from csdr._support.display import Printable, Section
from csdr._support.progress import progress_bar
from csdr._support.random import make_generator
from csdr._support.resources import check_memory, core_threads, in_order
from csdr._support.typing import Floats, Indices, Input

BLOCK_VALUES = 1 << 18  # of Y, for responses that are fitted together; they stay in cache
BLOCK_RESPONSES = 32  # for those that are fitted one by one
MANY_RESPONSES = 1000  # single fits, which take longer than it does to start processes
SHOWN_ROWS = 12


@dataclass(frozen=True, repr=False, eq=False)
class Fits(Printable):
    """A fit for each response.

    `fits[j]`, by position or by a name that is text, is the fitted estimator. It is fitted when it
    is asked for, so this object refers to X and Y.

    Attributes
    ----------
    names : list
        Of the responses.
    components : ndarray of shape (n_responses, most components, n_features)
        Rows past a response's own number are 0. Without a fit they are all NaN.
    n_components : ndarray of shape (n_responses,)
        0 where there is no fit.
    p_value : ndarray of shape (n_responses,)
        Of the robust test that there is no signal. NaN where the estimator has none.
    false_discovery_rate : ndarray of shape (n_responses,)
        The least rate at which Benjamini and Hochberg's rule selects the response.
    has_signal, nu, xi, shrinkage : ndarray of shape (n_responses,)
        The estimator's attributes, as numbers. NaN where it has none.
    errors : dict
        By position, why a response has no fit.
    """

    names: list[Any]
    components: Floats
    n_components: Indices
    false_discovery_rate: Floats
    has_signal: Floats
    p_value: Floats
    nu: Floats
    xi: Floats
    shrinkage: Floats
    errors: dict[int, str]
    _estimator: Reducer
    _X: Input
    _Y: Input
    _options: dict[str, Input]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, key: Any) -> Reducer:
        if not isinstance(key, Integral) and key not in self.names:
            raise KeyError(key)
        j = range(len(self))[int(key)] if isinstance(key, Integral) else self.names.index(key)
        y = _block(self._Y, slice(j, j + 1))
        y = y.compute() if frames.is_dask(y) else y
        return clone(self._estimator).fit(self._X, y, **self._options)

    def _columns(self) -> dict[str, Any]:
        tuning = [k for k in ("has_signal", "nu", "xi", "shrinkage") if np.nansum(getattr(self, k))]
        names = "n_components", *tuning, "p_value", "false_discovery_rate"
        errors = [self.errors.get(j, "") for j in range(len(self))]
        return {"response": self.names, **{k: getattr(self, k) for k in names}, "error": errors}

    def sections(self) -> list[Section]:
        rows = np.argsort(self.p_value, kind="stable")[:SHOWN_ROWS]
        columns = [(k, [own[j] for j in rows]) for k, own in self._columns().items()]
        title = f"The clearest of {len(self):,} responses; {len(self.errors):,} have no fit"
        return [Section(title, columns if any(columns[-1][1]) else columns[:-1])]


def fit_many(
    estimator: Reducer,
    X: Input,
    Y: Input,
    *,
    W: Input = None,
    sample_weight: Input = None,
    groups: Input = None,
    verbose: bool = False,
) -> Fits:
    """Fit an estimator to each column of Y, and test each for any signal.

    Each result is that of a single fit. A column that allows none is reported in its row.

    Parameters
    ----------
    estimator : reducer
        It is not changed. Its `n_jobs` spreads the responses over the cores.
    X, W, sample_weight, groups : array-like
        As for `fit`, in memory.
    Y : array, data frame or Dask array of shape (n_samples, n_responses)
        Each chunk of a Dask array's columns is fitted by one task.
    verbose : bool, default=False
        Show a progress bar. For a Dask array, Dask's own tools show the progress.

    Examples
    --------
    >>> import numpy as np
    >>> from csdr import SIR, fit_many
    >>> X, Y = np.random.default_rng(0).standard_normal((2, 300, 8))
    >>> Y[:, 5] += X[:, 0]
    >>> np.flatnonzero(fit_many(SIR(), X, Y).false_discovery_rate < 0.05).tolist()
    [5]
    """
    method_of(estimator)
    estimator = clone(estimator)
    if not isinstance(getattr(estimator, "random_state", 0), Integral):  # so that fits[j] agrees
        seed = make_generator(estimator.random_state).integers(2**31)
        estimator.set_params(random_state=int(seed))
    if W is not None and not isinstance(estimator, ReducerWithW):
        raise TypeError(f"{type(estimator).__name__} takes no W.")
    if frames.is_dask(X):
        raise ValueError("fit_many needs X in memory. Only Y may be a Dask array.")
    names, Y = _read_responses(Y)
    given = Given(np.arange(len(X)), W, sample_weight, estimator.weight_type, groups)
    data = read_data(X, given)
    if Y.shape[0] != len(X) and not np.isnan(Y.shape[0]):
        raise ValueError(f"Y has {Y.shape[0]} rows, but X has {len(X)}.")
    indexed = {"X": X, **given.arrays(), "Y": Y}
    frames.check_same_order({name: frames.row_index(own) for name, own in indexed.items()})
    check_memory(3 * len(names) * data.table.n_columns, "Pass fewer responses at a time")
    data.table.check_finite()
    warn_without_w(estimator, given)

    quiet = {"verbose": False} if hasattr(estimator, "verbose") else {}
    fitter = Fitter(method_of(clone(estimator).set_params(**quiet)), data)
    components, dimensions, facts, errors = joined(_blocks(fitter, Y, estimator.n_jobs, verbose))
    components[dimensions == 0] = np.nan
    rates, tested = np.full(len(names), np.nan), ~np.isnan(facts[:, 1])
    rates[tested] = false_discovery_control(facts[tested, 1])
    options = {name: own for name, own in given.arrays().items() if name != "y"}
    has_signal, p_value, nu, xi, shrinkage = facts.T
    table = components, dimensions, rates, has_signal, p_value, nu, xi, shrinkage
    return Fits(names, *table, errors, estimator, X, Y, options)


def _read_responses(Y: Input) -> tuple[list[Any], Input]:
    if frames.is_dask(Y) and hasattr(Y, "columns"):
        raise ValueError("Y is a Dask data frame. Pass a Dask array that is chunked by columns.")
    names = None if frames.is_dask(Y) else frames.column_names(Y, "Y")
    if names is None and not frames.is_dask(Y):
        Y = np.asanyarray(Y)
    if len(Y.shape) != 2 or not Y.shape[1]:
        raise ValueError(f"Y must have a column for each response, but its shape is {Y.shape}.")
    return names or list(range(Y.shape[1])), Y


def _block(Y: Input, columns: slice) -> Input:
    return Y[:, columns] if frames.is_dask(Y) else frames.take_columns(Y, columns)


def _blocks(fitter: Fitter, Y: Input, n_jobs: int | None, verbose: bool) -> list[Results]:
    if frames.is_dask(Y):
        import dask

        from csdr._data.partitions import in_fixed_order

        shared = dask.delayed(partial(_in_turn, fitter))
        parts = in_fixed_order(Y, "Y").rechunk({0: -1}).to_delayed().flat
        return list(dask.compute(*map(shared, parts)))
    with (
        core_threads(n_jobs) as threads,
        progress_bar(verbose, "Fitting", "response", Y.shape[1]) as update,
    ):
        cuts, found = _cuts(fitter, Y), []
        # Single fits hold the GIL for much of their time, so many of them go to processes.
        if fitter.shared or Y.shape[1] < MANY_RESPONSES:
            blocks = in_order(partial(_fit_block, fitter, Y, cuts.step), cuts, threads)
        else:
            tasks = (delayed(fitter)(_block(Y, slice(k, k + cuts.step))) for k in cuts)
            blocks = Parallel(threads, prefer="processes", return_as="generator")(tasks)
        for results in blocks:
            found.append(results)
            if update:
                update(len(results.dimensions))
    return found


def _cuts(fitter: Fitter, Y: Input) -> range:
    step = max(BLOCK_VALUES // Y.shape[0], 1) if fitter.shared else BLOCK_RESPONSES
    return range(0, Y.shape[1], step)


def _fit_block(fitter: Fitter, Y: Input, step: int, start: int) -> Results:
    return fitter(_block(Y, slice(start, start + step)))


def _in_turn(fitter: Fitter, Y: Input) -> Results:
    cuts = _cuts(fitter, Y)
    return joined([_fit_block(fitter, Y, cuts.step, start) for start in cuts])

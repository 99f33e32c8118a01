"""The data of Hung, Liu and Lu: the Pima diabetes study, and their two simulation models."""

from importlib.resources import files
from typing import NamedTuple

import numpy as np
from sklearn.utils import Bunch

from csdr._support.random import RandomState, make_generator
from csdr._support.typing import Floats

__all__ = ["Simulation", "load_pima", "make_paper_model"]

PIMA_DESCRIPTION = """Diabetes among women of Pima heritage, aged 21 or more, near Phoenix, Arizona.

Collected by the US National Institute of Diabetes and Digestive and Kidney Diseases; see Smith,
Everhart, Dickson, Knowler and Johannes (1988). This is the version in the R package mlbench,
PimaIndiansDiabetes2, in which impossible zeros are missing values.
"""


def load_pima(*, complete: bool = True, as_frame: bool = False) -> Bunch:
    """Load the Pima diabetes data, split as in the paper.

    The data are from the US National Institute of Diabetes and Digestive and Kidney Diseases
    (Smith et al., 1988).

    Parameters
    ----------
    complete : bool, default=True
        Keep the 392 rows with nothing missing. Otherwise all 768 come, with NaN in `data`.
    as_frame : bool, default=False
        Return pandas objects.

    Returns
    -------
    Bunch
        `data` (seven measurements), `target` (1 for diabetes), `W` (the pedigree score of family
        history), `feature_names` and `DESCR`.

    Examples
    --------
    >>> from csdr.datasets import load_pima
    >>> load_pima().data.shape
    (392, 7)
    """
    header, *lines = (files(__name__) / "pima.csv").read_text(encoding="ascii").splitlines()
    values = np.genfromtxt(lines, delimiter=",")
    if complete:
        values = values[~np.isnan(values).any(axis=1)]
    columns = dict(zip(header.split(","), values.T.copy(), strict=True))
    target, W = columns.pop("diabetes").astype(np.int64), columns.pop("pedigree")
    data = np.column_stack(list(columns.values()))
    if as_frame:
        import pandas as pd

        data = pd.DataFrame(columns)
        target, W = pd.Series(target, name="diabetes"), pd.Series(W, name="pedigree")
    return Bunch(data=data, target=target, W=W, feature_names=list(columns), DESCR=PIMA_DESCRIPTION)


class Simulation(NamedTuple):
    """A sample, with the basis of its true subspace in the columns of `basis`."""

    X: Floats
    y: Floats
    W: Floats
    basis: Floats


def make_paper_model(
    model: int = 1,
    n_samples: int = 150,
    n_features: int = 9,
    *,
    a: float = 1.5,
    b: float = 0.1,
    noise: float = 0.5,
    random_state: RandomState = None,
) -> Simulation:
    """Draw from one of the paper's two models, in which X is standard normal.

    In model 1, ``y = gamma'X + a W + noise`` and d = 1. In model 2, W has two columns,
    ``y = (1 + alpha'X)(a W_1 + a W_2 + gamma'X) + noise`` and d = 2.

    Parameters
    ----------
    model : 1 or 2, default=1
    n_samples : int, default=150
    n_features : int, default=9
        At least 4 in model 1, and 6 in model 2.
    a : float, default=1.5
        The effect of W on y.
    b : float, default=0.1
        The multiple correlation of each column of W with X.
    noise : float, default=0.5
        The standard deviation of the error in y.
    random_state : int, Generator, RandomState or None, default=None

    Examples
    --------
    >>> from csdr.datasets import make_paper_model
    >>> X, y, W, basis = make_paper_model(2, random_state=0)
    >>> W.shape, basis.shape
    ((150, 2), (9, 2))
    """
    if model not in (1, 2):
        raise ValueError(f"model must be 1 or 2. Got {model!r}.")
    if n_features < 2 + 2 * model:
        raise ValueError(f"Model {model} needs n_features >= {2 + 2 * model}. Got {n_features}.")
    if not -1 <= b <= 1:
        raise ValueError(f"b is a correlation, so it must be in the range [-1, 1]. Got {b!r}.")
    rng = make_generator(random_state)
    pairs = np.arange(n_features) // 2 == np.arange(3)[:, np.newaxis]
    first, second, alpha = pairs / 2**0.5
    beta = b * np.column_stack([second, first][:model])
    gamma = first if model == 1 else (first + 2 * second) / 5**0.5

    X = rng.standard_normal((n_samples, n_features))
    W = X @ beta + (1 - b * b) ** 0.5 * rng.standard_normal((n_samples, model))
    signal = X @ gamma + a * W.sum(axis=1)
    directions = [gamma + a * beta.sum(axis=1)]
    if model == 2:
        signal *= 1 + X @ alpha
        directions.insert(0, alpha)
    y = signal + noise * rng.standard_normal(n_samples)
    return Simulation(X, y, W, np.column_stack(directions))

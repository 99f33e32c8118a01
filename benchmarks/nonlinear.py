"""Seeded models with curved links, for `ForwardSDR`. mave.csv has MAVE's errors on COMPARED."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit
from scipy.stats import special_ortho_group

import csdr


def normal(X, rng):
    return X


def curved(X, rng):
    """Some columns are curved functions of the first two."""
    X[:, 2] = X[:, 0] ** 2 + 0.5 * X[:, 2]
    X[:, 3] = X[:, 0] * X[:, 1] + 0.5 * X[:, 3]
    X[:, 4] = np.sin(2 * X[:, 1]) + 0.3 * X[:, 4]
    X[:, 5] = np.abs(X[:, 0] + X[:, 1]) + 0.3 * X[:, 5]
    return X


def mixed(X, rng):
    """Dependent binary, log-normal, uniform-like and normal columns."""
    G = np.sqrt(0.7) * X + np.sqrt(0.3) * rng.standard_normal((len(X), 1))
    X = G.copy()
    X[:, 0::4] = (G[:, 0::4] > 0.5244) / 0.4583 - 0.6547
    X[:, 1::4] = (np.exp(0.8 * G[:, 1::4]) - 1.3771) / 1.3039
    X[:, 2::4] = np.tanh(G[:, 2::4]) / 0.6279
    return X


def correlated(X, rng):
    lags = np.abs(np.subtract.outer(*[range(X.shape[1])] * 2))
    return X @ np.linalg.cholesky(0.5**lags).T


def uniform(X, rng):
    return rng.uniform(-(3**0.5), 3**0.5, X.shape)


def skewed(X, rng):
    return rng.exponential(size=X.shape) - 1


def heavy(X, rng):
    return X / np.sqrt(rng.chisquare(5, (len(X), 1)) / 3)


def binary(X, rng):
    return (correlated(X, rng) > 0.4) * 2.1 - 0.72


class Model(NamedTuple):
    """y is `mean` plus `spread` times a normal error, unless `draw` makes it from the two."""

    directions: list[list[float]]
    mean: Callable[..., Any]  # of the scores
    spread: float | Callable[..., Any] = 0.5
    columns: Callable[..., Any] = normal
    draw: Callable[..., Any] | None = None  # (mean, scores, rng)

    def spreads(self, U):
        return self.spread(*U.T) if callable(self.spread) else self.spread


def ratio(u, v):
    return u / (0.5 + (v + 1.5) ** 2)


def classes(logits, U, rng):
    return np.array(list("abcdefgh"))[(logits + rng.gumbel(size=logits.shape)).argmax(axis=0)]


def coin(logit, U, rng):
    return rng.random(len(U)) < expit(logit)


def skew_by_last(mean, U, rng):
    """The errors have mean 0 and variance 1/4 throughout."""
    signs = np.where(rng.random(len(U)) < expit(3 * U[:, -1]), 1, -1)
    return mean + 0.5 * signs * (rng.exponential(size=len(U)) - 1)


AXES, FOUR, OTHER = [[1], [0, 1]], [1, 1, 1, 1], [0, 0, 0, 0, 1, -1, 1, -1]
DENSE = [[3, -1, 2, 1, -2, 1, 1, -3, 2, 1], [1, 2, -1, 3, 1, -2, 2, 1, 1, -2]]
THREE = [[1, 1], [0, 0, 1, -1], [0, 0, 0, 0, 1, 1, 1]]
XIA = [
    [1, 2, 3, 4],
    [-2, 1, -4, 3, 1, 2],
    [0, 0, 0, 0, 2, -1, 2, 1, 2, 1],
    [0] * 6 + [-1, -1, 1, 1],
]

# "ratio" and "product" are Li's (1991), and "xia4" is that of Xia, Tong, Li and Zhu (2002).
COMPARED = {
    "ratio": Model(AXES, ratio),
    "symmetric": Model([FOUR], np.square),
    "sine": Model([FOUR], lambda u: np.sin(2 * u), 0.3),
    "product": Model(AXES, lambda u, v: u * (u + v + 1)),
    "xia4": Model(XIA, lambda s, t, u, v: s * t**2 + u * v),
    "variance": Model([FOUR, [1, -1, 1, -1]], lambda u, v: u, lambda u, v: np.exp(0.75 * v) / 2),
    "curved": Model([[1, 1]], lambda u: u + 0.5 * u**2 + np.sin(2 * u), columns=curved),
    "mixed": Model([FOUR, OTHER], lambda u, v: 2 * np.sin(u) + np.abs(v), 0.3, mixed),
}
TUNING = {
    "linear": Model(DENSE[:1], lambda u: u, 1.0, correlated),
    "fast wave": Model([FOUR], lambda u: np.cos(3 * u), 0.3),
    "cubic": Model(DENSE[:1], lambda u: u**3 - 3 * u, 1.0),
    "step": Model([FOUR], np.sign, columns=skewed),
    "ring": Model(DENSE, np.hypot, 0.2),
    "bump": Model(AXES, lambda u, v: 3 * np.exp(-(u**2) - v**2), 0.3, uniform),
    "three": Model(THREE, lambda t, u, v: t + u * v, columns=correlated),
    "kink": Model([FOUR, OTHER], np.maximum, 0.3, heavy),
    "switches": Model([FOUR, OTHER], lambda u, v: u + v**2, columns=binary),
    "curved two": Model(AXES, lambda u, v: np.sin(u) * (1 + v), 0.3, curved),
    "spread alone": Model([FOUR], lambda u: 0 * u, lambda u: 0.2 + u**2),
    "cauchy": Model(
        DENSE, lambda u, v: u + v**2, draw=lambda m, U, r: m + 0.3 * r.standard_cauchy(len(m))
    ),
    "log-normal": Model(
        [FOUR, OTHER], lambda u, v: u + np.tanh(2 * u * v), draw=lambda m, U, r: r.lognormal(m, 0.5)
    ),
    "counts": Model(
        AXES, lambda u, v: 0.7 * u + np.cos(v), draw=lambda m, U, r: r.poisson(np.exp(m))
    ),
    "shape": Model([FOUR, OTHER], lambda u, v: u, draw=skew_by_last),
    "checkers": Model(DENSE, lambda u, v: 4 * u * v, draw=coin),
    "four classes": Model(
        [FOUR, OTHER],
        lambda u, v: 2 * np.array([u, v, u * u - 1, -u - v]),
        columns=mixed,
        draw=classes,
    ),
}
# No choice in ForwardSDR was made with a look at these.
KEPT_ASIDE = {
    "logarithm": Model(DENSE[:1], lambda u: np.log(0.2 + u**2), columns=mixed),
    "chirp": Model([[1, -1, 2]], lambda u: np.sin(u + u**2 / 2), 0.3, uniform),
    "saddle": Model(DENSE, lambda u, v: u**2 - v**2, 1.0, skewed),
    "wave product": Model([FOUR, OTHER], lambda u, v: np.sin(2 * u) * np.cos(v), 0.2),
    "threshold": Model(AXES, lambda u, v: u * (v > 0), 0.3, correlated),
    "root": Model([[1, 0, 0, 0, 0, 0, 1], [0, 1]], lambda u, v: abs(u) ** 0.5 + v, 0.2, curved),
    "three waves": Model(THREE, lambda t, u, v: np.sin(t) + np.cos(u) + v**2 / 2, 0.3, uniform),
    "fan": Model(DENSE, lambda u, v: u**2, lambda u, v: 0.1 + expit(2 * v), correlated),
    "outliers": Model(
        [FOUR], np.tanh, columns=heavy, draw=lambda m, U, r: m + 0.3 * r.standard_t(1.5, len(m))
    ),
    "zeros": Model(
        AXES, lambda u, v: u + v**2 - 1, draw=lambda m, U, r: np.maximum(r.normal(m, 0.5), 0)
    ),
    "gamma": Model(DENSE[:1], np.cos, columns=skewed, draw=lambda m, U, r: r.gamma(3, np.exp(m))),
    "disc": Model([FOUR, OTHER], lambda u, v: 3 * (u**2 + v**2 - 1.5), draw=coin),
}
MODELS = COMPARED | TUNING | KEPT_ASIDE


def make(name: str, n: int, p: int, seed: int, *, rotated: bool = False):
    """X, y and the true directions, in columns. p is at least 10."""
    model, place = MODELS[name], list(MODELS).index(name)
    rng = np.random.default_rng([seed, n, p, place + (name not in COMPARED)])
    X, errors = rng.standard_normal((n, p)), rng.standard_normal(n)
    X = model.columns(X, rng)
    B = np.array([np.pad(row, (0, p - len(row))) for row in model.directions]).T
    B = B / np.linalg.norm(B, axis=0)
    U = X @ B
    mean = model.mean(*U.T)
    y = model.draw(mean, U, rng) if model.draw else mean + model.spreads(U) * errors
    turn = special_ortho_group.rvs(p, random_state=rng) if rotated else np.eye(p)
    return X @ turn, y, turn.T @ B


def make_survival(n: int, p: int, seed: int):
    """Two directions. The censoring depends on a third, outside their span."""
    rng = np.random.default_rng([seed, n, p, 8])
    X, B = correlated(rng.standard_normal((n, p)), rng), np.zeros((p, 2))
    B[[0, 2], 0] = B[[1, 3], 1] = 1
    u, v = (X @ B).T
    time = np.exp(-2.5 + u + 0.5 * u * v + 0.25 * np.log(rng.exponential(size=n)))
    followed = np.exp(-0.5 + X[:, 1] + X[:, 4] + X[:, 5] + np.log(rng.exponential(size=n)))
    return X, csdr.censored(np.minimum(time, followed), time <= followed), B


def error(components, B, X) -> float:
    """1 - r^2, on the scale of whitened X."""
    centred = X - X.mean(axis=0)
    found, true = (np.linalg.qr(centred @ own)[0] for own in (components.T, B))
    return float(1 - np.sum((found.T @ true) ** 2) / B.shape[1])


def with_true_link(name: str, X, y, B):
    """Least squares from the truth, with the link known. None unless the errors are alike."""
    model = MODELS[name]
    if model.draw or callable(model.spread) or model.mean is np.sign:
        return None
    found = least_squares(lambda b: model.mean(*b.reshape(B.T.shape) @ X.T) - y, B.T.ravel())
    return found.x.reshape(B.T.shape)

"""Where the descent starts from. Directions are rows on the Z scale, the best first."""

import numpy as np

from csdr._forward.descent import Descent, Problem, Step, descend, orthonormal
from csdr._forward.links import FIRST_STRENGTHS, Link, fit_link
from csdr._forward.model import Model
from csdr._forward.rows import OFFSET, Rows
from csdr._support.typing import Floats

# Of the kernel regression. On the tuning models 60 centres, or a width of 0.5, missed more optima;
# 200 centres, or 5 rounds, found few more.
CENTRES, ROUNDS, WIDTH, RIDGE = 100, 3, 0.8, 0.05
KERNEL_COLUMNS = 16  # from which it starts; at 2,000 x 200, all of them lost a direction
# Of the race among the starts. One first step missed more optima; 6, or 36 terms, found no more.
ROUGH_TERMS, ROUGH_SIDE_TERMS, FIRST_STEPS, FURTHER_STEPS, ROUGH_TOLERANCE = 15, 6, 2, 2, 2
APART = 0.3  # squared sines; racing starts that are closer than this changed no error


def residuals_of(rows: Rows, model: Model) -> tuple[Floats, list[bool]]:
    """Each link's part in the score of each row, and whether it is a main link."""
    found, main = [], []
    for part in model.parts:
        for k, (channel, values) in enumerate(zip(part.channels(rows), part.values, strict=True)):
            residuals, weights = channel.response - values, channel.weights
            found.append(weights * (residuals - residuals @ weights / (weights.sum() or 1)))
            main.append(k < part.family.n_main)
    return np.array(found) / rows.weights, main


def _leading(kernel: Floats) -> Floats:
    return np.linalg.eigh(kernel)[1][:, ::-1].T


def further_directions(rows: Rows, basis: Floats, residuals: Floats) -> list[Floats]:
    """The direction in which the residuals have most trend, and that in which they curve most."""
    scores = basis @ rows.Z.T
    rest = rows.Z - scores.T @ basis
    rest /= np.sqrt(2 + np.einsum("ij,ij->i", rest, rest) / rest.shape[1])[:, np.newaxis]
    bounded = scores / np.sqrt(1 + scores**2 / 4)
    factors = np.vstack([np.ones(len(rest)), bounded, bounded**2 - 0.6])
    trend = curve = -1e-3 * basis.T @ basis
    for own in residuals:
        tests = factors * own
        tests *= rows.weights / np.sqrt((tests * tests) @ rows.weights + 1e-100)[:, np.newaxis]
        means, hessian = tests @ rest, (rest.T * tests[0]) @ rest
        trend, curve = trend + means.T @ means, curve + hessian @ hessian
    return [_leading(kernel)[:1] for kernel in (trend, curve)]


def kernel_span(rows: Rows, residuals: Floats, columns: Floats) -> Floats:
    """A kernel in many dimensions sees nothing, so it starts from the columns that show most."""
    rank = rows.Z.shape[1]
    if rank <= KERNEL_COLUMNS:
        return np.eye(rank)
    X = np.tanh(rows.Z @ columns / 2)
    tests = residuals * rows.weights / np.sqrt(residuals**2 @ rows.weights + 1e-100)[:, np.newaxis]
    shown, shares = np.zeros(X.shape[1]), rows.weights / rows.weights.sum()
    for feature in X, X * X:
        feature = feature - shares @ feature
        shown += ((tests @ feature) ** 2).sum(axis=0) / (shares @ feature**2 + 1e-12)
    chosen = columns[:, np.argsort(-shown.round(6), kind="stable")[:KERNEL_COLUMNS]]
    axes, sizes, _ = np.linalg.svd(chosen, full_matrices=False)
    return axes[:, sizes > 1e-6 * sizes[0]]


def gradient_directions(rows: Rows, responses: Floats, span: Floats) -> Floats:
    """The principal axes of a kernel regression's gradients, which are fed back as its metric.

    It assumes nothing of X, so it is the start that survives curved relations among the columns.
    """
    shares, roots = rows.weights / rows.weights.sum(), np.sqrt(rows.weights)[:, np.newaxis]
    centres = shares.cumsum().searchsorted((np.arange(CENTRES) + OFFSET) / CENTRES)
    responses = responses.T * roots / np.sqrt(responses**2 @ shares + 1e-100)
    metric = span
    for _ in range(ROUNDS):
        metric = metric / (WIDTH * np.linalg.norm(metric))
        U = rows.Z @ metric
        halves, ones = np.einsum("ij,ij->i", U, U) / 2, np.ones(len(U))
        kernel = np.column_stack([U, -halves, ones])
        kernel = kernel @ np.column_stack([U[centres], ones[centres], -halves[centres]]).T
        np.exp(np.minimum(kernel, 0, out=kernel), out=kernel)
        means, prior = shares @ kernel, RIDGE * kernel[centres]
        kernel *= roots
        products = kernel.T @ kernel - rows.weights.sum() * np.outer(means, means) + prior
        products += 1e-8 * (1 + products.trace() / len(centres)) * np.eye(len(centres))
        outer = 1e-100 * np.eye(metric.shape[1])
        for dual in np.linalg.solve(products, kernel.T @ responses).T:
            gradients = kernel @ (dual * U[centres].T).T - (kernel @ dual)[:, np.newaxis] * U
            outer += gradients.T @ gradients
        inside = span.T @ metric
        values, vectors = np.linalg.eigh(inside @ outer @ inside.T)
        metric = span @ vectors * np.sqrt(np.maximum(values / values[-1], 0) + 1e-3)
    return (span @ vectors[:, ::-1]).T


def best_start(problem: Problem, model: Model, starts: list[Floats]) -> Floats:
    """A race, with few terms and with the channels of this model."""
    rows, (dimension, rank) = problem.rows, starts[0].shape
    channels = [channel for part in model.parts for channel in part.channels(rows)]
    main = [k < part.family.n_main for part in model.parts for k in range(len(part.links))]
    terms = [problem.terms(dimension, ROUGH_TERMS if own else ROUGH_SIDE_TERMS) for own in main]
    bases: list[Floats] = []
    for basis in map(orthonormal, starts[::-1]):
        if all(dimension - ((basis @ other.T) ** 2).sum() > APART for other in bases):
            bases.append(basis)
    links = [
        [
            fit_link(own, scores, channel, FIRST_STRENGTHS, problem.size, 3)
            for own, channel in zip(terms, channels, strict=True)
        ]
        for scores in map(rows.scores, bases)
    ]
    used = [k for k, own in enumerate(main) if own or max(row[k].gain for row in links) > 1]
    channels = [channels[k] for k in used]

    def run(basis: Floats, links: list[Link], step: Step | None, count: int) -> Descent:
        found = descend(problem, basis, links, channels, step)
        return run(*found[:3], count - 1) if count > 1 and found.gain >= ROUGH_TOLERANCE else found

    def cost(found: Descent) -> float:
        return sum(link.misfit for link in found.links) + rank * problem.log_volume(found.basis)

    firsts = zip(bases, ([row[k] for k in used] for row in links), strict=True)
    best = min((run(*own, None, FIRST_STEPS) for own in firsts), key=cost)
    return (run(*best[:3], FURTHER_STEPS) if best.gain >= ROUGH_TOLERANCE else best).basis

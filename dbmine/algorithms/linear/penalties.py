"""Ridge regression and the elastic net, and the choice of their penalty."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dbmine.algorithms.linear import squares
from dbmine.algorithms.linear.summary import Summary
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels.exact import HIGH
from dbmine.kernels.jit import Floats
from dbmine.kernels.lasso import descend
from dbmine.models.stored import Fit

Path = Callable[[Floats, Floats], Floats]
"""From a stack of centred sums of products and their weights, the slopes of each under each penalty."""
_UNEVEN = 1e6
"""Eigenvalues are too rough if columns' sums of squares differ by more than this factor."""
_ROUGHLY, _EXACTLY = 1e-9, 1e-20
_WIDTH_ALONE = 48


def ridge(summary: Summary, alpha: float | None, threads: Threads) -> Fit:
    info: dict[str, Any] = {}
    if alpha is None:
        whole = _centred(summary.gram[HIGH], summary.scales)
        greatest, spread = _scale_of(whole)
        alphas = _descending(1e3 * greatest, 1e14 * (spread if spread > _UNEVEN else 1), 4)

        def path(grams: Floats, _weights: Floats) -> Floats:
            products, linear = grams[:, :-1, :-1], grams[:, -1:, :-1]
            if spread > _UNEVEN:
                return np.array([_solved(own, target, alphas) for own, [target] in zip(products, linear, strict=True)])
            values, vectors = np.linalg.eigh(products)
            return (linear @ vectors / (np.maximum(values, 0)[:, None] + alphas[:, None])) @ vectors.swapaxes(1, 2)

        def freedom(_slopes: Floats) -> Floats:
            values = np.maximum(np.linalg.eigvalsh(whole[:-1, :-1]), 0)
            return (values / (values + alphas[:, None])).sum(axis=1)

        best, info = _choose(summary, alphas, path, freedom, threads)
        alpha = float(alphas[best])
    if not alpha:
        return squares.ordinary(None, summary, threads)
    penalties = np.append(0, alpha * summary.scales[1:-1] ** 2)
    slopes = squares.solve(summary.gram.copy(), summary.sizes, threads, penalties).coefficients[1:]
    slopes *= summary.scales[1:-1]
    return summary.as_fit(summary.intercept(slopes), slopes, info)


def _solved(products: Floats, linear: Floats, alphas: Floats) -> list[Floats]:
    return [np.linalg.solve(products + np.diag(lift), linear) for lift in alphas[:, None] + 1e-13 * products.diagonal()]


def lasso(summary: Summary, alpha: float | None, l1_ratio: float, threads: Threads) -> Fit:
    if alpha == 0 or not l1_ratio:
        fit = ridge(summary, None if alpha is None else alpha * summary.weight, threads)
        return fit._replace(info=fit.info | {"alpha": fit.info["alpha"] / summary.weight}) if alpha is None else fit
    info: dict[str, Any] = {}
    whole = _centred(summary.gram[HIGH], summary.scales)
    # The penalty that empties the model soars as l1_ratio nears 0, and would take all the candidates with it.
    greatest = abs(whole[-1, :-1]).max() / summary.weight / max(l1_ratio, 1e-3)
    # With more terms than rows, weak penalties only interpolate.
    span = (1e6 if summary.rows > len(whole) else 500) * max(_scale_of(whole)[1] / 1e3, 1) ** 0.5
    alphas = _descending(greatest or 1, span, 16)

    def descent(gram: Floats, weight: float, enough: float = _ROUGHLY) -> Floats:
        slopes, l1, l2 = np.zeros((len(alphas), len(gram) - 1)), l1_ratio * alphas, (1 - l1_ratio) * alphas
        products, linear, prices = gram[:-1, :-1] / weight, gram[-1, :-1] / weight, np.ones(len(gram) - 1)
        if not descend(products, linear, prices, l1, l2, enough * gram[-1, -1] / weight, slopes, threads.stop):
            raise DbmineError("it did not converge. Raise alpha, or drop features that are nearly collinear")
        threads.check()
        return slopes

    def path(grams: Floats, weights: Floats) -> Floats:
        return np.array(list(map(descent, grams, weights, strict=True)))

    if alpha is None:
        best, info = _choose(summary, alphas, path, lambda slopes: np.count_nonzero(slopes, axis=1), threads)
        alpha = float(alphas[best])
    # Each solution starts from the one before, which is quicker than a cold start and picks among equal ones alike.
    alphas = np.append(alphas[::10][alphas[::10] > alpha], alpha)
    slopes = descent(whole, summary.weight, _EXACTLY)[-1]
    return summary.as_fit(summary.intercept(slopes), slopes, info | {"nonzero": int(np.count_nonzero(slopes))})


def _scale_of(centred: Floats) -> tuple[float, float]:
    """The greatest of the columns' sums of squares, and its ratio to the least that is not 0."""
    squares = centred.diagonal()[:-1]
    greatest = float(squares.max()) or 1.0
    return greatest, min(greatest / float(squares.min(where=squares > 0, initial=greatest)), 1e100)


def _descending(first: float, span: float, per_decade: int) -> Floats:
    return first * 10 ** -(np.arange(round(np.log10(span) * per_decade) + 1) / per_decade)


def _centred(gram: Floats, scales: Floats) -> Floats:
    """The sums of products of the design matrix and the target, about their own means. It takes a stack too."""
    centred = gram[..., 1:, 1:] - gram[..., 0, 1:, None] * (gram[..., :1, 1:] / gram[..., :1, :1])
    # What is left of a constant is rounding.
    factors = (centred.diagonal(0, -2, -1) > 1e-13 * gram.diagonal(0, -2, -1)[..., 1:]) / scales[1:]
    return centred * factors[..., None, :] * factors[..., None]


def _choose(
    summary: Summary, alphas: Floats, path: Path, freedom: Callable[[Floats], Floats], threads: Threads
) -> tuple[int, dict[str, Any]]:
    """The strongest penalty with the least squared error on held-out folds.

    With no folds, generalised cross-validation (Golub, Heath and Wahba, 1979) estimates that from the fit's freedom.
    """
    scales, folds = summary.scales, summary.folds

    def errors(trained: Floats, tried: Floats) -> tuple[Floats, Floats]:
        slopes = path(_centred(trained, scales), trained[:, 0, 0])
        residuals = np.empty((*slopes.shape[:2], len(scales)))
        residuals[..., 1:-1], residuals[..., -1] = -slopes / scales[1:-1], 1
        residuals[..., :1] = -residuals[..., 1:] @ trained[:, 0, 1:, None] / trained[:, :1, :1]
        return np.maximum((residuals @ tried * residuals).sum(axis=2), 0).sum(axis=0) / summary.weight, slopes

    def held_out(some: range) -> Floats:
        trained = [sum(own for other, own in enumerate(folds) if other != fold) for fold in some]
        return errors(np.array(trained), folds[some.start : some.stop])[0]

    if len(folds) > 1:
        step = 1 if len(scales) > _WIDTH_ALONE else len(folds)
        losses = np.sum(threads.map(held_out, [range(at, at + step) for at in range(0, len(folds), step)]), axis=0)
    else:
        losses, [slopes] = errors(summary.gram[HIGH][None], summary.gram[HIGH][None])
        spare = 1 - (freedom(slopes) + 1) / summary.rows
        losses = np.where(spare > 0.01, losses / np.maximum(spare, 0.01) ** 2, losses.max() * 1e4)
    best = int(np.argmax(losses <= losses.min() + 1e-13 * losses[0]))
    return best, {"alpha": float(alphas[best]), "cv_rmse": float(losses[best] ** 0.5)}

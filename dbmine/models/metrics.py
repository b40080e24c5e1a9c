"""How good predictions are. Each metric is defined as in scikit-learn, and is NaN where it is undefined."""

from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.errors import DbmineError
from dbmine.kernels import hits
from dbmine.kernels.concordance import concordance
from dbmine.kernels.jit import Bools, Floats, Int64s


def classification(
    actual: NDArray[Any], predicted: NDArray[Any], shares: Floats, positive: int | None
) -> dict[str, float]:
    """Classes are columns of `shares`, or higher numbers if the model lacks them.

    With no positive class, precision, recall and F1 are means over the classes that occur or are predicted, and the
    areas are means over those that occur, each against the rest.
    """
    rows, known = shares.shape
    actual, predicted, shares = actual.astype(np.int64), predicted.astype(np.int64), np.ascontiguousarray(shares)
    counts, scores = (
        np.zeros((3, max(known, actual.max() + 1, predicted.max() + 1, (positive or 0) + 1)), np.int64),
        np.empty(rows),
    )
    hits.count_hits(actual, predicted, shares, counts, scores)
    log_loss = -np.log(scores).sum() / rows
    occurs, chosen, right = counts.tolist()
    met = [label for label, count in enumerate(occurs) if count]
    averaged = (
        [label for label, count in enumerate(occurs) if count or chosen[label]] if positive is None else [positive]
    )

    def areas(label: int) -> tuple[float, float]:
        hits.divide(actual, label, shares, scores)
        positives, others = scores[: occurs[label]], scores[occurs[label] :]
        positives.sort()
        others.sort()
        return hits.areas(positives, others)

    roc_aucs, pr_aucs = zip(*map(areas, met if positive is None else averaged), strict=True)
    return {
        "accuracy": sum(right) / rows,
        "baseline_accuracy": max(occurs) / rows,
        "balanced_accuracy": fmean([right[label] / occurs[label] for label in met]),
        "precision": fmean([right[label] / max(chosen[label], 1) for label in averaged]),
        "recall": fmean([right[label] / max(occurs[label], 1) for label in averaged]),
        "f1": fmean([2 * right[label] / max(occurs[label] + chosen[label], 1) for label in averaged]),
        "roc_auc": fmean(roc_aucs),
        "pr_auc": fmean(pr_aucs),
        "log_loss": log_loss,
    }


def detection(actual: NDArray[Any], flagged: NDArray[Any], scores: Floats) -> dict[str, float]:
    """Anomalies are 1. Their scores are no probabilities, so they have no log loss."""
    found = classification(actual, flagged, np.column_stack([-scores, scores]), 1)
    del found["log_loss"]
    return found


@np.errstate(over="ignore", invalid="ignore")
def regression(actual: Floats, predicted: Floats) -> dict[str, float]:
    errors, deviations = predicted - actual, actual - actual[0]
    rows = len(errors)
    square, variance = np.square(errors).sum() / rows, np.square(deviations - deviations.sum() / rows).sum() / rows
    r2 = 1 - square / variance if variance else np.nan
    if not np.isfinite(square) or r2 < -1e300:
        raise DbmineError("a prediction is so far from its target that the metrics overflow. Filter that row out")
    return {"rmse": np.sqrt(square), "mae": np.abs(errors).sum() / rows, "r2": r2}


def mean_and_spread(values: Floats) -> tuple[Floats, Floats, Int64s]:
    """The mean, standard deviation and number of each column's values that are not NaN. No square overflows."""
    is_there = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        means = np.where(is_there, values, 0).sum(axis=0) / (counts := is_there.sum(axis=0))
        deviations = np.where(is_there, values - means, 0)
        return means, np.hypot.reduce(deviations, axis=0, initial=0) / np.sqrt(counts), counts


def survival(times: Floats, events: Floats, risks: Floats) -> dict[str, float]:
    order = np.lexsort((events, -times))
    return {"concordance": concordance(times[order], events[order], np.unique(risks, return_inverse=True)[1][order])}


def _at_least(is_positive: Bools, scores: Floats, thresholds: Floats) -> tuple[Int64s, Int64s]:
    """How many positive rows, and how many others, score at least each threshold."""
    positives, others = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    return len(positives) - np.searchsorted(positives, thresholds), len(others) - np.searchsorted(others, thresholds)


def threshold_table(is_positive: Bools, scores: Floats) -> tuple[NDArray[Any], ...]:
    """Each distinct score, descending, with tp, fp, fn, tn, precision and recall."""
    thresholds = np.unique(scores)
    tp, fp = _at_least(is_positive, scores, thresholds)
    recall = tp / tp[0] if tp[0] else np.full(len(tp), np.nan)
    return tuple(column[::-1] for column in (thresholds, tp, fp, tp[0] - tp, fp[0] - fp, tp / (tp + fp), recall))

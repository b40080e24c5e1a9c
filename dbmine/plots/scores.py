"""Pictures of how well models do."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dbmine.plots.canvas import BLUE, GREY, ORANGE, axes, check_one_group, grid, numbers, read

_MOST_CLASSES = 40


def choose_k(result: Any, ax: Axes | None = None) -> Axes:
    """The gap statistic or BIC for each k, with the best one marked."""
    found = read(result, "choose_k", ["k", "best", "gap", "gap_error", "bic"])
    check_one_group(found["k"])
    is_gap = any(gap is not None for gap in found["gap"])
    values, ax = numbers(found["gap" if is_gap else "bic"]), axes(ax)
    ax.errorbar(found["k"], values, numbers(found["gap_error"]) if is_gap else None, marker="o", color=BLUE)
    for k in np.compress(found["best"], found["k"]):
        ax.axvline(k, color=ORANGE, linestyle="--", label=f"best: k = {k}")
        ax.legend()
    ax.set(xlabel="k", ylabel="gap statistic (higher is better)" if is_gap else "BIC (lower is better)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def learning_curve(result: Any, ax: Axes | None = None) -> Axes:
    """The metric on training and held-out rows, with a band of one standard deviation."""
    counts, train, test, spread = map(
        numbers, read(result, "learning_curve", ["count", "train", "test", "test_std"]).values()
    )
    check_one_group(counts.tolist())
    ax = axes(ax)
    ax.plot(counts, train, marker="o", color=ORANGE, label="training rows")
    ax.plot(counts, test, marker="o", color=BLUE, label="held-out rows")
    ax.fill_between(counts, test - spread, test + spread, color=BLUE, alpha=0.15, linewidth=0)
    ax.set(xlabel="rows trained on", ylabel="metric", xscale="log" if counts[-1] > 30 * counts[0] else "linear")
    ax.legend()
    return ax


def threshold_curve(result: Any, kind: str = "threshold", ax: Axes | None = None) -> Axes:
    """Precision and recall at each 'threshold'; or the 'roc' or the 'precision_recall' curve."""
    if kind not in ("threshold", "roc", "precision_recall"):
        raise ValueError(f"kind must be 'threshold', 'roc' or 'precision_recall', not {kind!r}")
    found = read(result, "threshold_curve", ["threshold", "precision", "recall", "fp", "tn"])
    check_one_group(found["threshold"])
    thresholds, precision, recall, fp, tn = map(numbers, found.values())
    ax = axes(ax)
    if kind == "threshold":
        ax.step(thresholds, precision, color=BLUE, label="precision")
        ax.step(thresholds, recall, color=ORANGE, label="recall")
        ax.set_xlabel("threshold")
        ax.legend()
    elif kind == "roc":
        ax.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        ax.plot(np.append(fp / np.maximum(fp + tn, 1), 0), np.append(recall, 0), color=BLUE)
        ax.set(xlabel="false positive rate", ylabel="recall")
    else:
        ax.step(recall, precision, where="post", color=BLUE)
        ax.set(xlabel="recall", ylabel="precision")
    ax.set_ylim(0, 1.02)
    return ax


def confusion_matrix(result: Any, ax: Axes | None = None) -> Axes:
    """The counts, shaded by their share of the actual class."""
    found = read(result, "confusion_matrix", ["actual", "prediction", "count"])
    pairs = list(zip(map(str, found["actual"]), map(str, found["prediction"]), strict=True))
    check_one_group(pairs)
    names = list(dict.fromkeys([actual for actual, _ in pairs] + [predicted for _, predicted in pairs]))
    if len(names) > _MOST_CLASSES:
        raise ValueError(f"there are over {_MOST_CLASSES} classes, which would not be legible. Filter the table")
    counts = np.zeros((len(names), len(names)), np.int64)
    for (actual, predicted), count in zip(pairs, found["count"], strict=True):
        counts[names.index(actual), names.index(predicted)] = count
    texts = [[f"{count:,}" if count else "" for count in row] for row in counts.tolist()]
    ax = grid(ax, counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), texts, names, names, "Blues")
    ax.set(xlabel="prediction", ylabel="actual")
    return ax

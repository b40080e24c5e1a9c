"""Compares each group's predictions with the truth."""

from collections.abc import Iterator
from typing import cast

import numpy as np
import pyarrow as pa

from dbmine.algorithms.using import Assessment, ConfusionMatrix, Evaluate, ThresholdCurve
from dbmine.algorithms.using.predict import Predictor
from dbmine.algorithms.using.query import not_flags
from dbmine.engine.mapping import row_map_of
from dbmine.engine.plan import GROUP, Pages
from dbmine.engine.work import Blocks, Work, joined
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Floats, Int32s, Int64s
from dbmine.models import metrics
from dbmine.models.columns import held_out_marks
from dbmine.models.declare import ROWS
from dbmine.models.features import check_outcomes
from dbmine.models.reports import MODELS, Columns, report_pages
from dbmine.models.scoring import Scores, overflow
from dbmine.models.stored import StoredModel, take_listing


class Trial:
    """What the rows' predictions are compared with."""

    def __init__(self, function: Assessment, work: Work, numbers: dict[int, int], labels: dict[int, Int32s]) -> None:
        """`numbers` has each group's model."""
        self._work, self.signature, self._numbers, self.labels = work, function.signature(work.sources), numbers, labels
        self.row_groups = joined(work.take(ROWS, GROUP), np.int32) if work.has(ROWS, GROUP) else None
        if lacking := [group for group in range(work.group_count) if group not in numbers]:
            more = f" and {len(lacking) - 1} more" * (len(lacking) > 1)
            work.warn(f"left out the rows that have no model, in the group {work.spell_group(lacking[0])}{more}")
        roles = self.signature.outcome_roles(function.target)
        self.truths = {role: joined(work.take(ROWS, role), np.float64) for role in roles}
        for role, values in self.truths.items():
            name, known = self.signature.outcome(role, function.target), values[~np.isnan(values)]
            if self.signature.task == "anomaly" and not np.isin(known, (0, 1)).all():
                raise not_flags(name)
            if len(known):
                check_outcomes(role, name, known)
        if self.labels:
            self.truths["target"] = joined(work.take(ROWS, "target"), np.int32)

    def groups(self, scores: Scores) -> Iterator[tuple[int, int, Int64s]]:
        """Each model's number and group, and its rows that have both a prediction and a truth, if there are any."""
        usable = scores["code"] >= 0
        for values in self.truths.values():
            usable &= values >= 0 if self.labels else ~np.isnan(values)
        rows, bounds = np.flatnonzero(usable), [0, int(usable.sum())]
        if len(usable) and not len(rows):
            is_split = held_out_marks(self._work.sources["source"]) is not None
            raise DbmineError(
                "no row has both a prediction and what it is to be compared with. "
                + ("If is_test is true in any rows, only those count" if is_split else "Check the source")
            )
        if self.row_groups is not None:
            rows = rows[np.argsort(self.row_groups[rows], kind="stable")]
            bounds = np.searchsorted(self.row_groups[rows], np.arange(self._work.group_count + 1)).tolist()
        for group, number in self._numbers.items():
            self._work.threads.check()
            if len(own := rows[bounds[group] : bounds[group + 1]]):
                yield number, group, own


def run(function: Assessment, work: Work) -> Pages:
    (firsts, labels), reports = take_listing(work), {}
    numbers, handles = (joined(work.take(MODELS, name), np.int64) for name in ("number", "loaded"))
    panel = cast(Predictor, row_map_of(int(handles[0]))).panel
    trial = Trial(function, work, {group: int(numbers[row]) for group, row in firsts.items()}, labels)
    task, is_binary = trial.signature.task, all(model.positive is not None for model in panel.models)
    if task == "anomaly" and not trial.truths and not isinstance(function, Evaluate):
        raise DbmineError("target is required: name the column with true or 1 for each known anomaly")
    if isinstance(function, ThresholdCurve) and task != "anomaly" and not is_binary:
        raise DbmineError("model: it has more than two classes. Train one on a target such as label = 'a'")
    scores = trial.truths | {
        "code": joined(work.take(ROWS, "code"), np.int32),
        "value": joined(work.take(ROWS, "value"), np.float64),
    }
    if work.has(ROWS, "shares"):
        width = max(len(model.labels) for model in panel.models)
        scores["shares"] = _as_matrix(work.take(ROWS, "shares"), len(scores["code"]), width)
    for number, group, rows in trial.groups(scores):
        some = scores if len(rows) == len(scores["code"]) else {name: array[rows] for name, array in scores.items()}
        if trial.labels:
            reports[group] = _classified(function, panel.models[number], trial.labels[group], some)
        elif task == "anomaly":
            reports[group] = _detected(function, some)
        elif trial.truths:
            reports[group] = _listed(outcome_metrics(some))
        else:
            scorer, place = panel.scorer(number)
            with np.errstate(over="ignore"):
                reports[group] = _listed(scorer.metrics(place, some["value"]))
    return report_pages(work, reports)


def _as_matrix(blocks: Blocks, rows: int, width: int) -> Floats:
    """Lists as rows, filled up with zeros. It uses the blocks up."""
    matrix = np.zeros((rows, width))
    while blocks:
        lists: pa.Array = blocks.pop()
        own, items = matrix[rows - len(lists) : rows], np.asarray(lists.flatten())
        if len(items) == own.size:
            own[:] = items.reshape(own.shape)
        else:
            own[np.arange(width) < np.asarray(lists.value_lengths().fill_null(0))[:, None]] = items
        rows -= len(lists)
    return matrix


def outcome_metrics(scores: Scores) -> dict[str, float]:
    if "event" in scores:
        return metrics.survival(scores["time"], scores["event"], scores["value"])
    return metrics.regression(scores["target"], scores["value"])


def _classified(function: Assessment, model: StoredModel, labels: Int32s, scores: Scores) -> Columns:
    # The model's classes keep their numbers, and labels that it never met follow.
    met = np.flatnonzero(np.bincount(scores["target"]))
    codes = np.concatenate([labels, np.setdiff1d(met, labels)])
    order = np.argsort(codes, kind="stable")
    actual = order[np.searchsorted(codes[order], scores["target"])]
    positive = len(labels) if model.positive == -1 else model.positive
    if isinstance(function, ConfusionMatrix):
        pairs, counts = np.unique(actual * len(codes) + scores["code"], return_counts=True)
        return codes[pairs // len(codes)], codes[pairs % len(codes)], counts
    if isinstance(function, ThresholdCurve):
        return metrics.threshold_table(actual == positive, scores["value"])
    return _listed(metrics.classification(actual, scores["code"], scores["shares"][:, : len(labels)], positive))


def _detected(function: Assessment, scores: Scores) -> Columns:
    found = {"anomaly_rate": float(scores["code"].mean())}
    if "target" not in scores:
        return _listed(found)
    actual = scores["target"].astype(np.int64)
    if isinstance(function, ConfusionMatrix):
        pairs, counts = np.unique(actual * 2 + scores["code"], return_counts=True)
        return pairs >= 2, pairs % 2 == 1, counts
    if isinstance(function, ThresholdCurve):
        return metrics.threshold_table(actual == 1, scores["value"])
    return _listed(metrics.detection(actual, scores["code"], scores["value"]) | found)


def _listed(found: dict[str, float]) -> Columns:
    if np.isinf(values := np.array(list(found.values()), np.float64)).any():
        raise overflow()
    return list(found), values

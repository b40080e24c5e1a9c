"""Scores a source, and compares each group's predictions with the truth."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dbmine.algorithms.using import Assessment, ConfusionMatrix, Evaluate, ThresholdCurve
from dbmine.algorithms.using.query import not_flags
from dbmine.engine.plan import GROUP, Pages
from dbmine.engine.work import Blocks, Work, joined
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Int32s, Int64s
from dbmine.models import metrics
from dbmine.models.columns import feature_fields
from dbmine.models.declare import ROWS
from dbmine.models.features import check_outcomes
from dbmine.models.reports import Columns, report_pages
from dbmine.models.scoring import DEFAULT_THRESHOLD, Panel, Scores, gathered
from dbmine.models.stored import StoredModel, take_models


class Trial:
    """The models, and the rows that they are tried on."""

    def __init__(self, function: Assessment, work: Work) -> None:
        self._work, self.signature = work, function.signature(work.sources)
        self.models, self.labels = take_models(work)
        self.columns = self.signature.features(work.sources["source"])
        threshold = getattr(function, "threshold", DEFAULT_THRESHOLD)
        self.panel = Panel(list(self.models.values()), self.signature, self.columns, threshold, work.threads)
        self.fields: dict[str, Blocks] = {name: work.take(ROWS, name) for name in feature_fields(self.columns)}
        self._groups = joined(work.take(ROWS, GROUP), np.int32) if work.has(ROWS, GROUP) else None
        numbers = np.full(work.group_count, -1, np.int32)
        numbers[list(self.models)] = np.arange(len(self.models))
        self._owners = None if self._groups is None else numbers[self._groups]
        if len(lacking := np.flatnonzero(numbers < 0)):
            more = f" and {len(lacking) - 1} more" * (len(lacking) > 1)
            work.warn(f"left out the rows that have no model, in the group {work.spell_group(lacking[0])}{more}")
        self.ends = list(itertools.accumulate(map(len, next(iter(self.fields.values()))), initial=0))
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

    def scores(self, fields_of: Callable[[int], dict[str, Any]]) -> Scores:
        """Of all rows, given each block's fields, which are used up."""

        def score(block: int) -> tuple[slice, Scores]:
            rows = slice(*self.ends[block : block + 2])
            owners = None if self._owners is None else self._owners[rows]
            return rows, self.panel.score(fields_of(block), rows.stop - rows.start, owners)

        return gathered(self._work.threads.map_batches(score, range(len(self.ends) - 1)), self.ends[-1]) | self.truths

    def groups(self, scores: Scores) -> Iterator[tuple[int, int, Int64s]]:
        """Each model's number and group, and its rows that have both a prediction and a truth, if there are any."""
        usable = scores["code"] >= 0
        for values in self.truths.values():
            usable &= values >= 0 if self.labels else ~np.isnan(values)
        rows, bounds = np.flatnonzero(usable), [0, int(usable.sum())]
        if self.ends[-1] and not len(rows):
            raise DbmineError("no row has both a prediction and what it is to be compared with. Check the source")
        if self._groups is not None:
            rows = rows[np.argsort(self._groups[rows], kind="stable")]
            bounds = np.searchsorted(self._groups[rows], np.arange(self._work.group_count + 1)).tolist()
        for number, group in enumerate(self.models):
            self._work.threads.check()
            if len(own := rows[bounds[group] : bounds[group + 1]]):
                yield number, group, own


def run(function: Assessment, work: Work) -> Pages:
    trial, reports = Trial(function, work), {}
    task, is_binary = trial.signature.task, all(model.positive is not None for model in trial.models.values())
    if task == "anomaly" and not trial.truths and not isinstance(function, Evaluate):
        raise DbmineError("target is required: name the column with true or 1 for each known anomaly")
    if isinstance(function, ThresholdCurve) and task != "anomaly" and not is_binary:
        raise DbmineError("model: it has more than two classes. Train one on a target such as label = 'a'")

    def take(block: int) -> dict[str, Any]:
        own = {name: blocks[block] for name, blocks in trial.fields.items()}
        for blocks in trial.fields.values():
            blocks[block] = None
        return own

    scores = trial.scores(take)
    for number, group, rows in trial.groups(scores):
        some = scores if len(rows) == trial.ends[-1] else {name: array[rows] for name, array in scores.items()}
        if trial.labels:
            reports[group] = _classified(function, trial.models[group], trial.labels[group], some)
        elif task == "anomaly":
            reports[group] = _detected(function, some)
        elif trial.truths:
            reports[group] = _listed(outcome_metrics(some))
        else:
            scorer, place = trial.panel.scorer(number)
            reports[group] = _listed(scorer.metrics(place, some))
    return report_pages(work, reports)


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
    return list(found), np.array(list(found.values()), np.float64)

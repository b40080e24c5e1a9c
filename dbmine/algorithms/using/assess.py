"""Scores a source, and compares each group's predictions with the truth."""

import itertools

import numpy as np

from dbmine.algorithms.using import Assessment, ConfusionMatrix, ThresholdCurve
from dbmine.engine.plan import GROUP, Pages
from dbmine.engine.work import Work, joined
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Int32s
from dbmine.models import metrics
from dbmine.models.columns import feature_fields
from dbmine.models.declare import ROWS
from dbmine.models.reports import Columns, report_pages
from dbmine.models.scoring import DEFAULT_THRESHOLD, Panel, Scores, gathered
from dbmine.models.stored import StoredModel, take_models


def run(function: Assessment, work: Work) -> Pages:
    signature, (models, labels) = function.signature(work.sources), take_models(work)
    features = signature.features(work.sources["source"])
    panel = Panel(list(models.values()), signature, features, getattr(function, "threshold", DEFAULT_THRESHOLD))
    if isinstance(function, ThresholdCurve) and any(model.positive is None for model in models.values()):
        raise DbmineError("model: it has more than two classes. Train one on a target such as label = 'a'")
    numbers = np.full(work.group_count, -1, np.int32)
    numbers[list(models)] = np.arange(len(models))
    fields = {name: work.take(ROWS, name) for name in feature_fields(features)}
    groups = work.take(ROWS, GROUP) if work.has(ROWS, GROUP) else None
    ends = list(itertools.accumulate(map(len, next(iter(fields.values()))), initial=0))

    def score(block: int) -> tuple[slice, Scores]:
        own = {name: blocks[block] for name, blocks in fields.items()}
        for blocks in fields.values():
            blocks[block] = None
        owners = numbers[groups[block]] if groups else None
        return slice(ends[block], ends[block + 1]), panel.score(own, ends[block + 1] - ends[block], owners)

    scores = gathered(work.threads.map_batches(score, range(len(ends) - 1)), ends[-1])
    usable = scores["code"] >= 0
    if labels:
        scores["target"] = joined(work.take(ROWS, "target"), np.int32)
        usable &= scores["target"] >= 0
    rows, bounds = np.flatnonzero(usable), [0, int(usable.sum())]
    if groups:
        owners = joined(groups, np.int32)
        if len(lacking := np.flatnonzero(numbers < 0)):
            more = f" and {len(lacking) - 1} more" * (len(lacking) > 1)
            work.warn(f"left out the rows that have no model, in the group {work.spell_group(lacking[0])}{more}")
        rows = rows[np.argsort(owners[rows], kind="stable")]
        bounds = np.searchsorted(owners[rows], np.arange(work.group_count + 1)).tolist()
    if ends[-1] and not len(rows):
        raise DbmineError("no row has both a prediction and what it is to be compared with. Check the source")
    reports = {}
    for number, (group, model) in enumerate(models.items()):
        work.threads.check()
        if len(own := rows[bounds[group] : bounds[group + 1]]):
            some = scores if len(own) == ends[-1] else {name: array[own] for name, array in scores.items()}
            scorer, place = panel.scorer(number)
            reports[group] = (
                _classified(function, model, labels[group], some) if labels else _listed(scorer.metrics(place, some))
            )
    return report_pages(work, reports)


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


def _listed(found: dict[str, float]) -> Columns:
    return list(found), np.array(list(found.values()), np.float64)

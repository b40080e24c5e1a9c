"""Fits and scores a trainer on folds of rows that were read once."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.sampling import MOMENT, RESAMPLED, UNIT, balance, folds
from dbmine.algorithms.validation import GRID_LABELS, CrossValidate, LearningCurve, Validation
from dbmine.algorithms.validation.part import Part
from dbmine.algorithms.validation.settings import choices
from dbmine.engine.plan import Pages
from dbmine.engine.sqltext import literal
from dbmine.engine.work import Work
from dbmine.errors import DbmineError
from dbmine.kernels import shares
from dbmine.kernels.jit import Int64s
from dbmine.models import metrics
from dbmine.models.classes import Classes
from dbmine.models.design import category_slots
from dbmine.models.metrics import mean_and_spread
from dbmine.models.reports import Columns, report_pages
from dbmine.models.scoring import DEFAULT_THRESHOLD, Scorer, Scores
from dbmine.models.stored import StoredModel
from dbmine.models.tables import FeatureTable
from dbmine.models.training import Packer, for_each_group

Figures = dict[str, float]
_SIZES = (0.1, 0.25, 0.5, 0.75, 1)
_USUAL_METRICS = {"classification": "accuracy", "regression": "r2", "survival": "concordance"}
_SMALL_FOLDS_AT_ONCE = 16
_SCORED_NUMBERS, _LEAST_SCORED = 1 << 17, 2048
_Weighing = tuple[Classes | None, Packer]


class _Judge(NamedTuple):
    scorer: Scorer
    positives: Int64s
    number: int
    """Which of the scorer's models it is."""


class Trials:
    """One group's rows and their folds."""

    def __init__(
        self, function: Validation, table: FeatureTable, group: int, weighings: Sequence[_Weighing], work: Work
    ) -> None:
        """There is a weighing for each setting."""
        self._function, self._weighings, self._threads = function, weighings, work.threads
        self._whole = whole = table.dataset(group)
        self.is_small = _is_small(function, whole.values.size + sum(len(words.codes) for words in whole.words))
        carried = {field: own[slice(*table.bounds[group : group + 2])] for field, own in table.carried.items()}
        self._labels, self._positive = [], None
        if table.classes is not None and whole.classes is not None:
            codes = whole.classes.tolist()
            self._labels = [table.classes.texts[code] for code in codes]
            if (positive := table.classes.positive) is not None:
                self._positive = codes.index(positive) if positive in codes else len(codes)
        self.strata = whole.outcomes["event"].astype(np.int32) if "event" in whole.outcomes else whole.targets
        self._is_in_time = MOMENT in carried
        if self._is_in_time:
            self._folds = folds.in_time(carried[MOMENT], function.folds, function.time)
            return
        self._check_sizes()
        random, units = np.random.default_rng(function.seed), carried.get(UNIT)
        self._folds = folds.at_random(len(whole.values), function.folds, self.strata, units, random)

    def each[Result](self, job: Callable[[int], Result], tasks: Sequence[int]) -> list[Result]:
        return list(map(job, tasks)) if self.is_small else self._threads.map(job, tasks)

    def rows(self, fold: int) -> tuple[Int64s, Int64s]:
        """Those to learn from, and those held out."""
        is_training = self._folds < fold if self._is_in_time else self._folds != fold
        return is_training.nonzero()[0], (self._folds == fold).nonzero()[0]

    def part(self, rows: Int64s) -> Part:
        """The rows, resampled among themselves if that is asked for."""
        function, part = self._function, Part(self._whole, rows, self._threads)
        if function.resample is None or part.data.targets is None:
            return part
        labels = [self._labels[position] for position in part.classes]
        request = balance.Request(function.resample, function.resample_ratio, function.resample_k, function.seed)
        with _naming("resample"):
            drawn = balance.draw(request, part.data.targets, labels, part.data, self._threads)
        kept = rows if drawn.kept is None else rows[drawn.kept]
        # Trainers may take the first rows for a sample.
        order = np.random.default_rng(function.seed).permutation(len(kept) + len(drawn.bases))
        chosen = np.concatenate([kept, rows[drawn.bases]])[order]
        values = self._whole.values.take(chosen, axis=0)
        if drawn.steps.any():
            places = np.flatnonzero(order >= len(kept))
            new = order[places] - len(kept)
            moves = self._whole.values.take(rows[drawn.partners[new]], axis=0) - values[places]
            moves[np.isnan(moves) | category_slots(self._whole.features)] = 0
            values[places] += moves * drawn.steps[new, None]
        return Part(self._whole, chosen, self._threads, values)

    def train(self, setting: int, part: Part) -> StoredModel:
        classes, packer = self._weighings[setting]
        with part.fresh(classes) as data:
            codes = [] if data.classes is None else data.classes.tolist()
            fit = self._function.settings[setting].trainer.fit(data, self._threads)
            return packer.unpacked(data.features, codes, fit)

    def judge(self, judge: _Judge, part: Part, rows: Int64s) -> Figures:
        """Evaluate a part's model on some rows."""

        def score(start: int) -> Scores:
            some = part.encode(rows[start : start + step], judge.number)
            if "code" not in (scores := judge.scorer(some)):
                scores |= {"code": np.empty(len(some.values), np.int32), "value": np.empty(len(some.values))}
                made = scores["code"], scores["value"]
                shares.decide(scores["shares"], some.cuts, some.owners, judge.positives, DEFAULT_THRESHOLD, *made)
            return scores

        step = max(_SCORED_NUMBERS // max(part.data.values.shape[1], 1), _LEAST_SCORED)
        scores, *more = blocks = self._threads.map(score, range(0, max(len(rows), 1), step))
        if more:
            scores = {name: np.concatenate([block[name] for block in blocks]) for name in scores}
        return self._figures(part, rows, scores)

    def _figures(self, part: Part, rows: Int64s, scores: Scores) -> Figures:
        if not (usable := scores["code"] >= 0).all():
            rows, scores = rows[usable], {name: own[usable] for name, own in scores.items()}
        if not len(rows):
            raise DbmineError("no held-out row has a prediction. Pass nulls := 'impute' in params")
        truths = {role: own[rows] for role, own in self._whole.outcomes.items()}
        if "event" in truths:
            return metrics.survival(truths["time"], truths["event"], scores["value"])
        if self._whole.targets is None:
            return metrics.regression(truths["target"], scores["value"])
        chances = scores["shares"]
        if len(part.classes) < len(self._labels):
            chances = np.zeros((len(rows), len(self._labels)))
            chances[:, part.classes] = scores["shares"]
        return metrics.classification(self._whole.targets[rows], part.classes[scores["code"]], chances, self._positive)

    def _check_sizes(self) -> None:
        count, targets = self._function.folds, self._whole.targets
        if targets is not None and (sizes := np.bincount(targets)).min() < count:
            raise DbmineError(
                f"folds is {count}, but the number of rows of class {literal(self._labels[sizes.argmin()])} is "
                f"{sizes.min()}. Lower folds, or merge or drop that class"
            )
        if (rows := len(self._whole.values)) < count:
            raise DbmineError(f"folds is {count}, but the number of rows is {rows}. Lower folds")


def _judges(models: Sequence[StoredModel]) -> list[_Judge]:
    """Models that are alike share a scorer, which costs as much to make as a small one does to train."""
    shapes = [([feature[:4] for feature in model.features], len(model.labels), model.settings) for model in models]
    if shapes.count(shapes[0]) < len(shapes):
        return [_judges([model])[0] for model in models]
    positives = np.array([shares.NOT_BINARY if model.positive is None else model.positive for model in models])
    return list(map(functools.partial(_Judge, models[0].trainer.scorer(models), positives), range(len(models))))


def _is_small(function: Validation, numbers: float) -> bool:
    """Whether a group is mostly Python's work, at which threads would only wait for each other."""
    return numbers < function.settings[0].trainer.least_shared


def cross_validate(function: CrossValidate, work: Work) -> Pages:
    settings = function.settings

    def report(trials: Trials) -> Columns:
        def try_folds(first: int) -> list[list[Figures]]:
            """By setting, and then by fold."""
            own, parts, held_out = range(first, min(first + at_once, function.folds)), [], []
            for fold in own:
                training, tried = trials.rows(fold)
                with _naming(f"in fold {fold + 1}"):
                    parts.append(trials.part(training))
                held_out.append(tried)

            def try_setting(setting: int) -> list[Figures]:
                places = [
                    f"in fold {fold + 1}" + f", with {settings[setting].text}" * bool(function.grid) for fold in own
                ]
                models, figures = [], []
                for place, part in zip(places, parts, strict=True):
                    with _naming(place):
                        models.append(trials.train(setting, part))
                for place, judge, part, rows in zip(places, _judges(models), parts, held_out, strict=True):
                    with _naming(place):
                        figures.append(trials.judge(judge, part, rows))
                return figures

            return trials.each(try_setting, range(len(settings)))

        at_once = _SMALL_FOLDS_AT_ONCE if trials.is_small else 1
        batches = trials.each(try_folds, range(0, function.folds, at_once))
        found = [fold for batch in batches for fold in zip(*batch, strict=True)]
        names = list(found[0][0])
        values = np.array([[figures[name] for figures in fold for name in names] for fold in found])
        return [setting.text for setting in settings for _ in names], names * len(settings), *mean_and_spread(values)

    return _each_group(function, work, report)


def learning_curve(function: LearningCurve, work: Work) -> Pages:
    metric = (function.metric or _USUAL_METRICS[function.settings[0].trainer.task]).lower()

    def report(trials: Trials) -> Columns:
        counts = _counts(function.sizes or _SIZES, min(len(trials.rows(fold)[0]) for fold in range(function.folds)))

        def try_fold(fold: int) -> list[list[float]]:
            training, held_out = trials.rows(fold)
            strata = None if trials.strata is None else trials.strata[training]
            order = folds.interleaved(len(training), strata, np.random.default_rng([function.seed, fold]))

            def try_count(count: int) -> list[float]:
                rows = training[np.sort(order[:count])]
                with _naming(f"in fold {fold + 1}, with {count} rows"):
                    [judge] = _judges([trials.train(0, part := trials.part(rows))])
                    both = [trials.judge(judge, part, tried) for tried in (rows, held_out)]
                if metric not in both[0]:
                    raise DbmineError(f"metric: this trainer has no {literal(metric)}. {choices(metric, both[0])}")
                return [figures[metric] for figures in both]

            return trials.each(try_count, counts)

        values = np.array(trials.each(try_fold, range(function.folds)))
        return np.array(counts), mean_and_spread(values[..., 0])[0], *mean_and_spread(values[..., 1])[:2]

    return _each_group(function, work, report)


def _counts(sizes: Sequence[float], most: int) -> list[int]:
    if max(sizes) > most:
        raise DbmineError(f"sizes holds {max(sizes):.0f}, but a fold has only {most} rows to learn from. Lower it")
    return sorted({int(size) if max(sizes) > 1 else max(math.floor(size * most + 0.5), 1) for size in sizes})


def _each_group(function: Validation, work: Work, report: Callable[[Trials], Columns]) -> Pages:
    if function.is_resampled(work):
        raise DbmineError(f"{RESAMPLED}. Give the original rows, and pass resample := 'smote' or another method")
    table = FeatureTable(function.settings[0].reader, work, (UNIT, MOMENT))
    classes: list[Classes | None] = [None] * len(function.settings)
    if table.classes is not None:
        codes = table.classes.given(work, GRID_LABELS, function.grid_labels) if function.grid_labels else {}
        weightings = [getattr(setting.trainer, "class_weight", None) for setting in function.settings]
        classes = [table.classes.with_weights(weighting, codes) for weighting in weightings]
    weighings = [(own, Packer(setting.trainer, own)) for setting, own in zip(function.settings, classes, strict=True)]
    is_shared = not _is_small(function, table.size / work.group_count)
    reports = for_each_group(work, lambda group: report(Trials(function, table, group, weighings, work)), is_shared)
    return report_pages(work, reports)


@contextlib.contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except DbmineError as error:
        raise DbmineError(f"{place}: {error}") from None

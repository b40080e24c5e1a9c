"""Permutation importance (Breiman, 2001), for any model."""

import itertools
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.algorithms.using import FeatureImportance
from dbmine.algorithms.using.assess import Trial, outcome_metrics
from dbmine.engine.plan import Pages
from dbmine.engine.source import folded
from dbmine.engine.work import Work, joined
from dbmine.kernels.jit import Int64s
from dbmine.models.columns import NUMBERS_FIELD, feature_fields, field_name
from dbmine.models.declare import ROW_HASH, ROWS
from dbmine.models.metrics import detection, mean_and_spread
from dbmine.models.reports import Columns, report_pages
from dbmine.models.scoring import DEFAULT_THRESHOLD, Panel, Scores, gathered, overflow
from dbmine.models.stored import take_models


def run(function: FeatureImportance, work: Work) -> Pages:
    models, labels = take_models(work)
    trial = Trial(function, work, {group: number for number, group in enumerate(models)}, labels)
    columns = trial.signature.features(work.sources["source"])
    panel = Panel(list(models.values()), trial.signature, columns, DEFAULT_THRESHOLD, work.threads)
    fields, hashes = (
        {name: work.take(ROWS, name) for name in feature_fields(columns)},
        joined(work.take(ROWS, ROW_HASH), np.int64),
    )
    ends = list(itertools.accumulate(map(len, next(iter(fields.values()))), initial=0))
    by_group = np.full(work.group_count, -1, np.int32)
    by_group[list(models)] = np.arange(len(models))

    def scores_with(position: int, shuffled: Any) -> Scores:
        def score(block: int) -> tuple[slice, Scores]:
            rows = slice(*ends[block : block + 2])
            owners = None if trial.row_groups is None else by_group[trial.row_groups[rows]]
            return rows, panel.score(fields_of(position, shuffled, block), rows.stop - rows.start, owners)

        scores = gathered(work.threads.map_batches(score, range(len(ends) - 1)), ends[-1])
        if np.isinf(scores["value"][scores["code"] >= 0]).any():
            raise overflow()
        return scores | trial.truths

    def fields_of(position: int, shuffled: Any, block: int) -> dict[str, Any]:
        own = {name: blocks[block] for name, blocks in fields.items()}
        if NUMBERS_FIELD in own:
            own[NUMBERS_FIELD] = own[NUMBERS_FIELD].copy()
        if position in places:
            own[NUMBERS_FIELD][:, places[position]] = shuffled[ends[block] : ends[block + 1]]
        elif shuffled is not None:
            own[field_name(position)] = shuffled[ends[block] : ends[block + 1]]
        return own

    def merit(scores: Scores, group: int, rows: Int64s) -> float:
        if trial.labels:
            return float(np.mean(trial.labels[group][scores["code"][rows]] == scores["target"][rows]))
        if not trial.truths:
            return float(np.mean(scores["code"][rows] == plain["code"][rows]))
        if trial.signature.task == "anomaly":
            return detection(scores["target"][rows].astype(np.int64), scores["code"][rows], scores["value"][rows])[
                "roc_auc"
            ]
        return list(outcome_metrics({name: scores[name][rows] for name in ("value", *trial.truths)}).values())[-1]

    numbers = [position for position, column in enumerate(columns) if column.kind == "number"]
    places = {position: place for place, position in enumerate(numbers)}
    plain = scores_with(-1, None)
    # In the order of their hashes, the rows are shuffled alike however they came.
    groups = {group: rows[np.argsort(hashes[rows])] for _, group, rows in trial.groups(plain)}
    used = {folded(feature.name) for group in groups for feature in models[group].features}
    falls = {folded(column.name): np.zeros((len(groups), function.repeats)) for column in columns}
    merits = np.array([merit(plain, *pair) for pair in groups.items()])
    for repeat in range(function.repeats):
        donors = np.arange(ends[-1])
        for rows in groups.values():
            donors[rows] = np.random.default_rng([function.seed, repeat]).permutation(rows)
        for position, column in enumerate(columns):
            if folded(column.name) in used:
                if position in places:
                    whole = np.concatenate([block[:, places[position]] for block in fields[NUMBERS_FIELD]])
                else:
                    whole = pa.concat_arrays(fields[field_name(position)])
                scores = scores_with(position, whole.take(donors))
                falls[folded(column.name)][:, repeat] = merits - [merit(scores, *pair) for pair in groups.items()]

    def report(place: int, group: int) -> Columns:
        names = [feature.name for feature in models[group].features]
        own = np.array([falls[folded(name)][place] for name in names])
        return names, *mean_and_spread(own.T)[:2]

    return report_pages(work, {group: report(place, group) for place, group in enumerate(groups)})

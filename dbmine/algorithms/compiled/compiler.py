"""Writes each group's expression, and the one that chooses among them."""

import itertools
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from dbmine.algorithms.bayes.scorer import BayesScorer
from dbmine.algorithms.clusters.scorers import KMeansScorer
from dbmine.algorithms.compiled import ToSql, sums, trees
from dbmine.algorithms.compiled.terms import Verdict, case, check_size
from dbmine.algorithms.linear.scorers import LinearScorer
from dbmine.algorithms.svm.scorers import ClassScorer, NumberScorer
from dbmine.algorithms.trees.scorer import TreeScorer
from dbmine.engine.plan import Pages
from dbmine.engine.source import Column
from dbmine.engine.sqltext import literal
from dbmine.engine.work import Work
from dbmine.errors import DbmineError
from dbmine.models.columns import family
from dbmine.models.reports import MODELS, STORED_FIELDS
from dbmine.models.scoring import check_use
from dbmine.models.stored import no_models, several_models, stored_rows, unpack

_WRITERS: dict[type, Callable[..., str]] = {
    LinearScorer: sums.linear,
    NumberScorer: sums.planes,
    ClassScorer: sums.planes,
    KMeansScorer: sums.kmeans,
    BayesScorer: sums.bayes,
    TreeScorer: trees.trees,
}


def run(function: ToSql, work: Work) -> Pages:
    signature = function.signature(work.sources)
    fields = {name: work.take(MODELS, name) for name in (*STORED_FIELDS, "labels", "keys")}
    if not fields["keys"]:
        raise no_models()
    rows = stored_rows(pa.table({name: pa.chunked_array(blocks) for name, blocks in fields.items()}))
    rows.sort(key=lambda row: repr(row["keys"]))
    if any(row["keys"] == other["keys"] for row, other in itertools.pairwise(rows)):
        raise several_models()
    branches, size = [], 0
    for row in rows:
        work.threads.check()
        model = unpack(row)
        check_use(model, signature, function.threshold)
        scorer = model.trainer.scorer([model])
        write = next((writer for kind, writer in _WRITERS.items() if isinstance(scorer, kind)), None)
        if write is None:
            raise DbmineError(
                f"model: {model.trainer.name} has no form in SQL. Linear and logistic regression, linear SVMs, "
                "trees, their ensembles, kmeans and naive_bayes have one"
            )
        labels = [_constant(text, signature.labels[0]) for text in row["labels"] or ()]
        condition = " AND ".join(map(_is_key, signature.groups, row["keys"], strict=True))
        branches.append((condition, write(model, scorer, Verdict(labels, model.positive, function.threshold))))
        check_size(size := size + len(branches[-1][1]))
    expression = case(branches, "NULL") if signature.groups else branches[0][1]
    page: dict[str, Any] = {"expression": pa.array([f"({expression})"], pa.large_string())}
    return [lambda: page]


def _constant(text: str, column: Column) -> str:
    if (column.type, text) in (("BOOLEAN", "true"), ("BOOLEAN", "false")):
        return text
    return literal(text) + f"::{column.type}" * (column.type != "VARCHAR")


def _is_key(column: Column, text: str | None) -> str:
    if text is None:
        return f"{column.sql} IS NULL"
    return f"{column.sql} = {literal(text) if family(column) == 'text' else _constant(text, column)}"

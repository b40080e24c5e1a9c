"""Patterns in the order of events."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar

from dbmine.algorithms.patterns import (
    DEFAULT_MAX_RESULTS,
    DEFAULT_MIN_COUNT,
    DEFAULT_MIN_SUPPORT,
    Item,
    MaxResults,
    check_support,
)
from dbmine.algorithms.patterns.inputs import basket_input, distinct_columns, item_domain
from dbmine.algorithms.sequences.times import time_fields
from dbmine.engine.plan import ListOf, Pages, Plan
from dbmine.engine.source import Source
from dbmine.spec import Id, Miner, Param

if TYPE_CHECKING:
    from dbmine.engine.work import Work


class SequentialPatterns(Miner, name="sequential_patterns"):
    """The series of steps that many sequences go through in order, found by PrefixSpan."""

    example = (
        "WITH visits(sequence, time, item) AS (VALUES ('ann', 1, 'tent'), ('ann', 4, 'pegs'), ('ann', 4, 'stove'), "
        "('bob', 2, 'tent'), ('bob', 3, 'map'), ('bob', 9, 'pegs'), ('bob', 9, 'stove')) "
        "FROM sequential_patterns(visits, min_count := 2)"
    )
    columns: ClassVar = {
        "pattern": "The steps in order, each a sorted list of items that share a time.",
        "count": "The number of sequences that hold the pattern.",
        "support": "Their share of all sequences.",
    }

    sequence: Annotated[str, Param("The column that says whose event a row is, such as a customer.")] = "sequence"
    time: Annotated[str, Param("The column that orders the events: a number, date or timestamp.", holds_ids=False)] = (
        "time"
    )
    item: Item = "item"
    min_support: Annotated[
        float | None,
        Param(f"The least share of sequences with a pattern. {DEFAULT_MIN_SUPPORT} if neither is given.", ge=0, le=1),
    ] = None
    min_count: Annotated[
        int | None, Param(f"The least number of sequences with it. {DEFAULT_MIN_COUNT} if neither is given.", ge=1)
    ] = None
    max_size: Annotated[int | None, Param("The most items in a pattern, over all its steps.", ge=1)] = None
    max_gap: Annotated[
        Id | None, Param("The longest time from one step of a pattern to the next: a number, or an INTERVAL.")
    ] = None
    max_results: MaxResults = DEFAULT_MAX_RESULTS

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        check_support(self.min_support, self.min_count)
        source = sources["source"]
        columns = distinct_columns(source, {"sequence": self.sequence, "time": self.time, "item": self.item})
        items, times = item_domain(columns["item"], sources), time_fields(columns["time"], self.max_gap)
        events = basket_input(source, columns["sequence"], columns["item"], items, times, "time IS NOT NULL")
        return Plan({"baskets": events}, {"pattern": ListOf(items, depth=2), "count": "BIGINT", "support": "DOUBLE"})

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.sequences import prefixspan

        return prefixspan.run(self, work)

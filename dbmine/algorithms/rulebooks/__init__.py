"""Putting a table of rules to use on baskets."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from dbmine.algorithms.patterns import DEFAULT_MAX_RESULTS, SALES, MaxResults, ReadsBaskets, TakesTaxonomy
from dbmine.algorithms.patterns.inputs import fixed_column
from dbmine.algorithms.rulebooks.query import Reading, read_rules, shared_groups, unshared_groups
from dbmine.engine.ids import Domain
from dbmine.engine.plan import ListOf, Pages, Plan
from dbmine.engine.source import Column, Source, folded
from dbmine.engine.sqltext import identifier, literal
from dbmine.errors import DbmineError
from dbmine.spec import Function, Param, Table, Text

if TYPE_CHECKING:
    from dbmine.engine.work import Work

_RULES = SALES + ", rules AS (FROM association_rules(sales, min_count := 1)) "
_MEASURES = ("count", "confidence", "lift", "support", "p_value")


class TakesRules(Function):
    rules: Annotated[Table, Param("A table of rules, with the lists `antecedent` and `consequent`.")]


class UsesRules(ReadsBaskets, TakesTaxonomy, TakesRules):
    def group_columns(self, sources: Mapping[str, Source]) -> Sequence[Column]:
        return shared_groups(sources, self.group_by, self.basket_columns(sources["source"]).values())

    def reading(self, sources: Mapping[str, Source], numbers: Mapping[str, str], kept: Mapping[str, str]) -> Reading:
        columns, groups = self.basket_columns(sources["source"]), self.group_columns(sources)
        return read_rules(self.name, sources, columns, groups, numbers, kept)


class Recommend(UsesRules, name="recommend"):
    """For each basket, the items that the strongest rules add to it."""

    example = _RULES + "FROM recommend(rules, sales, top := 2) ORDER BY basket, rank"
    columns: ClassVar = {
        "basket": "The basket; or with `basket := NULL`, the number of its row, from 1.",
        "item": "An item that it lacks.",
        "confidence": "That of the strongest rule which leads from the basket to the item.",
        "lift": "That rule's lift.",
        "antecedent": "That rule's antecedent, as a sorted list: the items of the basket that are the reason.",
        "rank": "1 for the basket's strongest recommendation, 2 for the next, and so on.",
    }

    top: Annotated[int | None, Param("The most items for a basket. NULL for all.", ge=1)] = 5
    rank_by: Annotated[
        Literal["confidence", "lift"], Param("What makes a rule the stronger. The other measure breaks ties.")
    ] = "confidence"
    max_results: MaxResults = DEFAULT_MAX_RESULTS

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        rules, measures = sources["rules"], {}
        for name in ("confidence", "lift"):
            if name == self.rank_by or rules.find(name):
                column = fixed_column(rules, "rules", name, "Keep that column of association_rules")
                if not column.is_number:
                    raise DbmineError(
                        f"rules: column {literal(column.name)} is {column.type}, and not a number. Cast it"
                    )
                measures[name] = column.sql
            else:
                measures[name] = "NULL"
        # Few enough bits for a DOUBLE.
        hashes = {field: f"hash({column.sql}) >> 11" for field, column in self.unshared(sources).items()}
        reading = self.reading(sources, measures | hashes, {})
        output: dict[str, Domain | ListOf | str] = {
            "basket": reading.baskets,
            "item": reading.items,
            "confidence": "DOUBLE",
            "lift": "DOUBLE",
            "antecedent": ListOf(reading.items),
            "rank": "BIGINT",
        }
        return Plan(reading.inputs, output, ctes=[reading.cte])

    def unshared(self, sources: Mapping[str, Source]) -> dict[str, Column]:
        """The fields that would show rules of several groups being pooled unasked."""
        columns = unshared_groups(sources, self.group_columns(sources)) if self.group_by is None else []
        return {f"unshared_{position}": column for position, column in enumerate(columns)}

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.rulebooks import recommend

        return recommend.run(self, work)


class EvaluateRules(UsesRules, name="evaluate_rules"):
    """Every rule with all its columns, and then its measures on other baskets, such as those of a later period."""

    example = _RULES + "SELECT antecedent, consequent, confidence, new_confidence FROM evaluate_rules(rules, sales)"
    columns: ClassVar = {
        "antecedent": "As in `rules`, like any other columns that it has.",
        "consequent": "As in `rules`.",
        "new_count": "The number of these baskets that hold both sides.",
        "new_confidence": "The confidence in these baskets, or NULL if none holds the antecedent.",
        "new_lift": "The lift in these baskets, or NULL if none holds one of the sides.",
        "new_support": "The share of these baskets that hold both sides.",
        "new_p_value": "Fisher's exact test on these baskets, one-sided.",
    }

    prefix: Annotated[Text, Param("What the new columns' names begin with.")] = Text("new_")
    max_results: MaxResults = DEFAULT_MAX_RESULTS

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        rules, groups = sources["rules"], {folded(column.name) for column in self.group_columns(sources)}
        for name in (self.prefix + measure for measure in _MEASURES):
            if rules.find(name) or folded(name) in groups:
                raise DbmineError(f"rules: there is a column {literal(name)} already. Pass another prefix := ...")
        passed = [column for column in rules.columns if folded(column.name) not in groups]
        reading = self.reading(sources, {}, {f"kept_{at}": column.sql for at, column in enumerate(passed)})
        fragments = {measure: identifier(self.prefix + measure) for measure in _MEASURES}
        fragments["kept"] = "".join(f"kept_{position} AS {column.sql}, " for position, column in enumerate(passed))
        counts = dict.fromkeys(("rule", "antecedent_count", "count", "consequent_count", "baskets"), "BIGINT")
        return Plan(reading.inputs, counts | {"p_value": "DOUBLE"}, "rulebooks/evaluation", fragments, [reading.cte])

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.rulebooks import evaluate

        return evaluate.run(self, work)

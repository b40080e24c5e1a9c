"""Frequent itemsets and association rules."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from dbmine.engine.ids import Domain
from dbmine.engine.plan import Given, Input, ListOf, Pages, Plan
from dbmine.engine.source import Column, Source
from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError
from dbmine.spec import Id, Miner, Param

if TYPE_CHECKING:
    from dbmine.engine.work import Work

DEFAULT_MIN_SUPPORT, DEFAULT_MIN_COUNT = 0.01, 2
DEFAULT_MAX_RESULTS = 50_000_000

_SALES = (
    "WITH sales(basket, item) AS (VALUES (1, 'bread'), (1, 'jam'), (2, 'bread'), (2, 'jam'), (2, 'tea'), (3, 'tea')) "
)


class BasketMiner(Miner):
    basket: Annotated[
        str | None, Param("The column that says which basket a row belongs to. NULL if each row is a whole basket.")
    ] = "basket"
    item: Annotated[str, Param("The column of items, or of lists of items.")] = "item"
    min_support: Annotated[
        float | None,
        Param(
            f"The least share of baskets that hold a set. {DEFAULT_MIN_SUPPORT} if neither limit is given.", ge=0, le=1
        ),
    ] = None
    min_count: Annotated[
        int | None,
        Param(f"The least number of baskets that hold a set. {DEFAULT_MIN_COUNT} if neither limit is given.", ge=1),
    ] = None
    max_size: Annotated[int | None, Param("The most items in a set, or in both sides of a rule.", ge=1)] = None
    max_results: Annotated[
        int, Param("The most rows to return. A larger result is an error.", ge=1, le=1_000_000_000)
    ] = DEFAULT_MAX_RESULTS

    def baskets(self, source: Source) -> tuple[Input, Domain]:
        """How to read the baskets, and the domain of their items."""
        if self.min_support == 0 and self.min_count is None:
            raise DbmineError("min_support must be above 0. For every set that occurs at all, pass min_count := 1")
        item = source.column("item", self.item)
        if self.basket is not None:
            hint = "If each row is a whole basket, pass basket := NULL" if item.is_list else ""
            basket = source.column("basket", self.basket, hint)
            if basket == item:
                raise DbmineError(f"basket and item both name the column {literal(item.name)}. Give two columns")
            basket_sql = basket.sql
        elif item.is_list:
            basket, basket_sql = Column("basket", "BIGINT"), "row_number() OVER ()"
        else:
            raise DbmineError(
                f"basket is NULL, so item must be a LIST, but {literal(item.name)} is {item.type}. "
                "Name the column that identifies a basket, with basket := ..."
            )
        items = Domain(item.element if item.is_list else item, "loose")
        template = "patterns/basket_lists" if item.is_list else "patterns/basket_rows"
        fields = {"basket": Domain(basket, "loose"), "item": items}
        return Input(template, source, {"basket": basket_sql, "item": item.sql}, fields), items


class ItemsetMiner(BasketMiner):
    columns: ClassVar = {
        "items": "The set, as a sorted list.",
        "count": "The number of baskets that hold it.",
        "support": "Their share of all baskets.",
    }

    kind: Annotated[
        Literal["all", "closed", "maximal"],
        Param("Every frequent set, those with no superset of equal count, or those with no frequent superset."),
    ] = "all"

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        baskets, items = self.baskets(sources["source"])
        output: dict[str, ListOf | str] = {"items": ListOf(items), "count": "BIGINT", "support": "DOUBLE"}
        return Plan({"baskets": baskets}, output)


class FpGrowth(ItemsetMiner, name="fpgrowth"):
    """The sets of items that often share a basket, found by pattern growth."""

    example = _SALES + "FROM fpgrowth(sales, min_support := 0.5)"

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.patterns import fpgrowth

        return fpgrowth.run(self, work)


class Apriori(ItemsetMiner, name="apriori"):
    """The sets of items that often share a basket, found one size at a time."""

    example = _SALES + "FROM apriori(sales, min_support := 0.5)"

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.patterns import apriori

        return apriori.run(self, work)


class AssociationRules(BasketMiner, name="association_rules"):
    """Rules of the form "baskets with these items tend to hold those too", with measures of their strength."""

    example = _SALES + "FROM association_rules(sales, min_confidence := 0.8) ORDER BY lift DESC"
    columns: ClassVar = {
        "antecedent": "The items X that the rule starts from, as a sorted list.",
        "consequent": "The items Y that it predicts, as a sorted list.",
        "count": "The number of baskets that hold both X and Y.",
        "support": "P(X and Y), their share of all baskets.",
        "confidence": "P(Y given X).",
        "lift": "P(X and Y) / (P(X) P(Y)). It is 1 if X and Y are independent.",
        "leverage": "P(X and Y) - P(X) P(Y). It is 0 if they are independent.",
        "conviction": "(1 - P(Y)) / (1 - confidence), and infinity for a rule that never fails.",
        "jaccard": "P(X and Y) / P(X or Y).",
        "p_value": "Fisher's exact test, one-sided: the chance of so high a count if X and Y were independent.",
    }

    min_confidence: Annotated[float, Param("The least confidence of a rule.", ge=0, le=1)] = 0.5
    min_lift: Annotated[float | None, Param("The least lift of a rule.", ge=0)] = None
    max_consequent: Annotated[int | None, Param("The most items in a consequent. NULL for any number.", ge=1)] = 1
    antecedent_has: Annotated[list[Id] | None, Param("Keep rules whose antecedent holds all of these items.")] = None
    consequent_in: Annotated[list[Id] | None, Param("Keep rules whose consequent holds only items of this list.")] = (
        None
    )
    non_redundant: Annotated[
        bool, Param("Drop a rule if part of its antecedent gives the same consequent with at least its confidence.")
    ] = False

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        baskets, items = self.baskets(sources["source"])
        inputs: dict[str, Input | Given] = {"baskets": baskets}
        for name, texts in (("antecedent_has", self.antecedent_has), ("consequent_in", self.consequent_in)):
            if texts is not None:
                inputs[name] = Given(items, list(texts))
        output: dict[str, ListOf | str] = {
            "antecedent": ListOf(items),
            "consequent": ListOf(items),
            **dict.fromkeys(("count", "antecedent_count", "consequent_count", "baskets"), "BIGINT"),
            "p_value": "DOUBLE",
        }
        return Plan(inputs, output, "patterns/rules")

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.patterns import rules

        return rules.run(self, work)

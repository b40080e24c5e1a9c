"""Frequent itemsets and association rules."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from dbmine.algorithms.patterns.inputs import basket_input, distinct_columns, item_domain, taxonomy_input
from dbmine.engine.ids import Domain
from dbmine.engine.plan import Given, Input, ListOf, Pages, Plan
from dbmine.engine.source import Column, Source
from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError
from dbmine.spec import Function, Id, Miner, Param, Table

if TYPE_CHECKING:
    from dbmine.engine.work import Work

DEFAULT_MIN_SUPPORT, DEFAULT_MIN_COUNT = 0.01, 2
DEFAULT_MAX_RESULTS = 50_000_000
HAS_CATEGORY = "has_category"
"""The column by which rules show that they need their taxonomy."""

SALES = (
    "WITH sales(basket, item) AS (VALUES (1, 'bread'), (1, 'jam'), (2, 'bread'), (2, 'jam'), (2, 'tea'), (3, 'tea')) "
)


MaxResults = Annotated[int, Param("The most rows to return. A larger result is an error.", ge=1, le=1_000_000_000)]
Item = Annotated[str, Param("The column of items, or of lists of items.")]


class ReadsBaskets(Miner):
    basket: Annotated[
        str | None, Param("The column that says which basket a row belongs to. NULL if each row is a whole basket.")
    ] = "basket"
    item: Item = "item"

    def basket_columns(self, source: Source, *others: str) -> dict[str, Column]:
        """The columns that `item`, `basket` and other parameters name. Without `basket`, each row is a basket."""
        item = source.column("item", self.item)
        if self.basket is not None:
            source.column("basket", self.basket, "If each row is a whole basket, pass basket := NULL" * item.is_list)
        elif not item.is_list:
            raise DbmineError(
                f"basket is NULL, so item must be a LIST, but {literal(item.name)} is {item.type}. "
                "Name the column that identifies a basket, with basket := ..."
            )
        return distinct_columns(source, {name: getattr(self, name) for name in ("basket", "item", *others)})


class TakesTaxonomy(Function, shared=True):
    taxonomy: Annotated[
        Table | None, Param("A table with columns `item` and `parent`. Baskets then hold their items' ancestors too.")
    ] = None


class BasketMiner(ReadsBaskets, TakesTaxonomy):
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
    max_results: MaxResults = DEFAULT_MAX_RESULTS

    def inputs(self, sources: Mapping[str, Source]) -> tuple[dict[str, Input | Given], Domain]:
        """How to read the baskets and any taxonomy, and the domain of their items."""
        check_support(self.min_support, self.min_count)
        columns = self.basket_columns(sources["source"])
        items = item_domain(columns["item"], sources)
        baskets = basket_input(sources["source"], columns.get("basket"), columns["item"], items, in_parts=True)
        return {"baskets": baskets, **taxonomy_input(sources, items)}, items


def check_support(min_support: float | None, min_count: int | None) -> None:
    if min_support == 0 and min_count is None:
        raise DbmineError("min_support must be above 0. For everything that occurs at all, pass min_count := 1")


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
        inputs, items = self.inputs(sources)
        output: dict[str, ListOf | str] = {"items": ListOf(items), "count": "BIGINT", "support": "DOUBLE"}
        return Plan(inputs, output)


class FpGrowth(ItemsetMiner, name="fpgrowth"):
    """The sets of items that often share a basket, found by pattern growth."""

    example = SALES + "FROM fpgrowth(sales, min_support := 0.5)"

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.patterns import fpgrowth

        return fpgrowth.run(self, work)


class Apriori(ItemsetMiner, name="apriori"):
    """The sets of items that often share a basket, found one size at a time."""

    example = SALES + "FROM apriori(sales, min_support := 0.5)"

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.patterns import apriori

        return apriori.run(self, work)


class AssociationRules(BasketMiner, name="association_rules"):
    """Rules of the form "baskets with these items tend to hold those too", with measures of their strength.

    With `taxonomy`, a last column `has_category` says whether the rule holds one.
    """

    example = SALES + "FROM association_rules(sales, min_confidence := 0.8) ORDER BY lift DESC"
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
        inputs, items = self.inputs(sources)
        for name, texts in (("antecedent_has", self.antecedent_has), ("consequent_in", self.consequent_in)):
            if texts is not None:
                inputs[name] = Given(items, list(texts))
        output: dict[str, ListOf | str] = {
            "antecedent": ListOf(items),
            "consequent": ListOf(items),
            **dict.fromkeys(("count", "antecedent_count", "consequent_count", "baskets"), "BIGINT"),
            "p_value": "DOUBLE",
        }
        if self.taxonomy:
            output[HAS_CATEGORY] = "BOOLEAN"
        return Plan(inputs, output, "patterns/rules", {"more": f", {HAS_CATEGORY}" if self.taxonomy else ""})

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.patterns import rules

        return rules.run(self, work)

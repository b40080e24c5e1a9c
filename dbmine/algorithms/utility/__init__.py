"""Itemsets by what they earn."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar

from dbmine.algorithms.patterns import DEFAULT_MAX_RESULTS, MaxResults, ReadsBaskets
from dbmine.algorithms.patterns.inputs import basket_input, item_domain, single
from dbmine.engine.plan import ListOf, Pages, Plan
from dbmine.engine.source import Source
from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError
from dbmine.spec import Param

if TYPE_CHECKING:
    from dbmine.engine.work import Work


class UtilityItemsets(ReadsBaskets, name="utility_itemsets"):
    """The sets of items that bring in the most when they share a basket, such as revenue or profit, found by EFIM."""

    example = (
        "WITH sales(basket, item, utility) AS (VALUES (1, 'bread', 2), (1, 'wine', 18), (2, 'bread', 4), "
        "(2, 'jam', 3), (3, 'bread', 2), (3, 'wine', 9)) FROM utility_itemsets(sales, min_utility := 20)"
    )
    columns: ClassVar = {
        "items": "The set, as a sorted list.",
        "utility": "The sum of its items' utilities, over the baskets that hold them all.",
        "count": "The number of those baskets.",
    }

    utility: Annotated[
        str,
        Param("The column of each row's worth, such as quantity times price. A list if `item` is.", holds_ids=False),
    ] = "utility"
    min_utility: Annotated[float | None, Param("The least utility of a set. Give this or `min_share`.", ge=0)] = None
    min_share: Annotated[
        float | None, Param("The least utility of a set, as a share of that of all rows.", ge=0, le=1)
    ] = None
    min_count: Annotated[int, Param("The least number of baskets that hold a set.", ge=1, le=2**62)] = 1
    max_size: Annotated[int | None, Param("The most items in a set.", ge=1)] = None
    max_results: MaxResults = DEFAULT_MAX_RESULTS

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        source = sources["source"]
        columns = self.basket_columns(source, "utility")
        item, utility = columns["item"], columns["utility"]
        if not single(utility).is_number:
            raise DbmineError(
                f"utility: column {literal(utility.name)} is {utility.type}, and not a number. "
                "If it is from a file, look for decimal commas or currency signs. Cast it"
            )
        if item.is_list != utility.is_list:
            raise DbmineError(
                f"item is {item.type} and utility is {utility.type}. Give one utility for each item: two lists, or none"
            )
        if self.min_utility is None and self.min_share is None:
            raise DbmineError("min_utility is required: give a number, at least 0, or else min_share, such as 0.01")
        # Through its text, a FLOAT is the decimal that it stands for.
        sql = utility.sql if single(utility).type != "FLOAT" else f"{utility.sql}::VARCHAR" + "[]" * utility.is_list
        items = item_domain(item, sources)
        baskets = basket_input(source, columns.get("basket"), item, items, {"utility": (sql, "DOUBLE")})
        if item.is_list:
            baskets = dataclasses.replace(baskets, template="utility/lists")
        return Plan({"baskets": baskets}, {"items": ListOf(items), "utility": "DOUBLE", "count": "BIGINT"})

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.utility import efim

        return efim.run(self, work)

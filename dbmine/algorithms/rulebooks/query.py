"""How a table of rules is read beside baskets. Types alone decide this, while DuckDB binds."""

import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from dbmine.algorithms.patterns import HAS_CATEGORY
from dbmine.algorithms.patterns.inputs import basket_input, fixed_column, item_domain, single, taxonomy_input
from dbmine.engine.ids import Domain, common_column
from dbmine.engine.plan import Input
from dbmine.engine.source import NULL_TYPE, Column, Source, folded
from dbmine.engine.sqltext import literal, render
from dbmine.errors import DbmineError

_PLAIN_TYPE = re.compile(r"[A-Z_ ]+(\(\d+,\d+\))?")
_RULE_NAME = re.compile(r"(?is)rank|index|column0|row_?number.*|rule(_?(id|name|no|number))?")
_SIDES = ("antecedent", "consequent")
_MEASURES = ("count", "support", "confidence", "lift", "leverage", "conviction", "jaccard", "p_value")
_RULE_COLUMNS = (*_SIDES, *_MEASURES, HAS_CATEGORY)


class Reading(NamedTuple):
    cte: str
    inputs: dict[str, Input]
    baskets: Domain
    items: Domain


def shared_groups(
    sources: Mapping[str, Source], names: Sequence[str] | None, taken: Collection[Column]
) -> list[Column]:
    """The group columns, each in a type that holds the keys of both tables."""
    rules, source = sources["rules"], sources["source"]
    groups = []
    for column in dict.fromkeys(source.column("group_by", name) for name in _names(sources, names, taken)):
        if theirs := rules.find(column.name):
            name = literal(column.name)
            common = common_column({f"{name} of the source": column, f"{name} of the rules": theirs}).type
            # Only a column that an argument names is probed for a collation.
            column = Column(column.name, common, column.collated or (names is None and common == "VARCHAR"))
        groups.append(column)
    return groups


def _names(sources: Mapping[str, Source], names: Sequence[str] | None, taken: Collection[Column]) -> Sequence[str]:
    """By default, those of the source's columns that stand where association_rules puts its groups."""
    if names is not None:
        return names
    rules, source = sources["rules"], sources["source"]
    shared = [
        column
        for column in rules.columns
        if source.find(column.name) not in (None, *taken) and column.name.lower() not in _RULE_COLUMNS
    ]
    first_side = rules.columns.index(_side(rules, _SIDES[0]))
    if shared and rules.columns.index(shared[-1]) > first_side:
        raise DbmineError(
            f"the rules and the source both have the column {literal(shared[-1].name)}. If each rule holds only there, "
            f"pass group_by := {literal([column.name for column in shared])}; if not, pass group_by := []"
        )
    return [column.name for column in shared]


def unshared_groups(sources: Mapping[str, Source], groups: Sequence[Column]) -> list[Column]:
    """The columns that stand where association_rules puts its groups, but are not among these."""
    shared = {folded(group.name) for group in groups}
    rules = sources["rules"]
    return [
        column
        for column in rules.columns[: rules.columns.index(_side(rules, _SIDES[0]))]
        if folded(column.name) not in shared
        and column.name.lower() not in _RULE_COLUMNS
        and not _RULE_NAME.fullmatch(column.name)
    ]


def read_rules(
    function: str,
    sources: Mapping[str, Source],
    columns: Mapping[str, Column],
    groups: Sequence[Column],
    numbers: Mapping[str, str],
    kept: Mapping[str, str],
) -> Reading:
    """The SQL of the rules' other columns, by name: `numbers` go to the driver, and `kept` wait for the output."""
    rules, source = sources["rules"], sources["source"]
    if "taxonomy" not in sources and (flag := rules.find(HAS_CATEGORY)):
        numbers = {**numbers, HAS_CATEGORY: f"TRY_CAST({flag.sql} AS BOOLEAN)"}
    sides = {name: _as_list(function, _side(rules, name), single(columns["item"])) for name in _SIDES}
    elements = {f"the rules' {name}": element for name, (_, element) in sides.items()}
    items = item_domain(columns["item"], sources, elements)
    cte = render(
        "rulebooks/numbered",
        source=rules.sql,
        materialized="MATERIALIZED" if kept else "NOT MATERIALIZED",
        keys="".join(f"{_key(rules, group)} AS key_{position}, " for position, group in enumerate(groups)),
        others="".join(f", {sql} AS {name}" for name, sql in {**numbers, **kept}.items()),
        **{name: sql for name, (sql, _) in sides.items()},
    )
    baskets = basket_input(source, columns.get("basket"), columns["item"], items)
    typed = {name: Column(name, element.type).sql_as(items.column) for name, (_, element) in sides.items()}
    inputs = {
        "baskets": dataclasses.replace(baskets, keys=[_key(source, group) for group in groups]),
        "rules": Input(
            "rulebooks/rules",
            rules,
            {"numbers": "".join(f", {name}" for name in numbers), **typed},
            {"rule": "BIGINT", "size": "BIGINT", **dict.fromkeys(_SIDES, items), **dict.fromkeys(numbers, "DOUBLE")},
            keys=[f"key_{position}" for position in range(len(groups))],
        ),
        **taxonomy_input(sources, items),
    }
    ids = baskets.fields["basket"]
    assert isinstance(ids, Domain)
    return Reading(cte, inputs, ids, items)


def _side(rules: Source, name: str) -> Column:
    return fixed_column(rules, "rules", name, "Give a result of association_rules first, and then the baskets")


def _key(table: Source, group: Column) -> str:
    column = table.find(group.name)
    return "NULL" if column is None else column.sql_as(group)


def _as_list(function: str, side: Column, item: Column) -> tuple[str, Column]:
    """One side of the rules as a list, and that list's elements."""
    if side.is_list:
        return f"list_slice({side.sql}, 1, -1)", side.element
    if side.type == NULL_TYPE:
        return "[NULL]", side
    fix = f"Give lists, such as [{side.sql}] for single items, or store the rules as Parquet"
    if side.type != "VARCHAR":
        raise DbmineError(f"rules: column {literal(side.name)} is {side.type}. {fix}")
    message = literal(
        f"{function}: rules: column {literal(side.name)} is text. {fix}. DuckDB would not write a list as "
    )
    texts = render("rulebooks/text_as_list", column=side.sql, message=message)
    if not _PLAIN_TYPE.fullmatch(item.type):
        return texts, side
    return f"{texts}::{item.type}[]", item

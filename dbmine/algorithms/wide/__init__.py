"""Tables with a column for each property, as baskets."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar

from dbmine.algorithms.patterns import DEFAULT_MAX_RESULTS, MaxResults
from dbmine.engine.ids import Domain
from dbmine.engine.plan import Input, Pages, Plan
from dbmine.engine.source import FLOATS, Column, Source
from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError
from dbmine.models.columns import Choice, FeatureColumn, choose_features, field_name
from dbmine.spec import Miner, Param

if TYPE_CHECKING:
    from dbmine.engine.work import Work

MAX_RANKED = 1000
"""The most columns that DuckDB must rank, each in an input of its own."""


class ToBaskets(Miner, name="to_baskets"):
    """Each row of a table as a basket of items such as `colour=red` and `age=[30,45)`, from which to mine rules."""

    example = (
        "WITH people(id, colour, age, member) AS (VALUES (1, 'red', 30, true), (2, 'blue', 38, false), "
        "(3, 'red', 45, true), (4, NULL, 61, false)) FROM to_baskets(people, bins := 2)"
    )
    columns: ClassVar = {
        "basket": "The row's id, or else its number, from 1.",
        "item": "A category, a range of numbers or dates, or the name of a flag. NULL once for a row with no item.",
    }

    id: Annotated[
        str | None, Param("The column that identifies a row. By default `id`, if it exists and is not a feature.")
    ] = None
    features: Annotated[
        list[str] | None, Param("The columns to make items of. By default all with no other role.", holds_ids=False)
    ] = None
    exclude: Annotated[list[str] | None, Param("Columns to leave out.", holds_ids=False)] = None
    bins: Annotated[int, Param("The most ranges for a column, with about equally many rows.", ge=1, le=10_000)] = 4
    categorical: Annotated[
        list[str] | None, Param("Numbers, dates or flags that give an item for each value.", holds_ids=False)
    ] = None
    max_results: MaxResults = DEFAULT_MAX_RESULTS

    def roles(self, sources: Mapping[str, Source]) -> tuple[Column | None, list[FeatureColumn]]:
        """The id and the features."""
        source, claimed = sources["source"], dict.fromkeys(self.group_columns(sources), "group_by")
        key = source.find("id") if self.id is None else source.column("id", self.id)
        if self.id is None and key in [source.find(name) for name in self.features or ()]:
            key = None
        choice = Choice(self.features, self.exclude, self.categorical, None)
        features = choose_features(source, choice, claimed | ({key: "id"} if key else {}))
        for feature in features:
            if feature.kind == "vector":
                raise DbmineError(
                    f"column {literal(feature.name)} is {feature.column.type}, which makes no item. "
                    f"Leave it out with exclude := {literal([feature.name])}"
                )
        return key, features

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        key, features = self.roles(sources)
        baskets = Domain(key or Column("basket", "BIGINT"), "loose")
        fields = {field_name(position): _field(feature) for position, feature in enumerate(features)}
        if sum(isinstance(kind, Domain) and kind.compared_by_sql for _, kind in fields.values()) > MAX_RANKED:
            raise DbmineError(f"there are over {MAX_RANKED:_} columns of dates and times. Leave some out")
        fragments = {
            "basket": key.sql if key else "row_number() OVER ()",
            "fields": ", ".join(f"{sql} AS {name}" for name, (sql, _) in fields.items()),
        }
        kinds = {"basket": baskets, **{name: kind for name, (_, kind) in fields.items()}}
        rows = Input("wide/rows", sources["source"], fragments, kinds)
        return Plan({"rows": rows}, {"basket": baskets, "item": "VARCHAR"})

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.wide import items

        return items.run(self, work)


def is_flag(feature: FeatureColumn) -> bool:
    return feature.family == "boolean" and not feature.is_declared


def _field(feature: FeatureColumn) -> tuple[str, Domain | str]:
    column = feature.column
    if is_flag(feature):
        return column.sql, Domain(column, "loose")
    if feature.kind == "category":
        return feature.sql, Domain(Column(column.name, "VARCHAR"), "loose")
    if column.type in FLOATS or column.type.startswith("DECIMAL("):
        # Through its text, a FLOAT is the decimal that it stands for.
        return column.sql + "::VARCHAR" * (column.type == "FLOAT"), "DOUBLE"
    # As ranks, integers and dates of any size are exact, and are spelled as DuckDB spells them.
    return column.sql, Domain(Column(column.name, column.type))

"""Which columns a model reads, and the SQL that reads them. Types alone decide this, while DuckDB binds."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from dbmine.engine.files import is_text_file
from dbmine.engine.ids import common_column
from dbmine.engine.plan import NUMBERS
from dbmine.engine.source import FLOATS, INTEGER_BITS, NULL_TYPE, Column, Source
from dbmine.engine.sqltext import literal, render
from dbmine.errors import DbmineError

Kind = Literal["number", "category", "vector", "words"]
NUMBERS_FIELD = "numbers"
MAX_FEATURES = 10_000
MAX_WEIGHT = 1e18
LARGEST = 1e100
"""Numbers up to this size, and spreads down to its inverse, can be squared and summed."""
OUTCOMES = {"regression": ("target",), "survival": ("time", "event")}
"""For each task that has them, the parameters that name numbers to predict."""
_FIELD_TYPES = {"category": "VARCHAR", "vector": "DOUBLE[]", "words": "VARCHAR[]"}
_MEASURED = ("number", "date", "time")
_BOOKKEEPING = ("is_test", "synthetic")
NEARLY_ALL = 0.9
_KEY_ROWS, _RESAMPLED_KEY_ROWS = 100, 10
_ID_NAME = re.compile(r"(?is)(.*_)?id")
_CJK = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー"


def family(column: Column) -> str:
    """What a column's values are, whatever the type's width. A model takes any type of the family that it saw."""
    if column.is_list:
        return f"{family(column.element)} list"
    if column.is_number or column.type == "BIGNUM":
        return "number"
    if column.type in ("VARCHAR", "UUID", "JSON") or column.type.startswith("ENUM("):
        return "text"
    if column.type.startswith(("DATE", "TIMESTAMP")):
        return "date"
    return "time" if column.type in ("TIME", "INTERVAL") else column.type.partition("(")[0].lower()


@dataclasses.dataclass(frozen=True)
class FeatureColumn:
    column: Column
    kind: Kind
    by_default: bool = False
    """Whether it is a feature only because no argument says otherwise."""
    is_declared: bool = False
    """Whether an argument gives its kind."""
    is_resampled: bool = False
    """Whether the source has the column that `resample` adds."""
    is_from_file: bool = False
    """Whether the source is a CSV or JSON file."""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def family(self) -> str:
        found = family(self.column)
        return "text" if self.kind == "words" and found == "text list" else found

    @property
    def may_be_key(self) -> bool:
        is_id = self.column.type in INTEGER_BITS and _ID_NAME.fullmatch(self.name) is not None
        return self.by_default and (is_id or self.column.type in ("VARCHAR", "UUID"))

    def is_key(self, rows: Any, distinct: Any) -> Any:
        """For numbers, or arrays of them, that count no synthetic rows. Resampling may have left few others."""
        least = _RESAMPLED_KEY_ROWS if self.is_resampled else _KEY_ROWS
        return self.may_be_key & (rows > least) & (distinct >= NEARLY_ALL * rows)

    @property
    def may_hide_numbers(self) -> bool:
        return self.column.type in ("VARCHAR", "JSON") and not self.is_declared

    @property
    def sql(self) -> str:
        """The column as its kind's type. One that has no such reading shows only where it is not NULL."""
        column, found = self.column.sql, self.family
        if self.kind == "category":
            return category_sql(self.column, column)
        if self.kind == "words":
            as_given = self.column.is_list and found == "text"
            return f"{column}::VARCHAR[]" if as_given else render("models/words", text=f"{column}::VARCHAR", cjk=_CJK)
        if self.kind == "vector":
            return f"{column}::DOUBLE[]" if found == "number list" else f"if({column} IS NULL, NULL, [0::DOUBLE])"
        if found not in _MEASURED:
            return f"if({column} IS NULL, NULL, 0::DOUBLE)"
        if found == "date":
            return render("models/seconds", column=column)
        return f"{column}::DOUBLE" if found == "number" else f"epoch({column})"


def category_sql(column: Column, value: str) -> str:
    """A value of this column as a level's text, which is the same for 1 and 1.0, and in every time zone."""
    if family(column) == "number" and column.type not in (*INTEGER_BITS, NULL_TYPE, "BIGNUM"):
        return render("models/number_as_level", value=value)
    if family(column) == "date":
        return render("models/date_as_level", value=value)
    return f"{value}::VARCHAR"


def feature_fields(features: Sequence[FeatureColumn]) -> dict[str, tuple[str, str]]:
    """The SQL and type of each field that carries features. All numbers travel as one, which is quicker."""
    fields = {
        field_name(position): (feature.sql, _FIELD_TYPES[feature.kind])
        for position, feature in enumerate(features)
        if feature.kind != "number"
    }
    numbers = [f"n{position} := {feature.sql}" for position, feature in enumerate(features) if feature.kind == "number"]
    return ({NUMBERS_FIELD: (f"struct_pack({', '.join(numbers)})", NUMBERS)} if numbers else {}) | fields


def field_name(position: int) -> str:
    return f"feature_{position}"


class Choice(NamedTuple):
    """The arguments that choose features."""

    features: Sequence[str] | None
    exclude: Sequence[str] | None
    categorical: Sequence[str] | None
    text: Sequence[str] | None


def choose_features(source: Source, choice: Choice, roles: Mapping[Column, str]) -> list[FeatureColumn]:
    """`roles` holds the columns that serve some other parameter."""
    listed, excluded, categorical, text = (
        dict.fromkeys(source.column(parameter, name) for name in names or ())
        for parameter, names in choice._asdict().items()
    )
    for parameter, columns in (("features", listed), ("text", text)):
        for column in columns.keys() & roles.keys():
            raise DbmineError(f"{parameter}: column {literal(column.name)} also serves as {roles[column]}. Take it out")
    for column in categorical.keys() & text.keys():
        raise DbmineError(f"column {literal(column.name)} is in both categorical and text. Choose one")
    if choice.features is None:
        unclaimed = (column for column in source.columns if column not in roles)
        listed = dict.fromkeys(c for c in unclaimed if c.name.lower() not in _BOOKKEEPING or c in categorical)
    is_resampled, is_from_file = has_synthetic_marks(source), is_text_file(source.name)
    features = [
        FeatureColumn(
            column,
            _kind(column, column in categorical, column in text),
            is_declared=(is_declared := column in categorical or column in text),
            by_default=choice.features is None and not is_declared,
            is_resampled=is_resampled,
            is_from_file=is_from_file,
        )
        for column in listed | text
        if column not in excluded
    ]
    if not features:
        raise DbmineError("no column is left to learn from. Name some with features := [...]")
    if len(features) > MAX_FEATURES:
        raise DbmineError(f"there are over {MAX_FEATURES:_} feature columns. Put the numbers in a LIST, or drop some")
    return features


def has_synthetic_marks(source: Source) -> bool:
    """Whether it has the column that `resample` adds."""
    return (column := source.find("synthetic")) is not None and column.type == "BOOLEAN"


def held_out_marks(source: Source) -> Column | None:
    """The column that `train_test_split` adds. Other tools save it as numbers or text, so cast it to BOOLEAN."""
    column = source.find("is_test")
    return column if column is not None and (column.is_number or column.type in ("BOOLEAN", "VARCHAR")) else None


def _kind(column: Column, is_categorical: bool, is_text: bool) -> Kind:
    found = family(column)
    if is_text and found not in ("text", "text list") and column.type != NULL_TYPE:
        raise DbmineError(f"text: column {literal(column.name)} is {column.type}. Give a VARCHAR or a VARCHAR[]")
    if is_text:
        return "words"
    if is_categorical or found in ("text", "boolean"):
        return "category"
    if found in _MEASURED:
        return "number"
    if found == "number list":
        return "vector"
    raise DbmineError(
        f"column {literal(column.name)} is {column.type}, which cannot be a feature. "
        f"Cast it, or leave it out with exclude := {literal([column.name])}"
    )


def comparable(role: str, stored: Column, given: Column) -> Column:
    """The source's column, with a type in which it can be compared with a model's labels or group keys."""
    types, families = {stored.type, given.type} - {NULL_TYPE}, {family(stored), family(given)}
    if len(types) <= 1 or types <= INTEGER_BITS.keys():
        common = common_column({"model": stored, "source": given}).type
    elif families == {"number"}:
        common = "DOUBLE"
    elif families == {"text"}:
        common = "VARCHAR"
    elif families == {"date"}:
        common = next((name for name in types if name.endswith("ZONE")), "TIMESTAMP")
    else:
        raise DbmineError(
            f"the {role} {literal(given.name)} is {given.type} in the source, but {stored.type} in the model. Cast it"
        )
    # Only the columns that an argument names are probed for a collation.
    return Column(given.name, common, collated=common == "VARCHAR")


def cast_sql(value: str, column: Column, common: Column) -> str:
    return value if column.type == common.type else f"{value}::{common.type}"


def outcome_sql(role: str, column: Column) -> str:
    if not column.is_number and column.type != "BOOLEAN":
        other = ", or use a classifier" * (role == "target")
        other += ". In a file, decimal commas, units or a word such as NA make a column text" * (
            column.type == "VARCHAR"
        )
        raise DbmineError(f"{role}: column {literal(column.name)} is {column.type}, and not a number. Cast it{other}")
    return f"{column.sql}::DOUBLE"


def weight_sql(column: Column) -> str:
    """A weight so light that its product with a square could underflow counts as 0."""
    is_negligible = f"{column.sql} BETWEEN 0 AND {1 / LARGEST}"
    return f"if({is_negligible}, 0, {column.sql})" if column.type == "DOUBLE" else f"{column.sql}::DOUBLE"


def label_sql(column: Column) -> str:
    """A target's value, which is missing if it is NaN."""
    return f"nullif({column.sql}, 'NaN')" if column.type in FLOATS else column.sql

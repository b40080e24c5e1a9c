"""How a function declares itself. Its macro, checks, Python wrapper and reference entry all follow from this."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import math
import operator
import types
import typing
from collections.abc import Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NewType

from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError

if TYPE_CHECKING:
    from dbmine.engine.plan import Pages, Plan
    from dbmine.engine.source import Source
    from dbmine.engine.work import Work

Table = NewType("Table", str)
"""The name of a table, view, CTE, data frame or file."""

Id = NewType("Id", str)
"""An item or node given as an argument. It travels as text, and SQL casts it to its column's type."""

_NOUNS: dict[object, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a column name",
    Table: "the name of a table",
    list[str]: "a list of column names",
    list[Id]: "a list of values, none of them NULL",
}
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
_REFUSED = object()


@dataclasses.dataclass(frozen=True)
class Param:
    """A parameter's description and bounds, written as `Annotated[float, Param("...", ge=0)]`."""

    doc: str
    gt: float | None = None
    ge: float | None = None
    lt: float | None = None
    le: float | None = None

    @property
    def bounds(self) -> dict[str, float]:
        return {name: bound for name in _BOUNDS if (bound := getattr(self, name)) is not None}


@dataclasses.dataclass(frozen=True)
class Parameter:
    """One declared parameter of one function."""

    name: str
    kinds: tuple[Any, ...]
    nullable: bool
    required: bool
    default: Any
    param: Param

    @property
    def is_table(self) -> bool:
        return Table in self.kinds

    @property
    def signature(self) -> str:
        return self.name if self.required else f"{self.name} := {literal(self.default)}"

    @property
    def expectation(self) -> str:
        """What a valid value looks like, in words."""
        nouns = [_NOUNS.get(kind) or "one of " + ", ".join(map(literal, typing.get_args(kind))) for kind in self.kinds]
        bounds = " and ".join(f"{_BOUNDS[name]} {bound:_}" for name, bound in self.param.bounds.items())
        return ", or ".join(nouns) + (f", {bounds}" if bounds else "")

    def column_names(self, value: Any) -> list[str]:
        """The columns that a checked value names."""
        if list[str] in self.kinds:
            return list(value or ())
        return [value] if str in self.kinds and isinstance(value, str) else []

    def check(self, value: object) -> Any:
        """The value as plain data of the declared type, or an error that says what is expected."""
        if value is None and self.nullable:
            return None
        if value is None and self.required:
            raise DbmineError(f"{self.name} is required: give {self.expectation}")
        for kind in self.kinds:
            converted = _convert(value, kind)
            if converted is not _REFUSED and all(
                getattr(operator, name)(converted, bound) for name, bound in self.param.bounds.items()
            ):
                return converted
        raise DbmineError(f"{self.name} must be {self.expectation}, not {literal(value)}{self._hint(value)}")

    def _hint(self, value: object) -> str:
        if isinstance(value, bool):
            # `name = value` is a comparison, whose result lands on the next parameter.
            return ". Name options with :=, and not ="
        is_share = 1 in (self.param.le, self.param.lt)
        if is_share and isinstance(value, int | float | Decimal) and 1 < value <= 100:
            return f". For {value}%, write {value / 100}"
        return ". Leave out the quotes" if isinstance(value, str) and {int, float, bool} >= set(self.kinds) else ""


def _convert(value: Any, kind: Any) -> Any:
    if typing.get_origin(kind) is Literal:
        return value.lower() if isinstance(value, str) and value.lower() in typing.get_args(kind) else _REFUSED
    if typing.get_origin(kind) is list:
        values = value if isinstance(value, list | tuple) else [value]
        converted = [_convert(element, typing.get_args(kind)[0]) for element in values]
        return _REFUSED if _REFUSED in converted else converted
    if kind is Id:
        return value if isinstance(value, str) else _REFUSED
    if kind in (str, Table):
        return value if isinstance(value, str) and value else _REFUSED
    if kind is bool:
        return value if isinstance(value, bool) else _REFUSED
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal) or not math.isfinite(value):
        return _REFUSED
    return kind(value) if kind is float or value == int(value) else _REFUSED


@typing.dataclass_transform(kw_only_default=True, frozen_default=True)
class _Declaration:
    def __init_subclass__(cls, name: str | None = None) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)
        if name is not None and issubclass(cls, Function):
            cls.name = name
            CATALOGUE[name] = cls


class Function(_Declaration):
    """One call of a SQL function: its fields are the parameters, and `class F(Function, name="f")` publishes it."""

    name: ClassVar[str]
    example: ClassVar[str]
    """A query that runs with no table of its own."""
    columns: ClassVar[Mapping[str, str]]
    """Each output column, after the group columns, with its meaning."""

    source: Annotated[Table, Param("The table, view, CTE, data frame or file to read.")]
    group_by: Annotated[list[str] | None, Param("Run once for each combination of these columns.")] = None
    on_group_error: Annotated[
        Literal["error", "skip"], Param("Whether a group that fails stops the call, or is left out with a warning.")
    ] = "error"

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        """Say what to read and return, given the columns of each table parameter. Runs while DuckDB binds."""
        raise TypeError(f"{type(self).__name__} declares no plan")

    def run(self, work: Work) -> Pages:
        """Turn the rows that the plan read into pages of results."""
        raise TypeError(f"{type(self).__name__} declares no run")

    @classmethod
    def description(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split())

    @classmethod
    @functools.cache
    def parameters(cls) -> tuple[Parameter, ...]:
        """The parameters in calling order: required ones, the function's own, then those that all share."""
        hints = typing.get_type_hints(cls, include_extras=True)
        shared = {field.name for field in dataclasses.fields(Function)}
        found = []
        for field in dataclasses.fields(cls):
            kind, param = typing.get_args(hints[field.name])
            kinds = typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)
            required = field.default is dataclasses.MISSING
            found.append(
                Parameter(
                    name=field.name,
                    kinds=tuple(kind for kind in kinds if kind is not types.NoneType),
                    nullable=types.NoneType in kinds,
                    required=required,
                    default=None if required else field.default,
                    param=param,
                )
            )
        return tuple(sorted(found, key=lambda parameter: (not parameter.required, parameter.name in shared)))


CATALOGUE: dict[str, type[Function]] = {}

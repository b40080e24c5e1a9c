"""How a function declares itself. Its macro, checks, Python wrapper and reference entry all follow from this."""

import abc
import dataclasses
import functools
import inspect
import math
import operator
import sys
import types
import typing
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NewType

from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError

if TYPE_CHECKING:
    import pyarrow as pa

    from dbmine.engine.plan import Pages, Plan, RowMap, RowPlan
    from dbmine.engine.source import Column, Source
    from dbmine.engine.threads import Threads
    from dbmine.engine.work import Work

Table = NewType("Table", str)
"""The name of a table, view, CTE, data frame or file."""

Id = NewType("Id", str)
"""An item or node given as an argument. It travels as text, and SQL casts it to its column's type."""

Text = NewType("Text", str)
"""Any text, the empty one included."""

Name = NewType("Name", str)
"""The name of something other than a table or column."""

Options = dict[str, Any]
"""A STRUCT of another function's arguments, as plain data. That function's own parameters check them."""

_NOUNS: dict[object, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a column name",
    Table: "the name of a table",
    list[str]: "a list of column names",
    list[Id]: "a list of values, none of them NULL",
    Id: "a value",
    Text: "text",
    Name: "a name in quotes",
    Options: "a STRUCT of options, such as {k: 3}",
    list[float]: "a list of numbers",
    list[list[float]]: "a list of lists of numbers",
    dict[Id, float]: "a MAP from values to numbers",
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
    holds_ids: bool = True
    """If the parameter names columns: whether their collations matter. Finding them out slows binding."""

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
        choices = [list(map(literal, typing.get_args(kind))) for kind in self.kinds]
        nouns = [
            _NOUNS.get(kind) or "one of " * (len(listed) > 1) + ", ".join(listed)
            for kind, listed in zip(self.kinds, choices, strict=True)
        ]
        bounds = " and ".join(f"{_BOUNDS[name]} {bound:_}" for name, bound in self.param.bounds.items())
        return ", or ".join(nouns) + (f", {bounds}" if bounds else "")

    def id_columns(self, value: Any) -> list[str]:
        """The columns of ids that a checked value names."""
        if not self.param.holds_ids:
            return []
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

    def check_option(self, value: object) -> Any:
        """The same for a value from Options, whose ids no macro has cast to text."""
        return self.check(_as_id(value) if Id in self.kinds and isinstance(value, int | float) else value)

    def _hint(self, value: object) -> str:
        if isinstance(value, bool):
            # `name = value` is a comparison, whose result lands on the next parameter.
            return ". Name options with :=, and not ="
        is_share = 1 in (self.param.le, self.param.lt)
        if is_share and isinstance(value, int | float | Decimal) and 1 < value <= 100 and value / 100 != self.param.lt:
            return f". For {value}%, write {value / 100}"
        return ". Leave out the quotes" if isinstance(value, str) and {int, float, bool} >= set(self.kinds) else ""


def _convert(value: Any, kind: Any) -> Any:
    if kind == Options:
        return (
            {str(key).lower(): _plain(field) for key, field in value.items()} if isinstance(value, dict) else _REFUSED
        )
    if typing.get_origin(kind) is Literal:
        return value.lower() if isinstance(value, str) and value.lower() in typing.get_args(kind) else _REFUSED
    if typing.get_origin(kind) is list:
        values = value if isinstance(value, list | tuple) else [value]
        converted = [_convert(element, typing.get_args(kind)[0]) for element in values]
        return _REFUSED if _REFUSED in converted else converted
    if typing.get_origin(kind) is dict:
        numbers: Any = _convert(list(value.values()), list[float]) if isinstance(value, dict) else _REFUSED
        return _REFUSED if numbers is _REFUSED else dict(zip(map(str, value), numbers, strict=True))
    if kind in (Id, Text):
        return value if isinstance(value, str) else _REFUSED
    if kind in (str, Table, Name):
        return value if isinstance(value, str) and value else _REFUSED
    if kind is bool:
        return value if isinstance(value, bool) else _REFUSED
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal) or not math.isfinite(value):
        return _REFUSED
    return kind(value) if kind is float or value == int(value) else _REFUSED


def _plain(value: Any) -> Any:
    """A value that JSON can carry."""
    if isinstance(value, dict):
        return {_as_id(key): _plain(field) for key, field in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Decimal):
        return float(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _as_id(value: object) -> str:
    return literal(value) if isinstance(value, bool) else str(value)


@typing.dataclass_transform(kw_only_default=True, frozen_default=True)
class _Declaration(abc.ABC):  # noqa: B024
    def __init_subclass__(cls, name: str | None = None, shared: bool = False) -> None:
        """`name` publishes a function. `shared` marks a base whose options come after a function's own."""
        dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)
        if shared:
            _SHARED.append(cls)
        if name is not None and issubclass(cls, Function):
            cls.name = name
            CATALOGUE[name] = cls


CATALOGUE: dict[str, type[Function]] = {}
_SHARED: list[type] = []


class Function(_Declaration):
    """One call of a SQL function: its fields are the parameters, and `class F(Function, name="f")` publishes it."""

    name: ClassVar[str]
    example: ClassVar[str]
    """A query that runs with no table of its own."""
    columns: ClassVar[Mapping[str, str]]
    """Each output column, after the group columns, with its meaning."""
    keeps_source: ClassVar[bool] = False
    """Whether the source's own columns come before those."""

    @classmethod
    def description(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split())

    @classmethod
    @functools.cache
    def parameters(cls) -> tuple[Parameter, ...]:
        """The parameters in calling order: required ones, the function's own, then those that all share."""
        hints = typing.get_type_hints(cls, include_extras=True)
        lateness = {
            name: position
            for position, base in enumerate(cls.__mro__)
            if base in _SHARED
            for name in inspect.get_annotations(base)
        }
        found = []
        for field in dataclasses.fields(cls):
            kind, param = typing.get_args(hints[field.name])
            kinds = typing.get_args(kind) if isinstance(kind, types.UnionType) else (kind,)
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
        return tuple(sorted(found, key=lambda p: -1 if p.required else lateness.get(p.name, 0)))


class TableFunction(Function):
    """A function that reads all its rows, and then returns others."""

    memory_factor: ClassVar[float] = 3
    """Its peak memory for each byte of the encoded rows that it holds at once."""
    most_resident: ClassVar[int] = sys.maxsize
    """The most bytes of rows that are worth keeping out of the spool."""

    def group_columns(self, sources: Mapping[str, Source]) -> Sequence[Column]:
        """The columns whose values split the work into groups."""
        return ()

    @property
    def skips_failed_groups(self) -> bool | None:
        """None where the caller has no say."""
        return None

    @abc.abstractmethod
    def plan(self, sources: Mapping[str, Source]) -> Plan:
        """Say what to read and return, given the columns of each table parameter. Runs while DuckDB binds."""

    @abc.abstractmethod
    def run(self, work: Work) -> Pages:
        """Turn the rows that the plan read into pages of results."""


class Miner(TableFunction, shared=True):
    """A function of one source, which `group_by` may split."""

    source: Annotated[Table, Param("The table, view, CTE, data frame or file to read.")]
    group_by: Annotated[list[str] | None, Param("Run once for each combination of these columns.")] = None
    on_group_error: Annotated[
        Literal["error", "skip"], Param("Whether a group that fails stops the call, or is left out with a warning.")
    ] = "error"

    def group_columns(self, sources: Mapping[str, Source]) -> Sequence[Column]:
        return list(dict.fromkeys(sources["source"].column("group_by", name) for name in self.group_by or ()))

    @property
    def skips_failed_groups(self) -> bool:
        return self.on_group_error == "skip"


class RowFunction(Function):
    """A function that adds columns to each row of a source, as the rows stream by."""

    @abc.abstractmethod
    def plan(self, sources: Mapping[str, Source]) -> RowPlan:
        """Write the query, given the columns of each table parameter. Runs while DuckDB binds."""

    @abc.abstractmethod
    def load(self, sources: Mapping[str, Source], threads: Threads, *lists: pa.Array) -> RowMap:
        """Prepare for the rows, once, from the lists that the query passes to dbmine_load."""

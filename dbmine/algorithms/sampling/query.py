"""Writes the SQL in sql/sampling/. The rows stay in DuckDB, in their own types, and drivers answer with row numbers."""

import dataclasses
from collections.abc import Mapping, Sequence

from dbmine.engine.ids import Domain
from dbmine.engine.plan import Input, Plan
from dbmine.engine.source import FLOATS, NULL_TYPE, Column, Source
from dbmine.engine.sqltext import literal, render
from dbmine.errors import DbmineError
from dbmine.models.columns import FeatureColumn, family
from dbmine.models.declare import ROW_HASH, ROWS, fields_input

type Fields = dict[str, tuple[str, Domain | str]]
"""The SQL and the type of each."""
PLACE = "place"
_BASE, _PARTNER, _NEW = "__dbmine_base", "__dbmine_partner", "__dbmine_new"


def with_fields(rows: Input, fields: Fields) -> Input:
    listed = [rows.fragments["fields"], *(f"{sql} AS {name}" for name, (sql, _) in fields.items())]
    kinds = {**rows.fields, **{name: kind for name, (_, kind) in fields.items()}}
    return dataclasses.replace(
        rows, fragments={**rows.fragments, "fields": ", ".join(filter(None, listed))}, fields=kinds
    )


def split_plan(source: Source, groups: Sequence[Column], fields: Fields, may_drop: bool) -> Plan:
    fragments = {"listed": ", ".join(column.sql for column in _in_order(source, groups)), "kept": _kept(may_drop)}
    return _plan(fields_input(source, fields, 0), groups, {}, "sampling/split", fragments)


def resample_plan(
    rows: Input, groups: Sequence[Column], moved: Sequence[FeatureColumn], is_growing: bool, may_drop: bool
) -> Plan:
    """New rows take the features in `moved` from between their parents, and all else from the nearer."""
    earlier = rows.source.find("synthetic")
    if earlier is not None and earlier.type != "BOOLEAN":
        raise DbmineError(f"the source already has a column {literal(earlier.name)}. Drop or rename it in a CTE")
    columns = [column for column in _in_order(rows.source, groups) if column != earlier]
    output, new = {}, {column: f"{_BASE}.{column.sql}" for column in columns}
    fragments = {"listed": ", ".join(column.sql for column in columns), "new": ""}
    fragments["synthetic"] = "false" if earlier is None else f"coalesce({earlier.sql}, false)"
    for position, feature in enumerate(moved):
        column, output[step := step_name(feature, position)] = feature.column, "DOUBLE"
        new[column] = _between(column, new[column], f"{_PARTNER}.{column.sql}", f"{_NEW}.{step}")
    if is_growing:
        parents = ["base", "partner"] if moved else ["base"]
        output |= dict.fromkeys(parents, "BIGINT")
        joins = " ".join(render("sampling/parent", parent=parent) for parent in parents)
        listed, flagged = ", ".join(new.values()), render("sampling/flagged")
        fragments["new"] = render("sampling/new", listed=listed, flagged=flagged, joins=joins)
    fragments["kept"] = _kept(may_drop) if may_drop else "__dbmine_kept"
    return _plan(rows, groups, output, "sampling/resample", fragments)


def _kept(may_drop: bool) -> str:
    return render("sampling/flagged") + " WHERE __dbmine_is_kept" * may_drop


def step_name(feature: FeatureColumn, position: int) -> str:
    """A column that may prove to be a key has steps of its own, which are 0 if it does."""
    return f"step_{position}" if feature.may_be_key else "step"


def _plan(
    rows: Input, groups: Sequence[Column], output: Mapping[str, str], select: str, fragments: dict[str, str]
) -> Plan:
    source = rows.source
    hashed = [column.sql for column in source.columns if column not in groups and column.type != NULL_TYPE]
    fields: Fields = {ROW_HASH: (f"(hash({', '.join(hashed or ['0'])}) >> 1)", "BIGINT")}
    rows = with_fields(rows, fields | {PLACE: ("__dbmine_place", "BIGINT")})
    return Plan(
        {ROWS: dataclasses.replace(rows, source=dataclasses.replace(source, name="__dbmine_kept"))},
        {"word": "BIGINT", "kept": "BIGINT", "marked": "BIGINT", **output},
        select,
        fragments,
        [render("sampling/kept", source=source.sql)],
    )


def _in_order(source: Source, groups: Sequence[Column]) -> list[Column]:
    return list(dict.fromkeys([*groups, *source.columns]))


def _between(column: Column, near: str, far: str, step: str) -> str:
    """A value of the column's own type, a step of the way from one to another; or the first, if either is missing."""
    ends = {"near": near, "far": far, "step": step}
    if column.is_list:
        part = _between(column.element, "__dbmine_part", f"{far}[__dbmine_position]", step)
        return f"list_transform({near}, lambda __dbmine_part, __dbmine_position: {part})::{column.type}"
    if column.type in FLOATS:
        return render("sampling/between_floats", **ends, type=column.type)
    if column.type == NULL_TYPE:
        return near
    if family(column) == "number":
        value = f"TRY_CAST({near}::DOUBLE + {step} * ({far}::DOUBLE - {near}::DOUBLE) AS {column.type})"
    elif column.type == "DATE":
        value = f"{near} + ({step} * ({far} - {near}))::INTEGER"
    else:
        value = f"({near} + to_microseconds(({step} * (epoch_us({far}) - epoch_us({near})))::BIGINT))::{column.type}"
    return render("sampling/between", **ends, value=value)

"""Writes the SQL that a call runs, from the templates under sql/engine/."""

import itertools

from dbmine.engine.call import Call, Ranking, RowCall
from dbmine.engine.ids import Domain
from dbmine.engine.plan import NUMBERS, Given, Input, ListOf
from dbmine.engine.source import NULL_TYPE
from dbmine.engine.sqltext import identifier, literal, render

WAITING = -1
"""What a step returns in place of the number of pages, until the job is done."""
VECTOR_SIZE = 2048
# A fed row's handle is job + input * INPUT_STEP + row number: one column to send, and not three.
INPUT_STEP = 1 << 31
JOB_STEP = INPUT_STEP << 10
# One thread feeds and one encodes. Only further ones are worth a copy, to read the source in parallel.
_THREADS_FEEDING = 2


def column_function(sql_type: str) -> str:
    """The UDF that returns a page's column of this type."""
    return "dbmine_column_" + sql_type.lower().replace("[]", "_list")


def query_sql(call: Call, call_text: str, database: str, threads: int, caller: int) -> str:
    feeds = ",\n".join(
        render(
            "engine/feed",
            input=position,
            offset=position * INPUT_STEP,
            materialized="MATERIALIZED" if threads > _THREADS_FEEDING else "NOT MATERIALIZED",
            rows=_rows_sql(call, name),
            sent=_files_sql(call, name) if name in call.remote else _sent_sql(call, name, f"__dbmine_rows_{position}"),
            fields=", ".join(call.sent(name)),
        )
        for position, name in enumerate(call.inputs)
    )
    groups = "".join(f"{field} AS {domain.column.sql}, " for field, domain in call.groups.items())
    return render(
        "engine/call",
        call=literal(call_text),
        settings=render("engine/settings"),
        database=literal(database),
        caller=caller,
        feeds=",\n".join([*call.plan.ctes, feeds]),
        counts=_counts(range(len(call.inputs))),
        columns=", ".join(itertools.starmap(_page_column, enumerate(call.output.items()))),
        typed=", ".join(f"{_typed_output(call, name)} AS {name}" for name in call.output),
        select=render(
            call.plan.select,
            groups=groups,
            columns=", ".join(map(identifier, call.plan.output)),
            result="__dbmine_result",
            **call.plan.fragments,
        ),
        waiting=WAITING,
        vector_size=VECTOR_SIZE,
    )


def row_query_sql(call: RowCall, call_text: str, database: str, caller: int) -> str:
    arguments = render("engine/load", call=literal(call_text), database=literal(database), caller=caller)
    return render(call.plan.template, call=arguments, **call.plan.fragments)


def share_sql(call: Call, name: str, may_be_partitioned: bool) -> str:
    """What a worker runs for its share of a remote input."""
    share = render("engine/share", options="" if may_be_partitioned else ", hive_partitioning = false")
    return _sent_sql(call, name, f"({_rows_sql(call, name, share)})")


def _files_sql(call: Call, name: str) -> str:
    return render("engine/files", pattern=literal(call.remote[name].name))


def _sent_sql(call: Call, name: str, rows: str) -> str:
    return f"SELECT {', '.join(f'{_sent(call, name, field)} AS {field}' for field in call.fields(name))} FROM {rows}"


def _rows_sql(call: Call, name: str, share: str | None = None) -> str:
    match call.inputs[name]:
        case Input(template=template, source=source, fragments=fragments, grouped=grouped, keys=keys):
            keys = keys or [domain.column.sql for domain in call.groups.values()]
            groups = "".join(f"{key} AS {field}, " for key, field in zip(keys, call.groups, strict=True) if grouped)
            domains = {field: kind for field, kind in call.fields(name).items() if isinstance(kind, Domain)}
            # Two fields may share a domain, as the ends of an edge do.
            named = {sql for field, kind in domains.items() for sql in (kind.column.sql, fragments.get(field))}
            ids = [column for column in source.columns if column.sql in named]
            table, before = (share, "getvariable('rows_before')") if share else (source.sql_with_ids(ids), 0)
            return render(template, source=table, rows_before=before, groups=groups, **fragments)
        case Given(domain=domain, texts=texts):
            domain.check_given(name, texts)
            return render("engine/given", texts=literal(texts), typed=_typed(call, domain, "NULL"))
        case Ranking(domain=domain):
            counts = _counts(range(len(call.plan.inputs)))
            return render(
                "engine/ranking",
                domain=call.domains.index(domain),
                counts=render("engine/reading", counts=counts) if call.remote else counts,
                typed=_typed(call, domain, "text"),
            )


def _sent(call: Call, name: str, field: str) -> str:
    kind = call.fields(name)[field]
    return field if kind == NUMBERS else f"{field}::{kind.carrier if isinstance(kind, Domain) else kind}"


def _counts(inputs: range) -> str:
    return " + ".join(f"(FROM __dbmine_fed_{position})" for position in inputs)


def _page_column(position: int, column: tuple[str, Domain | ListOf | str]) -> str:
    name, kind = column
    match kind:
        case Domain():
            sql_type = kind.carrier
        case ListOf():
            sql_type = kind.domain.carrier + "[]" * kind.depth
        case _:
            sql_type = kind
    return f"unnest({column_function(sql_type)}(slot, {position})) AS {name}"


def _typed_output(call: Call, name: str) -> str:
    match call.output[name]:
        case Domain() as domain:
            return _typed(call, domain, name)
        case ListOf(domain=domain, depth=depth):
            return _typed(call, domain, name, depth)
        case _:
            return name


def _typed(call: Call, domain: Domain, expression: str, depth: int = 0) -> str:
    """The expression cast to the domain's own type, or to lists of it."""
    if not domain.compared_by_sql:
        sql_type = domain.carrier if domain.column.type == NULL_TYPE else domain.column.type
        return f"{expression}::{sql_type}" + "[]" * depth
    # A type's name would lose its collation, and may hold users' text; so borrow the type from the rows.
    position, field = next(
        (position, field)
        for position, name in enumerate(call.inputs)
        for field, kind in call.fields(name).items()
        if kind is domain
    )
    return f"cast_to_type({expression}, (SELECT {'[' * depth}{field}{']' * depth} FROM __dbmine_rows_{position}))"

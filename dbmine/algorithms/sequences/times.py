"""Times of any type as fields that sort alike: `time`, and with a gap `deadline`, the latest time of the next step.

SQL adds the gap, so months and daylight saving mean what they do there.
"""

import re
from decimal import ROUND_FLOOR, Context, Decimal

from dbmine.engine.ids import Domain
from dbmine.engine.source import FLOATS, INTEGER_BITS, NULL_TYPE, Column
from dbmine.engine.sqltext import literal, render
from dbmine.errors import DbmineError

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?")
_CLOCKS = ("TIME", "INTERVAL")
_LARGEST = 2**63 - 1
_WIDE = Context(prec=400)


def time_fields(time: Column, gap: str | None) -> dict[str, tuple[str, Domain | str]]:
    """The SQL and the type of each field."""
    kind: Domain | str = "BIGINT"
    if time.type in FLOATS:
        kind, own, deadline = "DOUBLE", *_floats(time, _number(time, gap))
    elif time.type == NULL_TYPE:
        own = deadline = "NULL::BIGINT"
    elif INTEGER_BITS.get(time.type, 64) < 64:
        whole = min(int(_number(time, gap)), _LARGEST)
        own, deadline = time.sql, f"least({time.sql}::BIGINT, {_LARGEST - whole}) + {whole}"
    elif time.is_number:
        kind, own, deadline = _wide_numbers(time, _number(time, gap))
    elif time.type.startswith(("DATE", "TIMESTAMP")) and not time.is_list:
        own, deadline = _dates(time, _interval(time, gap))
    elif time.type in _CLOCKS:
        own = f"epoch_us({time.sql})"
        deadline = f"{own} + epoch_us({_interval(time, gap)})"
    else:
        raise DbmineError(
            f"time: column {literal(time.name)} is {time.type}, and not a number, date or timestamp. "
            "Cast it, or read its text with strptime(...)"
        )
    return {"time": (own, kind)} | ({} if gap is None else {"deadline": (deadline, kind)})


def _number(time: Column, gap: str | None) -> Decimal:
    if gap is not None and (not _NUMBER.fullmatch(gap) or Decimal(gap) < 0):
        raise DbmineError(
            f"max_gap must be a number, at least 0, as column {literal(time.name)} is {time.type}; not {literal(gap)}"
        )
    return Decimal(gap or 0)


def _interval(time: Column, gap: str | None) -> str:
    if gap is not None and _NUMBER.fullmatch(gap) and time.type == "DATE":
        return f"to_days({min(int(_number(time, gap)), 10_000_000)})"
    message = (
        f"max_gap must be an interval, at least 0, such as INTERVAL 7 DAY, as column {literal(time.name)} "
        f"is {time.type}; not {literal(gap)}"
    )
    if gap is not None and _NUMBER.fullmatch(gap):
        raise DbmineError(message)
    return render("sequences/interval", text=literal(gap), message=literal(f"sequential_patterns: {message}"))


def _floats(time: Column, gap: Decimal) -> tuple[str, str]:
    rounding = 2.0**-23 if time.type == "FLOAT" else 2.0**-52
    deadline = render("sequences/float_deadline", time=time.sql, gap=literal(float(gap)), rounding=literal(rounding))
    return _finite(time, f"nullif({time.sql}, 'NaN')"), deadline


def _wide_numbers(time: Column, gap: Decimal) -> tuple[Domain, str, str]:
    """No type that the driver gets holds them all, so it gets their ranks."""
    places = 0 if time.type in INTEGER_BITS else int(time.type[time.type.index(",") + 1 : -1])
    wide = f"DECIMAL(38,{places})" if places else "HUGEINT"
    exact = min(gap, Decimal(10) ** (37 - places)).quantize(Decimal(10) ** -places, ROUND_FLOOR, _WIDE)
    return Domain(Column(time.name, wide)), f"{time.sql}::{wide}", f"{time.sql}::{wide} + '{exact:f}'::{wide}"


def _dates(time: Column, gap: str) -> tuple[str, str]:
    if time.type != "TIMESTAMP_NS":
        return _finite(time, f"epoch_us({time.sql})"), f"epoch_us({time.sql} + {gap})"
    # Adding an interval drops the nanoseconds.
    own, coarse = _finite(time, f"epoch_ns({time.sql})"), f"{time.sql}::TIMESTAMP"
    return own, f"{own} + 1000 * (epoch_us({coarse} + {gap}) - epoch_us({coarse}))"


def _finite(time: Column, value: str) -> str:
    message = literal(f"sequential_patterns: time: column {literal(time.name)} holds infinity. Filter those rows out")
    return render("sequences/finite", time=time.sql, value=value, message=message)

"""Times of any type as fields that sort alike: `time`, and with a gap `deadline`, the latest time of the next step.

SQL adds the gap, so months and daylight saving mean what they do there. A deadline that is past the range of the
field is the greatest value in it.
"""

import math
import re
from collections.abc import Callable
from decimal import Context, Decimal

from dbmine.engine.ids import Domain
from dbmine.engine.source import FLOATS, INTEGER_BITS, NULL_TYPE, Column
from dbmine.engine.sqltext import literal, render
from dbmine.errors import DbmineError

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?")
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
        own, deadline = time.sql, _plus(f"{time.sql}::BIGINT", int(_number(time, gap)), _LARGEST)
    elif time.is_number:
        kind, own, deadline = _wide_numbers(time, _number(time, gap))
    elif time.type == "DATE" and _NUMBER.fullmatch(gap or "0"):
        own, deadline = _finite(time, _days(time)), _plus(_days(time), int(_number(time, gap)), _LARGEST)
    elif time.type in ("DATE", "TIME", "INTERVAL") or (time.type.startswith("TIMESTAMP") and not time.is_list):
        own, deadline = _moments(time, f"TRY_CAST({literal(gap)} AS INTERVAL)")
        deadline = _if_interval(time, gap, f"coalesce(TRY({deadline}), {_LARGEST})")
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


def _if_interval(time: Column, gap: str | None, value: str) -> str:
    message = (
        f"max_gap must be an interval, at least 0, such as INTERVAL 7 DAY, as column {literal(time.name)} "
        f"is {time.type}; not {literal(gap)}"
    )
    if gap is not None and _NUMBER.fullmatch(gap):
        raise DbmineError(message)
    return render("sequences/interval", text=literal(gap), value=value, message=_refusal(message))


def _floats(time: Column, gap: Decimal) -> tuple[str, str]:
    rounding = 2.0**-23 if time.type == "FLOAT" else 2.0**-52
    deadline = render("sequences/float_deadline", time=time.sql, gap=literal(float(gap)), rounding=literal(rounding))
    return _finite(time, f"nullif({time.sql}, 'NaN')"), deadline


def _wide_numbers(time: Column, gap: Decimal) -> tuple[Domain, str, str]:
    """No type that the driver gets holds them all, so it gets their ranks."""
    places = 0 if time.type in INTEGER_BITS else int(time.type[time.type.index(",") + 1 : -1])
    if time.type == "UHUGEINT":
        wide, largest = time.type, 2**128 - 1
    elif time.type in INTEGER_BITS:
        wide, largest = "HUGEINT", 2**127 - 1
    else:
        wide, largest = f"DECIMAL(38,{places})", 10**38 - 1
    own, units = f"{time.sql}::{wide}", math.floor(gap.scaleb(places, _WIDE))
    deadline = _plus(own, units, largest, lambda count: f"'{Decimal(count).scaleb(-places, _WIDE):f}'::{wide}")
    return Domain(Column(time.name, wide)), own, deadline


def _plus(time: str, gap: int, largest: int, spell: Callable[[int], str] = str) -> str:
    """The sum, or `largest`. From a negative time, a gap that the type cannot hold may still end within it."""
    for added in range(0, min(gap, 3 * largest), largest):
        part = min(gap - added, largest)
        time = f"least({time}, {spell(largest - part)}) + {spell(part)}"
    return time


def _days(time: Column) -> str:
    return f"({time.sql} - DATE '1970-01-01')"


def _moments(time: Column, gap: str) -> tuple[str, str]:
    """The deadline may overflow."""
    if time.type == "DATE":
        return _finite(time, _days(time)), render("sequences/date_deadline", days=_days(time), gap=gap)
    if time.type == "TIMESTAMP_NS":
        # Adding an interval drops the nanoseconds.
        own, coarse = f"epoch_ns({time.sql})", f"{time.sql}::TIMESTAMP"
        length = f"(epoch_us({coarse} + {gap}) - epoch_us({coarse}))"
        return _finite(time, own), f"least({own} + 1000 * {length}::HUGEINT, {_LARGEST})::BIGINT"
    own = f"epoch_us({time.sql})"
    if time.type.startswith("TIMESTAMP"):
        return _finite(time, own), f"epoch_us({time.sql} + {gap})"
    too_long = f"time: column {literal(time.name)} holds an interval of over 290,000 years. Filter those rows out"
    return render("sequences/span", time=time.sql, message=_refusal(too_long)), f"{own} + epoch_us({gap})"


def _finite(time: Column, value: str) -> str:
    message = _refusal(f"time: column {literal(time.name)} holds infinity. Filter those rows out")
    return render("sequences/finite", time=time.sql, value=value, message=message)


def _refusal(message: str) -> str:
    return literal(f"sequential_patterns: {message}")

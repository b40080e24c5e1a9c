"""A tree's branches as SQL that selects exactly the rows which they take."""

import datetime
import math
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from dbmine.engine.source import INTEGER_BITS, Column
from dbmine.engine.sqltext import identifier, literal
from dbmine.models.columns import category_sql, family
from dbmine.models.features import Feature

_EPOCH = datetime.datetime(1970, 1, 1)
_INSTANTS = {"DATE": "DATE", "TIMESTAMP": "TIMESTAMP", "TIMESTAMP WITH TIME ZONE": "TIMESTAMPTZ"}
_EXACT_TO = 1e15


class Allowed(NamedTuple):
    """The values of one slot that reach a node."""

    above: float = -math.inf
    at_most: float = math.inf
    only: frozenset[int] | None = None
    barred: frozenset[int] = frozenset()
    missing: bool = True

    def __and__(self, other: Allowed) -> Allowed:
        barred, sets = self.barred | other.barred, [own for own in (self.only, other.only) if own is not None]
        only = frozenset.intersection(*sets) - barred if sets else None
        above, at_most = max(self.above, other.above), min(self.at_most, other.at_most)
        return Allowed(above, at_most, only, frozenset() if sets else barred, self.missing and other.missing)


class Speller:
    """Spells conditions on one slot. They mention NULL only if training met one there."""

    def __init__(self, feature: Feature, part: int, sql_type: str, had_missing: bool, is_sql: bool) -> None:
        column, is_part = Column(feature.name, sql_type), feature.kind == "vector"
        self.name = feature.name + f"[{part + 1}]" * is_part
        self._value = column.sql + f"[{part + 1}]" * is_part if is_sql else self.name
        self._column, self._levels = column.element if is_part else column, feature.levels
        self._had_missing, self._is_sql = had_missing, is_sql
        self._level_sql = self._value
        if is_sql and feature.levels:
            if sql_type == "VARCHAR" and len(set(map(_loosely, feature.levels))) < len(feature.levels):
                self._level_sql += f" COLLATE {identifier('binary')}"
            elif not (family(column) in ("text", "boolean") or sql_type in (*INTEGER_BITS, "DATE")):
                self._level_sql = f"({category_sql(column, self._value)})"

    def __call__(self, allowed: Allowed) -> str:
        if allowed.only is not None:
            terms = [self._listed(sorted(allowed.only), "=", "IN")] if allowed.only else None
        elif allowed.above >= 1e300:
            terms = None
        else:
            terms = [self._listed(sorted(allowed.barred), "<>", "NOT IN")] if allowed.barred else []
            terms += [self._compared(">", allowed.above)] if allowed.above > -math.inf else []
            terms += [self._compared("<=", allowed.at_most)] if allowed.at_most < 1e300 else []
        if terms is None:
            return f"{self._value} IS NULL" if allowed.missing else "false"
        if allowed.missing and self._had_missing and terms:
            either = f"{' AND '.join(terms)} OR {self._value} IS NULL"
            return f"({either})" if self._is_sql else either
        return " AND ".join(terms) or f"{self._value} IS NOT NULL"

    def _listed(self, codes: Sequence[int], one: str, several: str) -> str:
        texts = [self._levels[code] for code in codes]
        if self._is_sql and not (self._column.type == "BOOLEAN" and {"true", "false"} >= set(texts)):
            is_whole = self._column.type in INTEGER_BITS and all(text.removeprefix("-").isdigit() for text in texts)
            texts = texts if is_whole else list(map(literal, texts))
        return f"{self._level_sql} " + (f"{one} {texts[0]}" if len(texts) == 1 else f"{several} ({', '.join(texts)})")

    def _compared(self, operator: str, bound: float) -> str:
        sql_type, number = self._column.type, str(int(bound)) if bound.is_integer() and abs(bound) < _EXACT_TO else None
        if sql_type in _INSTANTS and -6e10 < bound < 2e11 and (abs(bound) < 4e9 or sql_type == "DATE"):
            return f"{self._value} {operator} {self._instant(bound)}"
        if not self._is_sql:
            return f"{self._value} {operator} {number or repr(bound)}"
        value = f"epoch({self._value})" if family(self._column) in ("date", "time") else self._value
        # Beside a constant that is not a DOUBLE, these types would not be compared as the model compares them.
        if sql_type == "FLOAT" or sql_type.startswith("DECIMAL") or sql_type == "BIGNUM":
            value += "::DOUBLE"
        elif INTEGER_BITS.get(sql_type, 0) > 53 and abs(bound) >= _EXACT_TO:
            number = f"{bound:.17e}"
        return f"{value} {operator} {number or literal(bound)}"

    def _instant(self, seconds: float) -> str:
        """The last one whose seconds are at most these."""
        micros = round(seconds * 1e6)
        instant = _EPOCH + datetime.timedelta(microseconds=micros - (micros / 1e6 > seconds))
        kind = _INSTANTS[self._column.type]
        text = str(instant.date() if kind == "DATE" else instant) + "+00" * (kind == "TIMESTAMPTZ")
        return f"{kind} {literal(text)}" if self._is_sql else text


def _loosely(text: str) -> str:
    """As a collation might see it."""
    return "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char)).casefold()

"""A model's features, and the checks on a column's values that decide whether it can be one."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbmine.engine.source import Column
from dbmine.engine.spellings import check_spellings
from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Bools, Floats
from dbmine.models.columns import LARGEST, MAX_WEIGHT, NEARLY_ALL, FeatureColumn, Kind
from dbmine.models.counting import TextSketch

MAX_VECTOR = 100_000
KEY, EMPTY = "a key", "no values"
"""The reasons for leaving a column out."""
SKIPS = ("no target", "no weight", "a missing value")
"""The reasons for skipping a row."""
_FEW_TEXTS = 4096
_DIGITS = r"(\d+([.,]\d*)?|[.,]\d+|\d{1,3}([.,' \x{a0}\x{202f}]\d{3})+([.,]\d*)?)"
_NUMBER = rf"^[\s\x{{a0}}]*[-+\x{{2212}}]?\p{{Sc}}? ?-?{_DIGITS}([eE][-+]?\d+)?[\s\x{{a0}}]*[%\p{{Sc}}]?\s*$"
_BLANK = r'(?i)^[\s"]*(#?n/?a|n\.a\.|nan|null|none|missing|unknown|\\N|[-?.\x{2013}\x{2014}]*)[\s"]*$'
_MONTH = r"(jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])\pL{0,6}\.?"
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_DATE = (
    r"(?i)^\s*(\pL+, )?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|{_DAY}[-/ ]?{_MONTH},?[-/ ]?\d\d(\d\d)?|{_MONTH} {_DAY},? \d{{4}})(,?[ T]\d\d?:\d\d.*)?\s*$"
)


class Feature(NamedTuple):
    name: str
    kind: Kind
    family: str
    slots: int = 1
    """The columns that it takes in a matrix of values: a vector's length, or none for words."""
    levels: tuple[str, ...] = ()
    """The categories or words, in order. A matrix holds a category as its position here."""

    @classmethod
    def of(cls, column: FeatureColumn, length: int = 1) -> Feature:
        return cls(column.name, column.kind, column.family, 0 if column.kind == "words" else length)

    @property
    def slot_names(self) -> list[str]:
        return (
            [f"{self.name}[{n + 1}]" for n in range(self.slots)] if self.kind == "vector" else [self.name] * self.slots
        )


def slot_names(features: tuple[Feature, ...]) -> list[str]:
    return [name for feature in features for name in feature.slot_names]


def screen_levels(column: FeatureColumn, texts: pa.Array, counts: NDArray[Any]) -> str | None:
    """Why a category is left out, if it is. `counts` has each text's rows."""
    if column.may_hide_numbers:
        check_levels(column, texts, counts)
    return EMPTY if not len(texts) else KEY if column.is_key(counts.sum(), np.count_nonzero(counts)) else None


def screen_sketch(column: FeatureColumn, sketch: TextSketch) -> str:
    """The same for one whose texts were too many to keep, which only a key may be."""
    if column.may_hide_numbers:
        check_not_measures(column, sample := pa.concat_arrays(sketch.samples), np.ones(len(sample)))
    if not column.is_key(sketch.distinct.values, sketch.distinct.estimate):
        raise DbmineError(
            f"the distinct values of column {literal(column.name)} would take more memory than memory_limit. "
            "Raise it with SET memory_limit, or leave the column out"
        )
    return KEY


def check_levels(column: FeatureColumn, texts: pa.Array, counts: NDArray[Any]) -> None:
    """Refuse a column of text that is not the category which it seems to be. `counts` has each text's rows."""
    check_not_measures(column, texts, counts)
    if column.is_from_file and not column.is_key(counts.sum(), np.count_nonzero(counts)):
        check_spellings(column.column, texts.filter(counts > 0))


def check_not_measures(column: FeatureColumn, texts: pa.Array, counts: NDArray[Any]) -> None:
    name, way_round = literal(column.name), f"pass categorical := {literal([column.name])}"
    if shown := _nearly_all(_NUMBER, texts, counts):
        raise DbmineError(
            f"column {name} is text, but nearly all its values spell numbers, as in {shown}. Cast it to DOUBLE, with "
            f"TRY_CAST and with replace() for decimal commas. If they are codes, {way_round}"
            + ". If the file has a row of units or totals, take that out"
            * column.is_from_file
        )
    if column.is_from_file and (shown := _nearly_all(_DATE, texts, counts)):
        raise DbmineError(
            f"column {name} is text, but nearly all its values spell dates, as in {shown}. Read them in a CTE with "
            f"strptime, or exclude the column. If each is a level of its own, {way_round}"
        )


def _nearly_all(pattern: str, texts: pa.Array, counts: NDArray[Any]) -> str | None:
    """An example and any exception, if the rows match, apart from blanks such as NA and a few strays."""
    if len(texts) > _FEW_TEXTS:
        # Among many texts, the first few mostly show more strays than all may have.
        first = len(texts) // 8
        is_stray = ~np.asarray(pc.match_substring_regex(texts[:first], f"{pattern}|{_BLANK}"))
        if counts[:first][is_stray].sum() > (1 - NEARLY_ALL) * counts.sum() + 1:
            return None
    matches = np.asarray(pc.match_substring_regex(texts, pattern)) & (counts > 0)
    if not matches.any():
        return None
    is_blank = np.asarray(pc.match_substring_regex(texts, _BLANK))
    if counts[matches].sum() < NEARLY_ALL * counts[~is_blank].sum():
        return None
    shown = [pc.min(texts.filter(mask)).as_py() for mask in (matches, ~matches & (counts > 0)) if mask.any()]
    return " beside ".join(map(literal, shown))


def out_of_range(name: str) -> DbmineError:
    return DbmineError(
        f"column {literal(name)} holds infinity, or a number beyond {LARGEST:g}. Filter those rows out, or make it NULL"
    )


def has_missing(name: str) -> DbmineError:
    return DbmineError(f"column {literal(name)} has missing values. Fill them, or pass nulls := 'impute'")


def no_source_rows(held_out: Column | None) -> DbmineError:
    others = held_out and f", apart from any whose {held_out.name} is true. To learn from those, drop that column"
    return DbmineError(f"the source has no rows to learn from{others or ''}")


def no_rows(skipped: list[int]) -> DbmineError:
    return DbmineError(f"no row is left to learn from, after skipping {spell_skipped(skipped)}")


def too_narrow(name: str) -> DbmineError:
    return DbmineError(f"the values of column {literal(name)} differ by less than {1 / LARGEST:g}. Scale them up")


def check_ranges(features: tuple[Feature, ...], lows: Floats, highs: Floats) -> None:
    """Given each slot's least and greatest value."""
    for slot, (low, high) in enumerate(zip(lows.tolist(), highs.tolist(), strict=True)):
        if low < -LARGEST or high > LARGEST:
            raise out_of_range(slot_names(features)[slot])
        if 0 < high - low < 1 / LARGEST:
            raise too_narrow(slot_names(features)[slot])


def check_outcomes(role: str, name: str, values: Floats) -> None:
    low, high = values.min(), values.max()
    if max(-low, high) > LARGEST:
        raise out_of_range(name)
    if 0 < high - low < 1 / LARGEST:
        raise too_narrow(name)
    if role == "time" and low < 1 / LARGEST:
        raise DbmineError(f"time: column {literal(name)} holds {low:g}, but times must be above 0. Fix those rows")
    if role == "event" and ((values != 0) & (values != 1)).any():
        raise DbmineError(f"event: column {literal(name)} must hold 1 or true for an event, and 0 or false for none")


def bad_weight(name: str) -> DbmineError:
    return DbmineError(
        f"weight: column {literal(name)} holds NULL, NaN, a negative number or one above {MAX_WEIGHT:g}. "
        "Filter those rows out, or give them a weight"
    )


def weightless(name: str, weights: Floats, is_skipped: Bools | bool = False) -> Bools:
    """The rows of weight 0. Those that are skipped anyway may have any weight."""
    if not ((weights >= 0) & (weights <= MAX_WEIGHT) | is_skipped).all():
        raise bad_weight(name)
    return weights == 0  # type: ignore[no-any-return]


def uneven_vectors(name: str, one: int, other: int) -> DbmineError:
    return DbmineError(
        f"column {literal(name)} holds a list of {one} numbers where {other} are expected. Give all lists one length"
    )


def row_facts(rows: int, skipped: list[int]) -> dict[str, Any]:
    """What `model_info` says of the rows, if there are any to learn from."""
    if not rows:
        raise no_rows(skipped)
    return {"rows": rows, "skipped": spell_skipped(skipped)} if any(skipped) else {"rows": rows}


def column_facts(kept: int, left_out: dict[str, str]) -> dict[str, str]:
    """The same of the columns."""
    if not kept:
        raise nothing_left(left_out)
    return {"left_out": spell_left_out(left_out)} if left_out else {}


def nothing_left(left_out: dict[str, str]) -> DbmineError:
    return DbmineError(
        f"no column is left to learn from, after leaving out {spell_left_out(left_out)}. Name the columns to use with "
        "features := [...], or count a column's words with naive_bayes and text := [...]"
    )


def spell_skipped(counts: list[int]) -> str:
    return ", ".join([f"{n} with {why}" for n, why in zip(counts, SKIPS, strict=False) if n])


def spell_left_out(left_out: dict[str, str]) -> str:
    return ", ".join(f"{name} ({reason})" for name, reason in left_out.items())


def check_vector_length(name: str, length: int) -> None:
    if length > MAX_VECTOR:
        raise DbmineError(f"column {literal(name)} holds lists of over {MAX_VECTOR:_} numbers. Shorten them")


def as_matrix(name: str, lists: pa.Array, length: int) -> Floats:
    """A column of vectors as rows of numbers. A NULL list is a row of missing ones."""
    for found in pc.min_max(pc.list_value_length(lists)).as_py().values():
        if found not in (None, length):
            raise uneven_vectors(name, found, length)
    numbers = np.asarray(lists.flatten()).reshape(len(lists) - lists.null_count, length)
    matrix = np.full((len(lists), length), np.nan)
    matrix[np.asarray(lists.is_valid()) if lists.null_count else slice(None)] = numbers
    return matrix

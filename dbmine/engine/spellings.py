"""Texts that spell one thing in several ways. Ids and levels are compared exactly, so these would count apart."""

import re
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.engine.call import Call
from dbmine.engine.files import is_text_file
from dbmine.engine.source import Column
from dbmine.engine.sqltext import literal
from dbmine.engine.work import Work
from dbmine.errors import DbmineError, DbmineWarning

_AS_IT_IS = "If that is meant, read the file in a CTE"
_FEW_IDS = 5
_PLACEHOLDER = re.compile(r"(?i)\W*(n/?a|null|none|nan|id|no|nr|number|total|sum)?\W*|[(\[].*[)\]]")


def as_seen(texts: pa.Array) -> pa.Array:
    """Equal for texts that look the same: they differ in the spaces around them, or in how accents are encoded."""
    return pc.utf8_trim_whitespace(_decomposed(texts, "NFD"))


def as_read(texts: pa.Array) -> pa.Array:
    """Equal also for texts that differ in case, in the width of letters, or in a code's leading zeros."""
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(_decomposed(texts, "NFKD")))
    return pc.if_else(pc.ascii_is_decimal(texts), pc.ascii_ltrim(texts, "0"), texts)


def _decomposed(texts: pa.Array, form: str) -> pa.Array:
    return texts if _all(pc.string_is_ascii(texts)) else pc.utf8_normalize(texts, form)


def contrast(one: str, other: str) -> str:
    """Two spellings, with escapes if they would print alike."""
    first, second = as_seen(pa.array([one, other])).to_pylist()
    spell = ascii if first == second else literal
    return f"{spell(one)} and {spell(other)}"


def check_ids(call: Call, work: Work) -> None:
    """Check the ids of a source that is a CSV or JSON file. No one has looked at those, as they would at a table's."""
    source = call.sources.get("source")
    if source is None or not is_text_file(source.name):
        return
    for domain in call.domains:
        if domain.column.type == "VARCHAR" and domain in work.values and source.find(domain.column.name):
            _check_placeholder(domain.column, work.values[domain])
            check_spellings(domain.column, work.values[domain])


def check_spellings(column: Column, texts: pa.Array) -> None:
    """Of a file's distinct texts. Codes may well differ only in case, so that is not refused."""
    name = literal(column.name)
    if _all(pc.starts_with(texts, " ")) and len(texts):
        raise DbmineError(
            f"every value of column {name} begins with a space, as {literal(pc.min(texts).as_py())} does. If the file "
            "has one after each comma, read it in a CTE with read_csv(..., delim = ', '). If not, trim it in a CTE"
        )
    if twins := _twins(texts, as_seen(texts)):
        raise DbmineError(
            f"column {name} has {twins}, which look the same but would count apart. Mend the file, or select "
            f"trim(nfc_normalize({column.sql})) in a CTE. {_AS_IT_IS}, as it is"
        )
    words = texts.filter(pc.invert(pc.ascii_is_decimal(texts)))
    words = words.filter(pc.invert(pc.match_substring_regex(words, r"\d")))
    if twins := _twins(words, as_read(words)):
        message = f"column {name} has {twins}, which count apart. If they are one, mend them. {_AS_IT_IS}"
        warnings.warn_explicit(message, DbmineWarning, "dbmine", 0)


def _twins(texts: pa.Array, keys: pa.Array) -> str | None:
    """The least two texts that share a key."""
    changed = keys.filter(pc.not_equal(texts, keys))
    if not len(changed):
        return None
    is_suspect = pc.is_in(keys, changed)
    suspects = pa.table({"key": keys, "text": texts}).filter(is_suspect)
    if pc.count_distinct(suspects["key"]).as_py() == len(suspects):
        return None
    suspects = suspects.sort_by([("key", "ascending"), ("text", "ascending")])
    first = int(np.argmax(pc.equal(suspects["key"][1:], suspects["key"][:-1])))
    return contrast(*suspects["text"][first : first + 2].to_pylist())


def _check_placeholder(column: Column, texts: pa.Array) -> None:
    """A row of units or totals, or NA for a missing id, turns a column of whole numbers into text."""
    strays = texts.filter(pc.invert(pc.ascii_is_decimal(texts)))
    if len(strays) == 1 and len(texts) > _FEW_IDS:
        stray = strays[0].as_py()
        if _PLACEHOLDER.fullmatch(stray) or stray == column.name:
            raise DbmineError(
                f"column {literal(column.name)} holds numbers, and {literal(stray)}. Take out any row of units or "
                f"totals, or a second header; or read the file in a CTE with read_csv(..., nullstr = {literal(stray)})"
            )


def _all(flags: pa.Array) -> bool:
    return pc.all(flags).as_py() is not False

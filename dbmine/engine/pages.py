"""Turns a driver's page into Arrow, with ids in place of codes."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbmine.engine.call import Call
from dbmine.engine.ids import Domain
from dbmine.engine.plan import GROUP, ListOf, Lists, Page
from dbmine.engine.work import Work


def arrow_columns(call: Call, work: Work, page: Page) -> list[pa.Array]:
    return [_column(call, work, page, name) for name in call.output]


def _column(call: Call, work: Work, page: Page, name: str) -> pa.Array:
    kind = call.output[name]
    column = work.group_keys[name][page[GROUP]] if name in call.groups else page[name]
    if isinstance(column, Lists):
        assert isinstance(kind, ListOf)
        return _decode_lists(column, kind.domain, work)
    if isinstance(kind, Domain):
        return _decode(column, kind, work, nulls=column < 0 if column.min(initial=0) < 0 else None)
    return column if isinstance(column, pa.Array) else pa.array(column)


def _decode_lists(lists: Lists, domain: Domain, work: Work) -> pa.Array:
    inner = lists.codes
    values = _decode_lists(inner, domain, work) if isinstance(inner, Lists) else _decode(inner, domain, work)
    return pa.LargeListArray.from_arrays(lists.offsets, values)


def _decode(codes: NDArray[Any], domain: Domain, work: Work, nulls: NDArray[np.bool_] | None = None) -> pa.Array:
    indices, values = pa.array(codes, mask=nulls), work.values[domain]
    if domain in work.own_codes and values.type == indices.type:
        return indices
    # DuckDB reads a dictionary without copying each row's text, but converts all of it for every page.
    if pa.types.is_large_string(values.type) and 0 < len(values) <= len(codes):
        return pa.DictionaryArray.from_arrays(indices, values, safe=False)
    # The codes are known to be in range, and the check takes twice as long as the look-up.
    return pc.take(values, indices, boundscheck=False)

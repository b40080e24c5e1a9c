"""Itemsets in the compact form that the miners write.

A record is `shared, fresh, count, *items`. It keeps the first `shared` items of the record before, and adds `fresh`
more. An item stored as ~item is optional: the record stands for one set with it and one without, of equal count.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from dbmine.kernels.jit import Int32s, Int64s, address, helper, index, kernel, operation, wide

HEADER = 3
MAX_OPTIONAL = 12
"""The most optional items in a record, so that no record makes a page much too large."""
_MERGED_ONE_BY_ONE = 16
SPARE_ITEMS = 16
"""`expand` writes so many items at once, and needs as many to spare."""


@helper
def write_record(records: Int32s, size: int, path: Int32s, shared: int, length: int, count: int) -> int:
    """Append path[:length], for which the caller has made room. Returns the new size."""
    records[index(size)], records[index(size + 1)], records[index(size + 2)] = shared, length - shared, count
    for position in range(shared, length):
        records[index(size + HEADER + position - shared)] = path[index(position)]
    return size + HEADER + length - shared


@helper
def read_record(records: Int32s, at: int, path: Int32s) -> int:
    """Bring `path` up to the record at `at`, and return its length."""
    shared, fresh = records[index(at)], records[index(at + 1)]
    for position in range(fresh):
        path[index(shared + position)] = records[index(at + HEADER + position)]
    return shared + fresh  # type: ignore[no-any-return]


@helper
def subsets_within(items: int, most: int) -> float:
    """How many subsets of `items` items have at most `most` of them."""
    total = term = 1.0
    for size in range(min(items, most)):
        term = term * (items - size) / (size + 1)
        total += term
    return total


@helper
def sets_in_record(optional: int, spare: int) -> int:
    """How many sets a record stands for, if `spare` of its optional items may be added."""
    return 1 << optional if optional <= spare else int(subsets_within(optional, spare))


@helper
def sort_range(values: Int64s, start: int, end: int) -> None:
    """Shell sort. The ranges are short, and NumPy's sort takes seconds to compile."""
    gap = 1
    while gap * 9 < end - start:
        gap = gap * 3 + 1
    while gap > 0:
        for position in range(start + gap, end):
            value, hole = values[index(position)], position
            while hole - gap >= start and values[index(hole - gap)] > value:
                values[index(hole)] = values[index(hole - gap)]
                hole -= gap
            values[index(hole)] = value
        gap //= 3


@helper
def _update_required(required: Int64s, fixed: int, path: Int32s, shared: int, length: int, labels: Int32s) -> int:
    """Keep the entries from path[:shared], and add the required items after it. Returns their number."""
    kept = 0
    for position in range(fixed):
        required[index(kept)] = entry = required[index(position)]
        kept += entry & 0xFFFFFFFF < shared
    few = length - shared <= _MERGED_ONE_BY_ONE
    for place in range(shared, length):
        if path[index(place)] >= 0:
            carried = wide(labels[index(path[index(place)])]) << 32 | place
            for position in range(kept if few else 0):
                entry = required[index(position)]
                required[index(position)], carried = min(entry, carried), max(entry, carried)
            required[index(kept)] = carried
            kept += 1
    if not few:
        sort_range(required, 0, kept)
    return kept


@operation
def _merge_lanes(_typing: Any, items: Any, source: Any, left: Any, carried: Any, target: Any) -> Any:
    """Merge `carried` into the next SPARE_ITEMS of a sorted list that has `left` more. Returns the item pushed out.

    Lists are short and of any length, so a loop over their items would mostly be mispredicted.
    """

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        word = ir.IntType(32)
        vector, lanes = ir.VectorType(word, SPARE_ITEMS), list(range(SPARE_ITEMS))
        read, written = (
            builder.bitcast(address(context, builder, items, values[0], values[at]), vector.as_pointer())
            for at in (1, 4)
        )
        count, item = (
            builder.shuffle_vector(builder.insert_element(vector(None), low, word(0)), vector(None), vector(None))
            for low in (builder.trunc(value, word) for value in values[2:4])
        )

        def if_less(a: Any, b: Any, then: Any, otherwise: Any) -> Any:
            return builder.select(builder.icmp_signed("<", a, b), then, otherwise)

        own = if_less(vector(lanes), count, builder.load(read, align=4), vector([2**31 - 1] * SPARE_ITEMS))
        before = builder.shuffle_vector(own, vector(None), vector([SPARE_ITEMS, *lanes[:-1]]))
        lesser = if_less(own, item, own, item)
        builder.store(if_less(before, lesser, lesser, before), written, align=4)
        last = builder.extract_element(if_less(own, item, item, own), word(lanes[-1]))
        return builder.sext(last, ir.IntType(64))

    return types.int64(items, types.int64, types.int64, types.int64, types.int64), generate


@kernel
def measure(
    records: Int32s, at: int, path: Int32s, max_size: int, most_sets: int, most_items: int
) -> tuple[int, int, int]:
    """Read records from `at` until they make enough sets or items for a page. `path` carries over between calls.

    Returns the record reached, the number of sets, and a bound on their items.
    """
    optional_within = np.zeros(len(path) + 1, np.int64)
    sets = items = 0
    while at < len(records) and sets < most_sets and items < most_items:
        length = read_record(records, at, path)
        for place in range(records[index(at)] if sets else 0, length):
            optional_within[index(place + 1)] = optional_within[index(place)] + (path[index(place)] < 0)
        optional = optional_within[index(length)]
        count = sets_in_record(optional, max_size - (length - optional))
        sets += count
        items += count * min(length, max_size)
        at += HEADER + records[index(at + 1)]
    return at, sets, items


@kernel
def expand(
    records: Int32s, path: Int32s, labels: Int32s, max_size: int, offsets: Int64s, items: Int32s, counts: Int32s
) -> None:
    """Spell out measured records as sorted lists of labels. `path` is that of the record before them."""
    # The record's required items, sorted, each as its label and then its place in `path`.
    required = np.empty(len(path) + 1, np.int64)
    offsets[0] = rows = size = fixed = at = 0
    while at < len(records):
        length = read_record(records, at, path)
        fixed = _update_required(required, fixed, path, records[index(at)] if rows else 0, length, labels)
        for position in range(fixed):
            items[index(size + position)] = required[index(position)] >> 32
        first = rows
        size += fixed
        rows += 1
        offsets[index(rows)] = size
        # Each optional item doubles the sets so far: every one is copied with the item merged into place.
        for position in range(length if length > fixed else 0):
            if path[index(position)] >= 0:
                continue
            label = labels[index(~path[index(position)])]
            for row in range(first, rows):
                start, end = offsets[index(row)], offsets[index(row + 1)]
                if end - start < max_size:
                    carried, done = _merge_lanes(items, start, end - start, label, size), SPARE_ITEMS
                    while done <= end - start:
                        carried = _merge_lanes(items, start + done, end - start - done, carried, size + done)
                        done += SPARE_ITEMS
                    size += end - start + 1
                    rows += 1
                    offsets[index(rows)] = size
        for row in range(first, rows):
            counts[index(row)] = records[index(at + 2)]
        at += HEADER + records[index(at + 1)]

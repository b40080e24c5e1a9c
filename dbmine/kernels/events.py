"""Rows as events, sorted by sequence, time and item, with links that say what may follow each.

Without a limit on gaps, the earliest place at which a pattern can end in a sequence reaches all that later ones do,
except within their own steps. So an event is stored as 2 * item, plus 1 if it matters even when it is not the earliest.
If none does, the events are plain.
"""

import numpy as np

from dbmine.kernels.jit import Int32s, Int64s, helper, index, kernel, wide
from dbmine.kernels.records import sort_range

MAX_EVENTS = 1_000_000_000
LINKS = 3
SEQUENCE, STEP_END, REACH = range(LINKS)
"""For each event: its sequence plus one, where its step ends, and where the steps that may follow it end."""
LASTS = STEP_END
"""In its place, for plain events: where the distinct items after the event begin in `lasts`. They end at REACH."""


@kernel
def lay_out(
    starts: Int64s,
    first: int,
    last: int,
    codes: Int32s,
    numbers: Int32s,
    times: Int64s,
    deadlines: Int64s,
    links: Int32s,
    firsts: Int32s,
    positions: Int32s,
) -> tuple[int, int, int, bool]:
    """Turn the rows of some sequences into events, in place in `codes`, from the first of those rows on.

    `numbers` has each code's item, or -1 to drop it, and then -1 for NULL. `deadlines` is empty if any gap will do.
    Lists each event that a first item's node needs, in `firsts` and `positions`. Returns how many, where the events
    end, the most in a sequence, and whether they are plain.
    """
    most_rows = 0
    for sequence in range(first, last):
        most_rows = max(most_rows, starts[sequence + 1] - starts[sequence])
    rows, seen_in = np.empty(most_rows, np.int64), np.zeros(len(numbers), np.int32)
    size, listed, longest, flags = starts[first], 0, 0, 0
    for sequence in range(first, last):
        length = _sort_rows(starts[sequence], starts[sequence + 1], codes, numbers, times, rows)
        _link(rows, length, times, deadlines, sequence, size, codes, links)
        for event in range(size, size + length):
            item = codes[index(event)] >> 1
            firsts[index(listed)], positions[index(listed)] = item, event
            listed += (codes[index(event)] & 1) | (seen_in[index(item)] != sequence + 1)
            seen_in[index(item)] = sequence + 1
            flags |= codes[index(event)]
        size, longest = size + length, max(longest, length)
    return listed, size, longest, flags & 1 == 0


@helper
def _sort_rows(start: int, end: int, codes: Int32s, numbers: Int32s, times: Int64s, rows: Int64s) -> int:
    """Fill `rows` with item << 32 | row, by time and item, without repeats. Returns their number."""
    length, is_sorted, has_ties = 0, True, False
    for row in range(start, end):
        item = wide(numbers[codes[index(row)]])
        rows[index(length)] = item << 32 | row
        length += item >= 0
        before = times[index(max(row - 1, start))]
        is_sorted &= before <= times[index(row)]
        has_ties |= (before == times[index(row)]) & (row > start)
    if is_sorted and not has_ties:
        return length
    # A Shell sort, as in sort_range, but by another array.
    gap = 0 if is_sorted else 1
    while 0 < gap * 9 < length:
        gap = gap * 3 + 1
    while gap > 0:
        for position in range(gap, length):
            moved, hole = rows[index(position)], position
            while hole >= gap and _time(times, rows[index(hole - gap)]) > _time(times, moved):
                rows[index(hole)] = rows[index(hole - gap)]
                hole -= gap
            rows[index(hole)] = moved
        gap //= 3
    kept = step = 0
    while step < length:
        step_end, last = _end_of_step(rows, step, length, times), -1
        sort_range(rows, step, step_end)
        for position in range(step, step_end):
            rows[index(kept)] = entry = rows[index(position)]
            kept += entry >> 32 != last
            last = entry >> 32
        step = step_end
    return kept


@helper
def _time(times: Int64s, entry: int) -> int:
    return times[index(entry & 0xFFFFFFFF)]  # type: ignore[no-any-return]


@helper
def _end_of_step(rows: Int64s, step: int, length: int, times: Int64s) -> int:
    end = step + 1
    while end < length and _time(times, rows[index(end)]) == _time(times, rows[index(step)]):
        end += 1
    return end


@helper
def _link(
    rows: Int64s, length: int, times: Int64s, deadlines: Int64s, sequence: int, base: int, events: Int32s, links: Int32s
) -> None:
    step, has_gaps = 0, len(deadlines) > 0
    reach = 0 if has_gaps else length
    while step < length:
        step_end = _end_of_step(rows, step, length, times)
        if has_gaps:
            deadline, reach = _time(deadlines, rows[index(step)]), max(reach, step_end)
            # A later time can have an earlier deadline: a month after the 30th and the 31st may be the same day.
            while reach > step_end and _time(times, rows[index(reach - 1)]) > deadline:
                reach -= 1
            while reach < length and _time(times, rows[index(reach)]) <= deadline:
                reach += 1
        for position in range(step, step_end):
            event = index(base + position)
            events[event] = 2 * (rows[index(position)] >> 32) + (has_gaps or position + 1 < step_end)
            links[event, SEQUENCE], links[event, STEP_END] = sequence + 1, base + step_end
            links[event, REACH] = base + reach
        step = step_end


@kernel
def list_lasts(events: Int32s, links: Int32s, start: int, end: int, item_count: int, lasts: Int32s) -> None:
    """For some plain events, write each sequence's distinct ones in the order of their last places, up to its end."""
    seen_in, first = np.zeros(2 * item_count, np.int32), end
    for event in range(end - 1, start - 1, -1):
        first = event + 1 if links[index(event), REACH] == event + 1 else first
        stored, sequence = index(events[index(event)]), links[index(event), SEQUENCE]
        links[index(event), LASTS], lasts[index(first - 1)] = first, stored
        first -= seen_in[stored] != sequence
        seen_in[stored] = sequence

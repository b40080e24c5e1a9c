"""Sequential patterns by prefix growth: Pei and others' PrefixSpan (2001), with positions in place of projections.

Events are sorted by sequence, time and item. A pattern grows by a move: 2 * item to begin a new step with the item,
or 2 * item + 1 to add it to the last step. A node lists the events at which its pattern can end, in order. Without a
limit on gaps the earliest in each sequence reaches all that later ones do, except within their own steps; so an event
is stored as 2 * item, plus 1 if it must be listed even when it is not the earliest.
"""

import numpy as np

from dbmine.kernels.jit import Int32s, Int64s, helper, index, kernel, prefetch, wide
from dbmine.kernels.records import HEADER, read_record, sort_range
from dbmine.kernels.stacks import TOP, TRAILER, Search, Trail, give_up, next_node, push, report

MAX_EVENTS = 1_000_000_000
LINKS = 3
_SEQUENCE, _STEP_END, _REACH = range(LINKS)
"""For each event: its sequence plus one, where its step ends, and where the steps that may follow it end."""
TALLIES = 4
_SEEN_IN, _COUNT, _CURSOR, _STRIDE = range(TALLIES)
_AHEAD = 8
# A scanned event takes two numbers, and up to one in a child's list, for each of its two moves.
_ROOM_PER_EVENT = 2 * (2 + 1)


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
) -> tuple[int, int]:
    """Turn the rows of some sequences into events, in place in `codes`, from the first of those rows on.

    `numbers` has each code's item, or -1 to drop it, and then -1 for NULL. `deadlines` is empty if any gap will do.
    Lists each event that a first item's node needs, in `firsts` and `positions`. Returns how many, and the most events
    in a sequence.
    """
    most_rows = 0
    for sequence in range(first, last):
        most_rows = max(most_rows, starts[sequence + 1] - starts[sequence])
    rows, seen_in = np.empty(most_rows, np.int64), np.zeros(len(numbers), np.int32)
    size, listed, longest = starts[first], 0, 0
    for sequence in range(first, last):
        length = _sort_rows(starts[sequence], starts[sequence + 1], codes, numbers, times, rows)
        _link(rows, length, times, deadlines, sequence, size, codes, links)
        for event in range(size, size + length):
            item = codes[index(event)] >> 1
            firsts[index(listed)], positions[index(listed)] = item, event
            listed += (codes[index(event)] & 1) | (seen_in[index(item)] != sequence + 1)
            seen_in[index(item)] = sequence + 1
        size, longest = size + length, max(longest, length)
    return listed, longest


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
            links[event, _SEQUENCE], links[event, _STEP_END] = sequence + 1, base + step_end
            links[event, _REACH] = base + reach
        step = step_end


@kernel
def grow(
    events: Int32s,
    links: Int32s,
    supports: Int32s,
    min_counts: Int32s,
    longest: int,
    has_gaps: bool,
    tallies: Int32s,
    met: Int32s,
    search: Search,
    trail: Trail,
) -> None:
    """Search until the next pause. `tallies` has a row of zeros for each move, and `met` room for them and one more."""
    _grow(events, links, supports, min_counts, longest, has_gaps, tallies, met, search, trail)


@helper
def _grow(
    events: Int32s,
    links: Int32s,
    supports: Int32s,
    min_counts: Int32s,
    longest: int,
    has_gaps: bool,
    tallies: Int32s,
    met: Int32s,
    search: Search,
    trail: Trail,
) -> None:
    stack, deepest = trail.stack, 0
    room_each = (_ROOM_PER_EVENT + 2 * TRAILER) * longest
    most_room = _ROOM_PER_EVENT * len(events) + TRAILER * len(tallies)
    while True:
        start, end, move, depth = next_node(search, trail, room_each, most_room)
        if depth == 0:
            return
        if depth == 1:
            report(trail, depth, 2 * move, wide(supports[move]))
        else:
            trail.path[index(depth - 1)] = move
        trail.state[TOP] = top = start
        if depth == search.max_size:
            continue
        if depth > deepest and not has_gaps:
            deepest = depth
            if _subsequences(trail.path, depth, search.limit, stack[end:]) > search.limit:
                give_up(search, trail)
                return

        moves, noted = _scan(events, links, stack, start, end, tallies, met)
        min_count = min_counts[trail.path[0] >> 1]
        # The first move met is searched first. It has the most after it, so an explosion shows soon.
        for position in range(moves - 1, -1, -1):
            move = wide(met[index(position)])
            count, length = wide(tallies[index(move), _COUNT]), wide(tallies[index(move), _CURSOR])
            tallies[index(move), _CURSOR] = 0
            if count >= min_count:
                report(trail, depth + 1, move, count)
                if depth + 1 < search.max_size:
                    tallies[index(move), _CURSOR], tallies[index(move), _STRIDE] = top - start + 1, 1
                    top = push(stack, top + length, length, move, depth + 1)
        if top > start:
            # Unwanted events overwrite the number before the lists, which is then put back.
            lists, saved = stack[start - 1 :], stack[start - 1]
            for at in range(len(stack) - 2, noted, -2):
                row = index(stack[index(at)])
                lists[index(tallies[row, _CURSOR])] = stack[index(at + 1)]
                tallies[row, _CURSOR] += tallies[row, _STRIDE]
            stack[start - 1] = saved
        for position in range(moves):
            for field in range(TALLIES):
                tallies[index(met[index(position)]), field] = 0
        trail.state[TOP] = top


@helper
def _scan(
    events: Int32s, links: Int32s, stack: Int32s, start: int, end: int, tallies: Int32s, met: Int32s
) -> tuple[int, int]:
    """Count each move's sequences and events, and note both from the stack's far end down.

    Returns the number of moves met, and where the next note would go.
    """
    moves, noted, covered = 0, len(stack) - 2, 0
    for at in range(start, end):
        if at + _AHEAD < end:
            prefetch(links, LINKS * wide(stack[index(at + _AHEAD)]))
            prefetch(events, stack[index(at + _AHEAD)])
        own = index(stack[index(at)])
        sequence, step_end, reach = links[own, _SEQUENCE], wide(links[own, _STEP_END]), wide(links[own, _REACH])
        for event in range(stack[index(at)] + 1, step_end):
            moves, noted = _note(event, events[index(event)], 1, sequence, stack, tallies, met, moves, noted)
        for event in range(max(step_end, covered), reach):
            moves, noted = _note(event, events[index(event)], 0, sequence, stack, tallies, met, moves, noted)
        covered = max(covered, reach)
    return moves, noted


@helper
def _note(
    event: int,
    stored: int,
    joins: int,
    sequence: int,
    stack: Int32s,
    tallies: Int32s,
    met: Int32s,
    moves: int,
    noted: int,
) -> tuple[int, int]:
    move = stored & ~1 | joins
    seen_in = tallies[index(move), _SEEN_IN]
    is_listed = (seen_in != sequence) | (stored & 1)
    tallies[index(move), _SEEN_IN] = sequence
    tallies[index(move), _COUNT] += seen_in != sequence
    tallies[index(move), _CURSOR] += is_listed
    met[index(moves)] = stack[index(noted)] = move
    stack[index(noted + 1)] = event
    return moves + (seen_in == 0), noted - 2 * is_listed


@helper
def _subsequences(path: Int32s, length: int, limit: int, totals: Int32s) -> int:
    """How many distinct subsequences a pattern's items have, up to just past `limit`. Each is a frequent pattern."""
    total = 1
    for position in range(length):
        earlier = position - 1
        while earlier >= 0 and path[earlier] >> 1 != path[position] >> 1:
            earlier -= 1
        totals[position] = total
        total = 2 * total - (totals[earlier] if earlier >= 0 else 0)
        if total - 1 > limit:
            break
    return total - 1


@kernel
def spell(
    records: Int32s, path: Int32s, labels: Int32s, patterns: Int64s, steps: Int64s, items: Int32s, counts: Int64s
) -> None:
    """Spell out records: each pattern's first step, each step's first item, and the items' labels."""
    at = step = size = 0
    for row in range(len(counts)):
        patterns[row], counts[row] = step, records[index(at + 2)]
        for position in range(read_record(records, at, path)):
            move = path[index(position)]
            steps[index(step)], items[index(size)] = size, labels[index(move >> 1)]
            step += 1 - (move & 1)
            size += 1
        at += HEADER + records[index(at + 1)]
    patterns[len(counts)], steps[step] = step, size

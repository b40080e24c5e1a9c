"""Sequential patterns by prefix growth: Pei and others' PrefixSpan (2001), with positions in place of projections.

A pattern grows by a move: 2 * item to begin a new step with the item, or 2 * item + 1 to add it to the last step.
A node lists, in order, the events at which its pattern can end and that matter. Plain events are counted in lists of
distinct items, which are shorter, and are read only if the node has children.
"""

from typing import NamedTuple

from dbmine.kernels.events import LASTS, LINKS, REACH, SEQUENCE, STEP_END
from dbmine.kernels.jit import Int32s, Int64s, helper, index, kernel, prefetch, wide
from dbmine.kernels.records import HEADER, read_record
from dbmine.kernels.stacks import TOP, TRAILER, Search, Trail, give_up, next_node, push, report

TALLIES = 4
_SEEN_IN, _COUNT, _CURSOR, _STRIDE = range(TALLIES)
"""For each move. CURSOR is first the length of its list, and then where that is written if STRIDE is 1."""
_AHEAD = 8
# A scanned event takes two numbers, and up to one in a child's list, for each of its two moves.
_ROOM_PER_EVENT = 2 * (2 + 1)


class Sequences(NamedTuple):
    events: Int32s
    links: Int32s
    lasts: Int32s
    """Empty unless the events are plain."""
    supports: Int32s
    min_counts: Int32s
    longest: int
    has_gaps: bool


@kernel
def grow(sequences: Sequences, tallies: Int32s, met: Int32s, search: Search, trail: Trail) -> None:
    """Search until the next pause. `tallies` has a row of zeros for each move, and `met` room for them and one more."""
    _grow(sequences, tallies, met, search, trail)


@helper
def _grow(sequences: Sequences, tallies: Int32s, met: Int32s, search: Search, trail: Trail) -> None:
    events, links, lasts, supports, min_counts, longest, has_gaps = sequences
    stack, deepest, is_plain = trail.stack, 0, len(lasts) > 0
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

        # The children's lists take this one's place, so what they are made from is noted at the stack's far end.
        if is_plain:
            moves, noted = _count_plain(lasts, links, stack, start, end, tallies, met)
        else:
            moves, noted = _scan(events, links, stack, start, end, tallies, met)
        min_count, children = min_counts[trail.path[0] >> 1], 0
        # The first move met is searched first. It has the most after it, so an explosion shows soon.
        for position in range(moves - 1, -1, -1):
            move = wide(met[index(position)])
            count = wide(tallies[index(move), _COUNT])
            length, tallies[index(move), _CURSOR] = count if is_plain else wide(tallies[index(move), _CURSOR]), 0
            if count >= min_count:
                report(trail, depth + 1, move, count)
                if depth + 1 < search.max_size:
                    tallies[index(move), _CURSOR], tallies[index(move), _STRIDE] = top - start + 1, 1
                    top = push(stack, top + length, length, move, depth + 1)
                    children += 1
        if children:
            # Unwanted events overwrite the number before the lists, which is then put back.
            lists, saved = stack[start - 1 :], stack[start - 1]
            if is_plain:
                _deliver_plain(events, links, stack[noted:], children, tallies, lists)
            else:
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
def _count_plain(
    lasts: Int32s, links: Int32s, stack: Int32s, start: int, end: int, tallies: Int32s, met: Int32s
) -> tuple[int, int]:
    """Count each move's sequences, and note the node's list. Returns the number of moves met, and where that starts."""
    moves, noted = 0, len(stack) - (end - start)
    for at in range(start, end):
        if at + 2 * _AHEAD < end:
            prefetch(links, LINKS * wide(stack[index(at + 2 * _AHEAD)]))
            prefetch(lasts, links[index(stack[index(at + _AHEAD)]), LASTS])
        stack[index(noted + at - start)] = own = stack[index(at)]
        for position in range(links[index(own), LASTS], links[index(own), REACH]):
            met[index(moves)] = move = lasts[index(position)]
            count = tallies[index(move), _COUNT]
            tallies[index(move), _COUNT] = count + 1
            moves += count == 0
    return moves, noted


@helper
def _deliver_plain(events: Int32s, links: Int32s, ends: Int32s, children: int, tallies: Int32s, lists: Int32s) -> None:
    for at in range(len(ends)):
        if at + _AHEAD < len(ends):
            prefetch(links, LINKS * wide(ends[index(at + _AHEAD)]))
            prefetch(events, ends[index(at + _AHEAD)])
        own, missing = ends[index(at)], children
        for event in range(own + 1, links[index(own), REACH]):
            row = index(events[index(event)])
            is_wanted, cursor = tallies[row, _STRIDE] & (tallies[row, _SEEN_IN] <= at), tallies[row, _CURSOR]
            lists[index(cursor * is_wanted)] = event
            tallies[row, _SEEN_IN], tallies[row, _CURSOR] = at + 1, cursor + is_wanted
            missing -= is_wanted
            if not missing:
                break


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
        sequence, step_end, reach = links[own, SEQUENCE], wide(links[own, STEP_END]), wide(links[own, REACH])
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

"""Rules against baskets, through an inverted index of one block of baskets at a time.

Each item has a row with a bit for each basket, so a rule's baskets are the AND of its items' rows. Each row also has a
summary, with a bit for each word that is not 0: for most rules of rare items, the AND of those is already nothing.
"""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import Int32s, Int64s, atomic_add, helper, index, intersect, kernel, lowest_bit, wide

WORDS = 64
BLOCK = 64 * WORDS
FIRST_BASKET, LAST_BASKET, FIRST_RULE, LAST_RULE, FIRST_ROW = range(5)
"""A block is some baskets, the rules that apply to them, and where its counts go."""
BODY, BOTH, HEAD = range(3)
"""What is counted for a rule: the baskets with its antecedent, with both sides, and with its consequent."""
# The rows before the items': the baskets still of interest, and two for results.
_OPEN, _MET, _SPARE, _FIRST_ITEM = range(4)

Sets = tuple[Int64s, Int32s]
"""Offsets and items."""


class Index(NamedTuple):
    """Between blocks, the items' rows are all zeros."""

    bits: Int64s
    summaries: Int64s
    powers: Int64s
    taken: Int64s
    """Like `bits`, for the baskets that have been offered an item."""
    places: Int32s
    """For each basket, the number of its recommendations."""


def new_index(item_count: int) -> Index:
    rows = _FIRST_ITEM + item_count
    bits, taken = np.zeros((2, rows * WORDS), np.int64)
    return Index(bits, np.zeros(rows, np.int64), np.zeros(WORDS, np.int64), taken, np.zeros(BLOCK, np.int32))


@helper
def _mark(baskets: Sets, first: int, last: int, bits: Int64s, summaries: Int64s, present: bool) -> None:
    """Set the bits of a block's baskets, or clear them again. An item of -1 is in no rule."""
    starts, items = baskets
    for word in range(WORDS):
        bits[_OPEN * WORDS + word] = 0
    summaries[_OPEN] = 0
    for basket in range(last - first):
        word, bit = basket >> 6, 1 << (basket & 63)
        bits[index(_OPEN * WORDS + word)] |= bit
        summaries[_OPEN] |= 1 << word
        # -1 falls on the spare row.
        for position in range(starts[first + basket], starts[first + basket + 1]):
            row = _FIRST_ITEM + wide(items[index(position)])
            bits[index(row * WORDS + word)] = (bits[index(row * WORDS + word)] | bit) * present
            summaries[index(row)] = (summaries[index(row)] | 1 << word) * present


@helper
def _meet(found: Index, sets: Sets, number: int, row: int) -> int:
    """Count the baskets of a row that hold a set. Unless that is none, they are then the row _MET."""
    offsets, items = sets
    start, end, summary = offsets[index(number)], offsets[index(number + 1)], found.summaries[index(row)]
    for position in range(start, end):
        summary &= found.summaries[index(_FIRST_ITEM + items[index(position)])]
    if summary == 0:
        return 0
    found.summaries[_MET] = summary
    count = intersect(found.bits, found.powers, row, _FIRST_ITEM + items[index(start)] if start < end else row, _MET)
    for position in range(start + 1, end):
        if count:
            count = intersect(found.bits, found.powers, _MET, _FIRST_ITEM + items[index(position)], _MET)
    return count  # type: ignore[no-any-return]


@kernel
def count_rules(
    baskets: Sets, blocks: Int64s, antecedents: Sets, consequents: Sets, found: Index, stop: Int64s, counts: Int64s
) -> None:
    """Add to the three counts that each rule has in `counts`, which threads share."""
    for block in range(len(blocks)):
        if not stop[0]:
            _count_block(baskets, blocks[block], antecedents, consequents, found, counts)


@helper
def _count_block(
    baskets: Sets, block: Int64s, antecedents: Sets, consequents: Sets, found: Index, counts: Int64s
) -> None:
    _mark(baskets, block[FIRST_BASKET], block[LAST_BASKET], found.bits, found.summaries, True)
    for rule in range(block[FIRST_RULE], block[LAST_RULE]):
        head, body = _meet(found, consequents, rule, _OPEN), _meet(found, antecedents, rule, _OPEN)
        both = _meet(found, consequents, rule, _MET) if head and body else 0
        for field, count in ((BODY, body), (BOTH, both), (HEAD, head)):
            if count:
                atomic_add(counts, 3 * (block[FIRST_ROW] + rule - block[FIRST_RULE]) + field, count)
    _mark(baskets, block[FIRST_BASKET], block[LAST_BASKET], found.bits, found.summaries, False)


@kernel
def make_offers(
    baskets: Sets,
    blocks: Int64s,
    antecedents: Sets,
    offered: Int32s,
    top: int,
    found: Index,
    stop: Int64s,
    made: Int32s,
) -> int:
    """Give each basket its first `top` offers of items that it lacks. An offer is an antecedent and one item.

    Writes rows of basket, offer and place to `made`, and returns how many. It stops at once when `made` is full.
    """
    size = 0
    for block in range(len(blocks)):
        if not stop[0]:
            size = _offer_block(baskets, blocks[block], antecedents, offered, top, found, made, size)
    return size


@helper
def _offer_block(
    baskets: Sets, block: Int64s, antecedents: Sets, offered: Int32s, top: int, found: Index, made: Int32s, size: int
) -> int:
    bits, summaries, _, taken, places = found
    first, last, first_made = block[FIRST_BASKET], block[LAST_BASKET], size
    _mark(baskets, first, last, bits, summaries, True)
    for offer in range(block[FIRST_RULE], block[LAST_RULE]):
        if summaries[_OPEN] == 0 or size == len(made):
            break
        if not _meet(found, antecedents, offer, _OPEN):
            continue
        row, words = (_FIRST_ITEM + offered[index(offer)]) * WORDS, 0
        for word in range(WORDS):
            fresh = bits[index(_MET * WORDS + word)] & ~(bits[index(row + word)] | taken[index(row + word)])
            words |= wide(fresh != 0) << word
        while words:
            word = lowest_bit(words)
            words &= words - 1
            fresh = bits[index(_MET * WORDS + word)] & ~(bits[index(row + word)] | taken[index(row + word)])
            taken[index(row + word)] |= fresh * (size < len(made))
            while fresh and size < len(made):
                basket = 64 * word + lowest_bit(fresh)
                made[size, 0], made[size, 1], made[size, 2] = first + basket, offer, places[index(basket)]
                size += 1
                places[index(basket)] += 1
                bits[index(_OPEN * WORDS + word)] ^= (fresh & -fresh) * (places[index(basket)] == top)
                fresh &= fresh - 1
            summaries[_OPEN] &= ~(wide(bits[index(_OPEN * WORDS + word)] == 0) << word)
    for at in range(first_made, size):
        basket = made[at, 0] - first
        places[index(basket)] = taken[index((_FIRST_ITEM + offered[made[at, 1]]) * WORDS + (basket >> 6))] = 0
    _mark(baskets, first, last, bits, summaries, False)
    return size

"""Association rules from frequent itemsets. A rule is its set's row, a bit mask of the consequent, and two counts."""

import numpy as np

from dbmine.kernels.jit import Bools, Int32s, Int64s, helper, index, kernel, wide
from dbmine.kernels.keytable import expect, number_of
from dbmine.kernels.subsets import SetTable

SET, CONSEQUENT, ANTECEDENT_COUNT, CONSEQUENT_COUNT = range(4)
FIELDS = 4
# A set of n items has 2 ** n - 1 frequent subsets, so the limit on itemsets keeps n below this.
_MOST_ITEMS = 32


@helper
def _is_redundant(
    antecedent_keys: Int64s, size: int, antecedent: int, consequent: int, count: int, body: int, table: SetTable
) -> bool:
    """Whether a smaller antecedent, not empty, gives the consequent with at least the confidence count / body."""
    _, buckets, counts = table
    # Dropping one item settles most rules. Then every subset is tried, in Gray-code order, one item at a time.
    singles = size if size > 1 else 0
    key = 0
    for step in range(singles + (1 << size) - 1):
        if step < singles:
            subset = antecedent ^ antecedent_keys[step]
        else:
            flipped = 0
            while not (step - singles + 1) >> flipped & 1:
                flipped += 1
            subset = key = key ^ antecedent_keys[flipped]
        if subset != antecedent:
            both = counts[number_of(subset ^ consequent, buckets)]
            if wide(both) * body >= wide(count) * counts[number_of(subset, buckets)]:
                return True
    return False


@kernel
def find_rules(
    offsets: Int64s,
    items: Int32s,
    counts: Int32s,
    totals: Int64s,
    table: SetTable,
    required: Bools,
    required_count: int,
    allowed: Bools,
    min_confidence: float,
    min_lift: float,
    max_consequent: int,
    non_redundant: bool,
    limit: int,
    stop: Int64s,
    rules: Int32s,
) -> int:
    """Count the rules of these sets, up to just past `limit`, and write those that fit, FIELDS numbers each.

    `totals` has the number of baskets behind each set. Consequents grow an item at a time, and stop once
    confidence, or the highest lift within reach, is too low, for both can only fall further.
    """
    item_keys, buckets, set_counts = table
    member_keys, antecedent_keys = np.empty(_MOST_ITEMS, np.int64), np.empty(_MOST_ITEMS, np.int64)
    chosen = np.empty(_MOST_ITEMS, np.int64)
    size = 0
    for row in range(len(counts)):
        start, length, count = offsets[row], offsets[row + 1] - offsets[row], wide(counts[row])
        whole = held = 0
        for member in range(length):
            member_keys[member] = item_keys[index(items[index(start + member)])]
            whole ^= member_keys[member]
            held += required[index(items[index(start + member)])]
        if held != required_count or length == 1:
            continue
        for member in range(length):
            expect(whole ^ member_keys[member], buckets)
        depth = member = mask = consequent = 0
        while member < length or depth > 0:
            if member == length:
                depth -= 1
                member = chosen[depth]
            elif allowed[index(items[index(start + member)])]:
                mask ^= 1 << member
                consequent ^= member_keys[member]
                body = wide(set_counts[number_of(whole ^ consequent, buckets)])
                if count / body >= min_confidence and totals[row] / body >= min_lift:
                    head = wide(set_counts[number_of(consequent, buckets)])
                    wanted = count * totals[row] / (body * head) >= min_lift
                    if wanted and non_redundant:
                        kept = 0
                        for position in range(length):
                            antecedent_keys[kept] = member_keys[position]
                            kept += not mask >> position & 1
                        wanted = not _is_redundant(
                            antecedent_keys, kept, whole ^ consequent, consequent, count, body, table
                        )
                    if wanted:
                        if size < len(rules):
                            rules[index(size + SET)], rules[index(size + CONSEQUENT)] = row, mask
                            rules[index(size + ANTECEDENT_COUNT)], rules[index(size + CONSEQUENT_COUNT)] = body, head
                        size += FIELDS
                    if depth + 1 < min(max_consequent, length - 1):
                        chosen[depth] = member
                        depth += 1
                        member += 1
                        continue
            else:
                member += 1
                continue
            mask ^= 1 << member
            consequent ^= member_keys[member]
            member += 1
        if size > limit * FIELDS or stop[0]:
            break
    return size // FIELDS


@kernel
def split_sets(
    offsets: Int64s,
    items: Int32s,
    rules: Int32s,
    antecedent_offsets: Int64s,
    antecedents: Int32s,
    consequent_offsets: Int64s,
    consequents: Int32s,
) -> None:
    """Spell out both sides of each rule. Each array of items needs room for all the sets' items."""
    antecedent_offsets[0] = consequent_offsets[0] = left = right = 0
    for rule in range(len(rules) // FIELDS):
        row, mask = rules[rule * FIELDS + SET], rules[rule * FIELDS + CONSEQUENT]
        for position in range(offsets[row], offsets[row + 1]):
            antecedents[index(left)] = consequents[index(right)] = items[index(position)]
            left += ~mask & 1
            right += mask & 1
            mask >>= 1
        antecedent_offsets[rule + 1], consequent_offsets[rule + 1] = left, right

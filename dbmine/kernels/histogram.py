"""A node's rows, summed by their codes in one slot, and put in order."""

from dbmine.kernels.bench import SPARE_CODES, Bench
from dbmine.kernels.bins import Codes
from dbmine.kernels.cuts import AMOUNT, CLASSES, EXTRA, WEIGHT
from dbmine.kernels.hints import keep_apart, pick
from dbmine.kernels.jit import Floats, Int32s, helper, index, lowest_bit, nonzero_bits, wide

KEY, POSITION, SORTED_KEY = range(3)
PICK, SORTED_PICK, _BUCKETS = range(3)
"""The rows of a bench's `keys` and `picks` in a sort."""
_SHORT = 12
_WORTH_TURNS = 48


@helper
def fill_cells(codes: Codes, spare: int, rows: Int32s, weights: Floats, task: int, width: int, bench: Bench) -> None:
    """Each sum in a cell waits for the one before, so a code that looks common takes turns among those from `spare`."""
    keep_apart()
    cells, seen, labels, amounts, common = bench.cells, bench.seen, bench.labels, bench.amounts, -1
    if len(rows) > _WORTH_TURNS * width:
        first, middle = codes[index(rows[0])], codes[index(rows[len(rows) >> 1])]
        common = wide(first if first == codes[index(rows[-1])] else middle)
    if task == CLASSES:
        for place in range(len(rows)):
            code = wide(codes[index(rows[place])])
            cell = pick(code == common, spare + (place & (SPARE_CODES - 1)), code) * width
            cells[index(cell + labels[place])] += weights[place]
            seen[index(code)] = 1
    else:
        for place in range(len(rows)):
            code = wide(codes[index(rows[place])])
            cell = pick(code == common, spare + (place & (SPARE_CODES - 1)), code) * width
            cells[index(cell + AMOUNT)] += amounts[0, place]
            cells[index(cell + WEIGHT)] += weights[place]
            if width > EXTRA:
                cells[index(cell + EXTRA)] += amounts[1, place]
            seen[index(code)] = 1
    for row in range(width * (common >= 0)):
        whole = 0.0
        for code in range(spare, spare + SPARE_CODES):
            whole, cells[index(code * width + row)] = whole + cells[index(code * width + row)], 0
        cells[index(common * width + row)] = whole


@helper
def list_seen(bench: Bench, codes: int) -> int:
    """Move the codes that were seen to `order`, ascending, and return their number."""
    order, seen, count = bench.order, bench.seen, 0
    for first in range(0, codes, 64):
        bits = nonzero_bits(seen, first)
        while bits:
            code = first + lowest_bit(bits)
            order[index(count)], seen[index(code)] = code, 0
            count, bits = count + 1, bits & (bits - 1)
    return count


@helper
def drain(cells: Floats, order: Int32s, width: int, sums: Floats) -> None:
    """Empty these codes' cells into running sums, which go on from column 0."""
    for row in range(width):
        running = sums[row, 0]
        for place in range(len(order)):
            cell = index(order[place] * width + row)
            running += cells[cell]
            sums[row, index(place + 1)], cells[cell] = running, 0


@helper
def sort_picks(keys: Floats, picks: Int32s, count: int) -> None:
    """Sort by KEY. POSITION must rise with it, and deals the picks into buckets first, so it should be spread well."""
    keep_apart()
    buckets, sorted_keys, sorted_picks = picks[_BUCKETS], keys[SORTED_KEY], picks[SORTED_PICK]
    if count <= _SHORT:
        for place in range(count):
            key, rank = keys[KEY, place], 0
            for other in range(count):
                rank += (keys[KEY, other] < key) | ((keys[KEY, other] == key) & (other < place))
            sorted_keys[index(rank)], sorted_picks[index(rank)] = key, picks[PICK, place]
        return
    low = high = keys[POSITION, 0]
    for place in range(count):
        low, high, buckets[place] = min(low, keys[POSITION, place]), max(high, keys[POSITION, place]), 0
    scale = (count - 1) / max(high - low, 1e-290)
    for place in range(count):
        buckets[index(int((keys[POSITION, place] - low) * scale))] += 1
    end = 0
    for bucket in range(count):
        end += buckets[bucket]
        buckets[bucket] = end
    for place in range(count - 1, -1, -1):
        bucket = index(int((keys[POSITION, index(place)] - low) * scale))
        buckets[bucket] -= 1
        target = index(buckets[bucket])
        sorted_keys[target], sorted_picks[target] = keys[KEY, index(place)], picks[PICK, index(place)]
    buckets[count] = count
    for bucket in range(count):
        gap = buckets[bucket + 1] - buckets[bucket]
        while gap > _SHORT or (gap > 4 and buckets[bucket + 1] - buckets[bucket] > _SHORT):
            gap = gap * 3 // 7 | 1
            _insert(sorted_keys, sorted_picks, wide(buckets[bucket]), wide(buckets[bucket + 1]), gap)
    _insert(sorted_keys, sorted_picks, 0, count, 1)


@helper
def _insert(keys: Floats, picks: Int32s, first: int, last: int, gap: int) -> None:
    for place in range(first + gap, last):
        key, own = keys[index(place)], picks[index(place)]
        while place >= first + gap and keys[index(place - gap)] > key:
            keys[index(place)], picks[index(place)] = keys[index(place - gap)], picks[index(place - gap)]
            place -= gap
        keys[index(place)], picks[index(place)] = key, own

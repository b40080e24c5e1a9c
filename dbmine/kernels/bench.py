"""What growing a tree reads, the rules that it follows, and the room that one thread does it in."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.bins import BINS, Codes
from dbmine.kernels.cuts import CLASSES, STRIDE
from dbmine.kernels.jit import Bools, Bytes, Floats, Int32s, Int64s
from dbmine.kernels.lanes import DOUBLES

FOUND = 8
GAIN, INFORMATION, CODE, NEXT_CODE, BELOW, ABOVE, LIFT, HAS_MISSING = range(FOUND)
"""What is found for a slot. A number is cut between two codes, or between two values of one. LIFT is 1 if missing
values go left, and INFORMATION is the entropy of the branches' sizes."""
BY_VALUE = -1
"""In place of both codes: the cut was found without them."""
TWIG = 64
TWIG_STRIDE = TWIG + DOUBLES
"""A node of up to TWIG rows is cut by twigs.py."""
SPARE_CODES = 8
"""The histogram has these after a slot's own."""
PENDING = 6
NODE, START, END, DEPTH, SHARED_START, SHARED_END = range(PENDING)
"""A node that waits: where its rows are, and those that it shares with its siblings."""


class Table(NamedTuple):
    values: Floats
    codes: Codes
    """Slots by rows."""
    bins: Floats
    levels: Int32s
    """By slot, or 0 for a number."""
    code_counts: Int32s
    """By slot, one more than its greatest code."""
    is_coarse: Bools
    """Whether cuts inside a slot's bins are to be tried."""
    targets: Int32s
    outcomes: Floats
    """The number to predict, or the time."""
    events: Floats


class Rules(NamedTuple):
    task: int
    classes: int
    is_entropy: bool = False
    is_multiway: bool = False
    """As in C4.5, a category has a branch for each level, and rows with a missing value are shared among branches."""
    is_c45: bool = False
    by_ratio: bool = False
    is_counted: bool = False
    """Whether weights are numbers of rows."""
    keeps_rows: bool = False
    """Whether a leaf lists its rows, and not its classes."""
    min_leaf: float = 0.0
    min_split: float = 0.0
    max_depth: int = 0
    tries: int = 0
    """How many slots to draw for each node, if not all."""
    least_risk: float = 0.0
    least_piece: float = 0.0
    """A row is not shared out in pieces lighter than this."""
    rate: float = 0.0
    """The event rate towards which those of nodes are shrunk."""


class Bench(NamedTuple):
    rows: Int32s
    weights: Floats
    """These two hold the rows of the waiting nodes, one node after another."""
    pending: Int64s
    shares: Floats
    """A waiting node's share of its shared rows."""
    labels: Int32s
    amounts: Floats
    """These two are for each row of the node at hand: its class among the node's own, or its AMOUNT and EXTRA."""
    classes: Int32s
    """The node's classes; and for each class, its place among those, or -1."""
    cells: Floats
    """The histogram: a row of sums for each code. It is left zeroed, as is `seen`."""
    seen: Bytes
    order: Int32s
    """The codes that occur."""
    places: Int32s
    sides: Bytes
    """By code, the branch in the best split of a category so far."""
    sums: Floats
    gates: Floats
    keys: Floats
    picks: Int32s
    """These two are scratch."""
    twig: Floats
    twig_places: Int64s
    """For a small node: where each row starts among the values, and where the rows of each pair of sums do."""
    found: Floats
    slots: Int32s
    stream: Int64s
    guesses: Floats
    """Unless it is empty, each row gets its leaf's prediction here."""


def new_bench(table: Table, rules: Rules, guesses: Floats) -> Bench:
    rows, slots = table.values.shape
    codes, width = max(int(table.levels.max()) + 2, BINS), rules.classes if rules.task == CLASSES else 3
    room = max(rows, codes, width) + 64
    return Bench(
        np.empty(rows + 1, np.int32),
        np.empty(rows + 1),
        np.empty((BINS, PENDING), np.int64),
        np.empty(BINS),
        np.empty(rows, np.int32),
        np.empty((2, 0 if rules.task == CLASSES else rows)),
        np.full((2, width), -1, np.int32),
        np.zeros((codes + SPARE_CODES) * max(width, 2)),
        np.zeros(codes + 64, np.uint8),
        np.empty(codes, np.int32),
        np.empty(codes, np.int32),
        np.empty(codes, np.uint8),
        np.zeros((max(width + 1, 3), STRIDE)),
        np.arange(STRIDE, dtype=np.float64),
        np.empty((3, room + STRIDE)),
        np.empty((3, room), np.int32),
        np.zeros(8 * TWIG_STRIDE),
        np.empty((2, TWIG), np.int64),
        np.zeros((slots, FOUND)),
        np.arange(slots, dtype=np.int32),
        np.zeros(1, np.int64),
        guesses,
    )

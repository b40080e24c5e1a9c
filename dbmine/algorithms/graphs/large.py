"""Ranks one graph that does not fit in memory. Only what its nodes send stays there, as it is read at random."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from dbmine.algorithms.graphs import faults, sweeps
from dbmine.algorithms.graphs.pieces import Pieces
from dbmine.algorithms.graphs.resident import Ranks
from dbmine.algorithms.graphs.scope import Scope
from dbmine.engine.encoder import present, recode
from dbmine.engine.parts import Block, Parts
from dbmine.engine.spool import load
from dbmine.engine.threads import Threads
from dbmine.kernels.jit import Bools, Bytes, Int32s

# Half is what it sends, and half is for the blocks that are being worked on.
_BYTES_PER_NODE = 16
# What is stowed takes a quarter of the limit.
_WITH_STOWED = 4 / 3


def rank(rows: Parts, scope: Scope, group: int, threads: Threads, fail: faults.Fail) -> Iterator[Ranks]:
    if scope.failed[0]:
        return
    options, memory = scope.options, threads.memory
    has_gaps = scope.is_grouped or len(scope.wanted)
    occurs = _occurring(rows, scope) if has_gaps else np.ones(scope.code_count, np.bool_)
    size = int(np.count_nonzero(occurs))
    need = _WITH_STOWED * (scope.id_bytes + _BYTES_PER_NODE * size)
    memory.require(need, f"the graph's {size:,} nodes", "use fewer nodes")
    codes = np.arange(len(occurs), dtype=np.int32)[occurs]
    if not np.append(occurs, False)[scope.wanted].all():
        fail(group, faults.absent_target(scope, codes))
        return
    codes = memory.stow(codes)
    if size < len(occurs):
        rows.map(functools.partial(_renumber, np.cumsum(occurs, dtype=np.int32) - np.int32(1)), writes=["src", "dst"])
    del occurs

    pieces = Pieces(rows, size, scope)
    spans = [slice(start, start + pieces.block_size) for start in range(0, size, pieces.block_size)]
    totals, balance = np.empty(size), 0
    blocks: list[sweeps.Nodes] = []
    for band, loops, own_balance in pieces.weigh(totals):
        balance += own_balance
        for span in spans[band.start // pieces.block_size : -(-band.stop // pieces.block_size)]:
            own, own_loops = load(codes[span]), loops[span.start - band.start : span.stop - band.start].copy()
            is_target = np.isin(own, scope.wanted) if len(scope.wanted) else np.ones(len(own), np.bool_)
            nodes = sweeps.start_walk(options, totals[span].copy(), own_loops, is_target)
            blocks.append(sweeps.Nodes(*map(memory.stow, nodes)))
    if totals.max() == np.inf:
        fail(group, faults.overflow())
        return
    if sweeps.are_extreme(totals).any():
        pieces.divide(totals)
    del totals

    sent = np.empty(size)
    walk = sweeps.Sweeps(blocks, sent, pieces.inflows(sent, threads), threads)
    if not (residual := walk.converge(options, int(pieces.edge_counts.sum()), balance < 0)) <= options.tolerance:
        fail(group, faults.unconverged(options, residual))
        return
    ranks = [nodes.ranks for nodes in blocks]
    del walk, sent, pieces, blocks
    whole = sum(np.maximum(load(own), 0).sum() for own in ranks)
    for span, own in zip(spans, ranks, strict=True):
        yield Ranks(np.full(len(own), group, np.int32), load(codes[span]).copy(), np.maximum(load(own), 0) / whole)


def _occurring(rows: Parts, scope: Scope) -> Bools:
    marks = rows.total(functools.partial(_mark, scope.code_count), _unite)
    occurs = np.unpackbits(marks, count=scope.code_count).view(np.bool_)
    occurs[scope.listed] = True
    return occurs


def _mark(count: int, block: Block) -> Bytes:
    return np.packbits(present([block["src"], block["dst"]], count, Threads(1)))


def _unite(marks: Sequence[Bytes]) -> Bytes:
    return functools.reduce(np.bitwise_or, marks)


def _renumber(numbers: Int32s, block: Block) -> None:
    recode([block["src"], block["dst"]], numbers, Threads(1))

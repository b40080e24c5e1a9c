"""One graph's tiles in the spool or on a cluster, in pieces: consecutive tiles of one block, or a share of one tile."""

import collections
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dbmine.algorithms.graphs import graph
from dbmine.algorithms.graphs.packing import Packing, pack
from dbmine.algorithms.graphs.scope import Scope
from dbmine.algorithms.graphs.sweeps import Inflows, on_threads
from dbmine.engine.parts import BESIDE, NUMBER, Block, LocalParts, Parts, join
from dbmine.engine.plan import GROUP
from dbmine.engine.threads import Threads
from dbmine.kernels import pagerank as kernels
from dbmine.kernels import tiles
from dbmine.kernels.jit import Floats, Int32s, Int64s

# As many as a sweep has stages, so that a stage changes one.
_MOST_STRIPS = 8
_PLACE = "place"


class _Place(NamedTuple):
    """The nodes that a piece's edges may leave and reach."""

    sources: range
    targets: range
    segment_bits: int


class Pieces:
    """On a cluster, sources are also cut into strips, and a piece needs only its own strip of what is sent."""

    def __init__(self, rows: Parts, size: int, scope: Scope) -> None:
        """The rows are left empty."""
        layout, directed = graph.lay_out(np.array([size])), scope.options.directed
        *_, blocks, block_bits, segments, bits = layout[0].tolist()
        self.block_size, self._size = 1 << block_bits, size
        self._band = max(self.block_size, 1 << bits)
        strips = 1 if isinstance(rows, LocalParts) else min(rows.hands, _MOST_STRIPS)
        width = 1 << (-(-segments // strips) - 1).bit_length()
        self._strip_size = width << bits

        counts = rows.total(functools.partial(_count, layout, directed))
        self.edge_counts = counts.reshape(blocks, segments).sum(axis=1)
        # Tiling needs just one copy, and fewer pieces make a quicker shuffle.
        most = 2 * rows.capacity // scope.row_bytes
        packing = pack(counts, most, np.tile(np.arange(segments) % width == 0, blocks), True)
        spans = packing.ranges()
        self._places = []
        for span in spans:
            block, first = divmod(span.start, segments)
            sources = range(size)[first << bits : first + len(span) << bits]
            self._places.append(_Place(sources, range(size)[block << block_bits : block + 1 << block_bits], bits))
        self._parts = rows.shuffle(functools.partial(_route, layout, directed, packing), len(spans))
        self._parts.map(functools.partial(_tile, layout, spans, self._places), writes=())

    def weigh(self, totals: Floats) -> Iterator[tuple[range, Floats, int]]:
        """Fill in the weight that leaves each node, for a band of whole blocks at a time.

        Yields the band, its self-loops' weights, and how many more of its edges lead up the numbering than down.
        """
        for start in range(0, self._size, self._band):
            band = range(self._size)[start : start + self._band]
            own = self._parts.only(at for at, place in enumerate(self._places) if _overlap(place.sources, band))
            with np.errstate(over="ignore"):
                totals[band.start : band.stop], loops, balance = own.total(functools.partial(_weigh, band))
            yield band, loops, balance

    def divide(self, totals: Floats) -> None:
        self._parts.map(functools.partial(_divide, totals), writes=["weights"])

    def inflows(self, sent: Floats, threads: Threads) -> Inflows:
        cells = collections.defaultdict(list)
        for at, place in enumerate(self._places):
            cells[place.targets.start // self.block_size, place.sources.start // self._strip_size].append(at)
        if not isinstance(self._parts, LocalParts):
            return functools.partial(self._on_cluster, cells, sent, {})

        def gather(block: int, shares: int, share: int) -> Floats:
            received = np.zeros(len(self._places[cells[block, 0][0]].targets))
            for at in cells[block, 0][share::shares]:
                self._parts.only([at]).map(functools.partial(_gather, sent, 0, received))
            return received

        return on_threads(gather, self.edge_counts, threads)

    def _on_cluster(
        self, cells: dict[tuple[int, int], list[int]], sent: Floats, held: dict[int, Parts], stage: range, fresh: range
    ) -> Callable[[int], Floats]:
        """Only the last step waits. Workers keep a strip until it changes, and add up their sums among themselves."""
        sums = []
        for strip, start in enumerate(range(0, self._size, self._strip_size)):
            if _overlap(range(start, start + self._strip_size), fresh):
                given = functools.partial(_given, {"sent": sent[start : start + self._strip_size].copy()})
                held[strip] = self._parts.only(cells[0, strip][:1]).collect(given)
            own = self._parts.only(at for block in stage for at in cells[block, strip])
            sums.append(own.beside(held[strip]).collect(functools.partial(_receive, start, self.block_size)))
        while len(sums) > 2:
            sums = [*sums[2:], sums[0].beside(sums[1]).collect(_add)]
        [found] = (sums[0].beside(sums[1]) if len(sums) > 1 else sums[0]).map(_add)
        # What arrives from the network may be read-only.
        return lambda block: np.array(found["received"][block - stage.start])


def _overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def _count(layout: Int64s, directed: bool, block: Block) -> Int64s:
    counts, ends = np.zeros(layout[0, tiles.BLOCKS] * layout[0, tiles.SEGMENTS], np.int64), (block["src"], block["dst"])
    for sources, targets in [ends] if directed else [ends, ends[::-1]]:
        tiles.count_edges(layout, graph.NO_GROUPS, sources, targets, counts)
    return counts


def _route(layout: Int64s, directed: bool, packing: Packing, block: Block) -> Int32s:
    block.pop(GROUP, None)
    if not directed:
        block.update(join([block, {**block, "src": block["dst"], "dst": block["src"]}]))
    *_, block_bits, segments, bits = layout[0].tolist()
    keys = np.multiply(block["dst"] >> block_bits, segments, dtype=np.int64)
    keys += block["src"] >> bits
    return packing.route(keys)


def _tile(layout: Int64s, spans: Sequence[range], places: Sequence[_Place], block: Block) -> None:
    number, own = block[NUMBER], layout.copy()
    own[0, tiles.FIRST_TILE] = -spans[number].start
    tiled = graph.tile([graph.rows_of(block, False)], own, len(spans[number]), True, Threads(1))
    block.clear()
    block.update(tiled._asdict() | {_PLACE: places[number]})


def _weigh(band: range, block: Block) -> tuple[Floats, Any, int]:
    sources, targets, bits = block[_PLACE]
    own = _overlap(sources, band)
    starts = block["starts"][own.start - sources.start >> bits : (own.stop - 1 - sources.start >> bits) + 2]
    totals, loops = np.zeros(len(band)), np.zeros(len(band) if _overlap(targets, band) else 1)
    corner = own.start, targets.start, bits
    return totals, loops, tiles.weigh_tiles(starts, block["edges"], block["weights"], corner, band.start, totals, loops)


def _divide(totals: Floats, block: Block) -> None:
    sources, _, bits = block[_PLACE]
    tiles.divide_tiles(block["starts"], block["edges"], block["weights"], (sources.start, 0, bits), totals)


def _gather(sent: Floats, first: int, received: Floats, block: Block) -> None:
    """`sent` starts at the node `first`."""
    sources, _, bits = block[_PLACE]
    corner, far = (sources.start - first, 0, bits), len(sent) > kernels.CACHED_NODES
    kernels.gather(block["starts"], block["edges"], block["weights"], corner, far, sent, received)


def _given(value: Block, _: Block) -> Block:
    return value


def _receive(first: int, block_size: int, block: Block) -> Block:
    received = np.zeros((1, block_size))
    _gather(block[BESIDE]["sent"], first, received[0], block)
    return {"first": np.array([block[_PLACE].targets.start]), "received": received}


def _add(block: Block) -> Block:
    """One row for each block of nodes, in order."""
    firsts = np.unique(block["first"])
    sums = np.zeros((len(firsts), block["received"].shape[1]))
    for own in [block, block[BESIDE]] if BESIDE in block else [block]:
        for first, received in zip(own["first"], own["received"], strict=True):
            sums[np.searchsorted(firsts, first)] += received
    return {"first": firsts, "received": sums}

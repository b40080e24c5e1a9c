"""Reads a source into a summary as it arrives, by the rules that a table of features follows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.algorithms.linear import OnePass
from dbmine.algorithms.linear.rows import row_hashes, slot_salts
from dbmine.algorithms.linear.summary import Block, Summariser, Summary, Waiting
from dbmine.engine.encoder import TextEncoder, check_room
from dbmine.engine.fields import as_block, write_columns
from dbmine.engine.ids import Domain
from dbmine.engine.plan import Pages
from dbmine.engine.source import Column
from dbmine.engine.spool import load
from dbmine.engine.threads import Threads
from dbmine.engine.work import Work
from dbmine.kernels.jit import Bools, Floats, Int32s, Int64s
from dbmine.kernels.moments import LEAST, MISSING, MOST
from dbmine.models import features as rules
from dbmine.models.columns import NUMBERS_FIELD, FeatureColumn, field_name
from dbmine.models.counting import Distinct, TextSketch
from dbmine.models.dataset import NO_WEIGHTS
from dbmine.models.declare import IS_ORIGINAL, ROWS, Roles
from dbmine.models.features import EMPTY, KEY, SKIPS, Feature
from dbmine.models.training import Packer, model_pages

_SKETCHED = 1 << 17


def run(function: OnePass, work: Work) -> Pages:
    stream = work.folds[ROWS]
    assert isinstance(stream, Stream)
    summary = stream.finish()
    return model_pages({0: Packer(function, None)(summary.features, [], function.finish(summary, work.threads))})


class _Numbers:
    """A column of numbers or vectors."""

    def __init__(self, column: FeatureColumn) -> None:
        self.column, self.length, self.first = column, int(column.kind == "number"), 0
        self.is_empty, self._distinct = True, Distinct()

    def note(self, numbers: Floats, originals: Bools | slice) -> None:
        own = numbers[self.first : self.first + self.length]
        self.is_empty = self.is_empty and bool(np.isnan(own).all())
        if self.column.may_be_key:
            self._distinct += Distinct.of(own[:, originals])

    def reason(self) -> str | None:
        """Why it is to be left out, if it is."""
        is_key = self.column.is_key(self._distinct.values, self._distinct.estimate)
        return KEY if is_key else EMPTY if self.is_empty else None


class _Category:
    def __init__(self, column: FeatureColumn, number: int, threads: Threads) -> None:
        self.column, self.number, self.is_empty, self._threads = column, number, True, threads
        self._sketch: TextSketch | None = None
        self._counts: Int64s
        self._begin()

    def encode(self, texts: pa.Array, originals: Bools | slice) -> Int32s:
        codes = self.encoder.encode(as_block(texts, "VARCHAR"))
        if (size := len(self.encoder.hashes)) > len(self._counts):
            self._counts, self.is_empty = np.append(self._counts, np.zeros(size, np.int64)), False
        counted = codes[originals] if self.column.may_be_key else codes
        np.add.at(self._counts, counted[counted >= 0] if texts.null_count else counted, 1)
        return codes

    def keep_small(self, codes: Int32s) -> None:
        """Texts that outgrow the memory are forgotten, and count as one level, in the hope that they are keys."""
        if self.column.may_be_key and self.encoder.nbytes > self._threads.memory.limit:
            self._sketch = self._sketched()
            self._begin()
        check_room(self.encoder, self._threads)
        if self._sketch is not None:
            np.minimum(codes, 0, out=codes)

    def reason(self) -> str | None:
        if self._sketch is not None:
            return rules.screen_sketch(self.column, self._sketched())
        return rules.screen_levels(self.column, texts := self.encoder.distinct(), self._counts[: len(texts)])

    def _begin(self) -> None:
        self.encoder = TextEncoder(Domain(Column(self.column.name, "VARCHAR"), "loose"), self._threads)
        self._counts = np.zeros(0, np.int64)

    def _sketched(self) -> TextSketch:
        sketch, texts = self._sketch or TextSketch(), self.encoder.distinct()
        for start in range(0, len(texts), _SKETCHED):
            some = texts[start : start + _SKETCHED]
            counts = self._counts[start : start + len(some)]
            sketch += TextSketch.of(some.filter(counts > 0), int(counts.sum()))
        return sketch


class Stream:
    def __init__(self, function: OnePass, roles: Roles, threads: Threads) -> None:
        self._function, self._roles, self._threads = function, roles, threads
        self._categories: dict[str, _Category] = {}
        self._vectors: dict[str, _Numbers] = {}
        self._columns: list[_Numbers | _Category] = []
        for position, column in enumerate(roles.features):
            own = _Category(column, len(self._categories), threads) if column.kind == "category" else _Numbers(column)
            self._columns.append(own)
            if isinstance(own, _Category):
                self._categories[field_name(position)] = own
            elif column.kind == "vector":
                self._vectors[field_name(position)] = own
        self._numbers = [own for own in self._columns if isinstance(own, _Numbers) and own.column.kind == "number"]
        self._scalars = len(self._numbers)
        self._numbers += self._vectors.values()
        self._watched = self._numbers
        self._summariser: Summariser | None = None
        self._unread: list[Mapping[str, Sequence[pa.Array]]] = []
        self._doubtful = Waiting(threads)
        self._skipped = [0] * len(SKIPS)

    def add(self, block: Mapping[str, Sequence[pa.Array]]) -> None:
        self._unread.append(block)
        if self._summariser is None:
            for field, vector in self._vectors.items():
                lengths = pc.list_value_length(as_block(pa.concat_arrays(block[field]), "DOUBLE[]"))
                vector.length = vector.length or pc.max(lengths).as_py() or 0
                rules.check_vector_length(vector.column.name, vector.length)
        if all(vector.length for vector in self._vectors.values()):
            self._read_all()
        else:
            stow = self._threads.memory.stow
            self._unread[-1] = {field: [stow(pa.concat_arrays(vectors))] for field, vectors in block.items()}

    def finish(self) -> Summary:
        if self._summariser is None and not self._unread:
            raise rules.no_source_rows(self._roles.held_out)
        summariser = self._read_all()
        left_out = {own.column.name: reason for own in self._columns if (reason := own.reason())}
        kept = [own for own in self._columns if own.column.name not in left_out]
        for block in self._doubtful.drain():
            self._take(self._without(block, self._gaps(block, kept), "a missing value"))
        if not kept:
            raise rules.nothing_left(left_out)
        info = rules.row_facts(summariser.rows, self._skipped) | self._roles.notes
        for role, column in self._roles.outcomes.items():
            rules.check_outcomes(role, column.name, summariser.facts[[LEAST, MOST], -1])
        described = {own.column.name: self._describe(own, summariser) for own in kept}
        left_out |= {name: found for name, found in described.items() if isinstance(found, str)}
        pairs = [found for found in described.values() if not isinstance(found, str)]
        info |= rules.column_facts(len(pairs), left_out)
        features, origins = zip(*pairs, strict=True)
        return summariser.finish(features, origins, {own.column.name: own.column.column.type for own in kept}, info)

    def _read_all(self) -> Summariser:
        if self._summariser is None:
            width = 0
            for own in self._numbers:
                own.first, width = width, width + own.length
            width += len(self._roles.outcomes)
            self._salts = slot_salts([Feature.of(own.column, own.length) for own in self._numbers], width)
            self._summariser = Summariser(self._function, width, len(self._categories), self._threads)
        while self._unread:
            vectors = {field: list(map(load, own)) for field, own in self._unread.pop(0).items()}
            self._take(self._usable(self._read(vectors, self._summariser.facts.shape[1])))
        return self._summariser

    def _read(self, vectors: Mapping[str, Sequence[pa.Array]], width: int) -> Block:
        direct = {NUMBERS_FIELD: np.arange(self._scalars)} | dict.fromkeys(self._roles.outcomes, np.array([width - 1]))
        joined = {field: pa.concat_arrays(own) for field, own in vectors.items() if field not in direct}
        rows = sum(map(len, next(iter(vectors.values()))))
        numbers, codes = np.empty((width, rows)), np.empty((len(self._categories), rows), np.int32)
        for field in direct.keys() & vectors.keys():
            write_columns(vectors[field], direct[field], numbers)
        for field, own in self._vectors.items():
            lists = as_block(joined[field], "DOUBLE[]")
            numbers[own.first : own.first + own.length] = rules.as_matrix(own.column.name, lists, own.length).T
        originals = np.asarray(joined[IS_ORIGINAL]) > 0 if IS_ORIGINAL in joined else slice(None)
        for field, category in self._categories.items():
            codes[category.number] = category.encode(joined[field], originals)
        for own in self._watched:
            own.note(numbers, originals)
        self._watched = [own for own in self._watched if own.is_empty or own.column.may_be_key]
        hashes = np.zeros(0, np.int64)
        if self._function.folds > 1:
            levels = [(own.column.name, own.encoder.hashes) for own in self._categories.values()]
            hashes = row_hashes(numbers, self._salts, codes, levels)
        for category in self._categories.values():
            category.keep_small(codes[category.number])
        return Block(numbers, codes, as_block(joined["weight"], "DOUBLE") if self._roles.weight else NO_WEIGHTS, hashes)

    def _usable(self, block: Block) -> Block:
        if self._roles.outcomes:
            block = self._without(block, np.isnan(block.numbers[-1]), "no target")
        if self._roles.weight is not None:
            block = self._without(block, rules.weightless(self._roles.weight.name, block.weights), "no weight")
        if self._function.nulls == "skip":
            # A gap costs no row in a column that is left out in the end.
            unsure = [own for own in self._columns if own.is_empty or own.column.may_be_key]
            sure = [own for own in self._columns if not (own.is_empty or own.column.may_be_key)]
            block = self._without(block, self._gaps(block, sure), "a missing value")
            if (waits := self._gaps(block, unsure)).any():
                self._doubtful.add(block.only(waits))
                block = block.only(~waits)
        return block

    def _take(self, block: Block) -> None:
        assert self._summariser is not None
        if block.numbers.shape[1]:
            self._summariser.add(block)

    def _without(self, block: Block, skips: Bools, reason: str) -> Block:
        self._skipped[SKIPS.index(reason)] += (count := int(np.count_nonzero(skips)))
        return block.only(~skips) if count else block

    def _gaps(self, block: Block, columns: Sequence[_Numbers | _Category]) -> Any:
        numbers = [own.first + part for own in columns if isinstance(own, _Numbers) for part in range(own.length)]
        categories = [own.number for own in columns if isinstance(own, _Category)]
        return np.isnan(block.numbers)[numbers].any(axis=0) | (block.codes[categories] < 0).any(axis=0)

    def _describe(self, own: _Numbers | _Category, summariser: Summariser) -> tuple[Feature, Any] | str:
        """The feature and its origin; or why the usable rows leave it out."""
        if isinstance(own, _Numbers):
            feature, facts = Feature.of(own.column, own.length), summariser.facts[:, own.first : own.first + own.length]
            rules.check_ranges((feature,), facts[LEAST], facts[MOST])
            missing, found = facts[MISSING].max(), EMPTY if facts[MISSING].min() == summariser.rows else None
            origin: Any = own.first
        else:
            codes, missing = np.flatnonzero(summariser.masses[own.number][:-1]), summariser.missing[own.number]
            texts = own.encoder.distinct().take(codes)
            order = pc.sort_indices(texts)
            feature = Feature.of(own.column)._replace(levels=tuple(texts.take(order).to_pylist()))
            is_key = own.column.is_key(summariser.rows - missing, len(codes))
            origin, found = (own.number, codes[order]), KEY if is_key else None if len(codes) else EMPTY
        if missing and self._function.nulls == "error":
            raise rules.has_missing(feature.name)
        return found or (feature, origin)

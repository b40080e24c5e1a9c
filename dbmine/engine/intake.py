"""Accumulates a job's inputs: each block of Arrow vectors is encoded as it arrives, and the vectors are freed."""

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dbmine.engine.call import Call, Ranking
from dbmine.engine.encoder import TextEncoder, check_room, encoder_for, plain_ids
from dbmine.engine.fields import as_block, as_rows
from dbmine.engine.ids import Domain
from dbmine.engine.parts import Block, LocalParts, Parts
from dbmine.engine.plan import NUMBERS, Given, Input
from dbmine.engine.threads import Threads
from dbmine.engine.work import Work, by_position
from dbmine.errors import DbmineError

if TYPE_CHECKING:
    from dbmine.engine.remote import RemoteInput

MAX_ROWS = 2_000_000_000
_WIDE = 8


class Intake:
    def __init__(self, call: Call, threads: Threads, client: Any = None) -> None:
        self._call, self._threads, self._memory, self._client = call, threads, threads.memory, client
        self._rows = {name: LocalParts([], threads) for name in call.inputs}
        self._encoders = {domain: encoder_for(domain, threads) for domain in call.domains}
        inputs = {name: spec for name, spec in call.inputs.items() if isinstance(spec, Input)}
        self._folds = {name: spec.fold(threads) for name, spec in inputs.items() if spec.fold}
        self._has_wide_rows = any(spec.width >= _WIDE for spec in inputs.values())
        self._stowed = {name for name, spec in inputs.items() if spec.in_parts}
        room = self._memory.room if self._stowed or self._folds else self._memory.limit
        self._memory.room = min(room, call.function.most_resident)
        self._held_rows = self._held_bytes = self._refused_rows = 0
        self._listings: dict[str, dict[str, list[Any]]] = {}
        self._remote: dict[str, tuple[RemoteInput, list[Any]]] = {}

    @property
    def is_laborious(self) -> bool:
        is_hashing = any(encoder.is_hashing for encoder in self._encoders.values())
        return self._has_wide_rows or is_hashing or self._memory.has_spooled

    def add(self, name: str, vectors: Sequence[Sequence[pa.ChunkedArray]]) -> None:
        """Take one block of an input: a sequence of vectors, each with a column for every field."""
        block = {
            field: [chunk for piece in pieces for chunk in piece.chunks]
            for field, pieces in zip(self._call.sent(name), zip(*vectors, strict=True), strict=True)
        }
        if name in self._call.remote:
            for field, chunks in block.items():
                self._listings.setdefault(name, {}).setdefault(field, []).extend(pa.chunked_array(chunks).to_pylist())
        elif name in self._folds:
            self._folds[name].add(block)
        else:
            self._keep(name, block)

    def distinct(self, domain: Domain) -> pa.Array:
        self.complete()
        encoder = self._encoders[domain]
        assert isinstance(encoder, TextEncoder)
        return encoder.distinct()

    def finish(self) -> Work:
        self.complete()
        values = {}
        names = [name for name, spec in self._call.inputs.items() if isinstance(spec, Given)]
        given = [block["id"] for name in names for block in self._rows[name].blocks]
        for name, spec in self._call.inputs.items():
            if isinstance(spec, Ranking):
                ranking, encoder = self._rows.pop(name), self._encoders.pop(spec.domain)
                assert isinstance(encoder, TextEncoder)
                ranks = by_position(ranking.take("rank"), ranking.take("position"), np.int64)
                values[spec.domain] = encoder.finish(ranks, given)
        is_large = self._memory.has_spooled or any(remote.rows for remote, _ in self._remote.values())
        spread = [kind for name in self._stowed for kind in self._call.fields(name).values()]
        while self._encoders:
            domain, encoder = self._encoders.popitem()
            if not (is_large and domain.may_stay and domain in spread):
                values[domain] = encoder.finish()
        for name in self._stowed:
            self._rows[name].is_resident &= not is_large
        rows: dict[str, Parts] = dict(self._rows)
        for name, (remote, codes) in self._remote.items():
            rows[name] = remote.finish(codes)
            if not len(rows[name]):
                # No rows are resident rows, so ids that would have stayed in them need values too.
                rows[name], kinds = LocalParts([], self._threads), self._call.fields(name).values()
                values = {kind: pa.array([], pa.int64()) for kind in kinds if isinstance(kind, Domain)} | values
        self._rows, self._remote = {}, {}
        return Work(self._call, rows, values, self._threads, self._folds)

    def _keep(self, name: str, vectors: Mapping[str, Sequence[pa.Array]]) -> None:
        rows, is_stowed = sum(map(len, next(iter(vectors.values())))), name in self._stowed
        if self._refused_rows:
            self._refused_rows += rows
            return
        block: Block = {}
        for (field, kind), chunks in zip(self._call.fields(name).items(), vectors.values(), strict=True):
            # A copy, so that DuckDB can use the vectors' memory again.
            array = as_rows(chunks) if kind == NUMBERS else pa.concat_arrays(chunks)
            if isinstance(kind, Domain) and kind in self._encoders:
                block[field] = self._encoders[kind].add(array, is_stowed)
                continue
            if kind != NUMBERS:
                array = plain_ids(array) if isinstance(kind, Domain) else as_block(array, kind)
            block[field] = self._memory.stow(array) if is_stowed else array
        self._rows[name].blocks.append(block)
        if is_stowed:
            self._limit_ids(name)
            return
        self._held_rows += rows
        self._held_bytes += sum(array.nbytes for array in block.values())
        if self._need() > self._memory.limit:
            # The rest is only counted, so that the error can give the size.
            self._refused_rows = self._held_rows

    def _need(self) -> float:
        ids = sum(encoder.nbytes for encoder in self._encoders.values())
        return self._call.function.memory_factor * self._held_bytes + ids

    def _limit_ids(self, name: str) -> None:
        """Distinct ids stay in memory, unless they need only be told apart. Then the rows get them back."""
        for field, domain in self._call.fields(name).items():
            if not isinstance(domain, Domain) or (encoder := self._encoders.get(domain)) is None:
                continue
            overflows = domain.may_overflow and encoder.nbytes > self._memory.limit
            if overflows or (domain.may_stay and encoder.nbytes > self._memory.room // 2):
                self._rows[name].is_resident = False
                self._rows[name].map(functools.partial(_decode, field, self._encoders.pop(domain).finish()), writes=())
            else:
                check_room(encoder, self._threads)

    def complete(self) -> None:
        """What is to be done once every row has come, or for a remote input, every file's name."""
        if self._refused_rows:
            size = self._need() * self._refused_rows / self._held_rows
            self._memory.require(size, f"it needs all {self._refused_rows:,} rows at once, which")
        while self._listings:
            from dbmine.engine.cluster import Cluster
            from dbmine.engine.remote import RemoteInput

            name, listing = self._listings.popitem()
            remote = RemoteInput(self._call, name, listing, Cluster(self._client, self._threads))
            check_rows(remote.rows)
            self._threads.progress.rows = remote.rows
            if name in self._stowed:
                pairs = zip(remote.domains, remote.read(), strict=True)
                self._remote[name] = remote, [self._encoders[domain].add(ids) for domain, ids in pairs]
            elif len(table := remote.merged()):
                self._keep(name, {field: table[field].chunks for field in table.column_names})


def check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise DbmineError(f"the source has more than {MAX_ROWS:_} rows. Filter or sample it")


def _decode(field: str, ids: pa.Array, block: Block) -> None:
    block[field] = plain_ids(ids.take(pa.array(block[field], mask=block[field] < 0)))

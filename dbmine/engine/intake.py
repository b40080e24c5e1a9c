"""Accumulates a job's inputs: each block of Arrow vectors is encoded as it arrives, and the vectors are freed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.engine.call import Call, Ranking
from dbmine.engine.encoder import NumberEncoder, TextEncoder
from dbmine.engine.ids import Domain
from dbmine.engine.plan import NUMBERS, Given, Input
from dbmine.engine.threads import Threads
from dbmine.engine.work import Blocks, Work, by_position

_WIDE = 8
_PLAIN_TYPES = {
    "VARCHAR": pa.large_string(),
    "BLOB": pa.large_binary(),
    "VARCHAR[]": pa.large_list(pa.large_string()),
    "DOUBLE[]": pa.large_list(pa.float64()),
}


class Intake:
    def __init__(self, call: Call, threads: Threads) -> None:
        self._call, self._threads = call, threads
        self._rows: dict[str, dict[str, Blocks]] = {
            name: {field: [] for field in call.fields(name)} for name in call.inputs
        }
        self._encoders: dict[Domain, NumberEncoder | TextEncoder] = {
            domain: TextEncoder(domain, threads) if domain.carrier == "VARCHAR" else NumberEncoder(domain, threads)
            for domain in call.domains
        }
        inputs = {name: spec for name, spec in call.inputs.items() if isinstance(spec, Input)}
        self._folds = {name: spec.fold(threads) for name, spec in inputs.items() if spec.fold}
        self._folds_wide_rows = any(inputs[name].width >= _WIDE for name in self._folds)

    @property
    def is_laborious(self) -> bool:
        return self._folds_wide_rows or any(encoder.is_hashing for encoder in self._encoders.values())

    def add(self, name: str, vectors: Sequence[Sequence[pa.ChunkedArray]]) -> None:
        """Take one block of an input: a sequence of vectors, each with a column for every field."""
        fields = self._call.fields(name)
        block = {
            field: [chunk for piece in pieces for chunk in piece.chunks]
            for field, pieces in zip(fields, zip(*vectors, strict=True), strict=True)
        }
        if name in self._folds:
            self._folds[name].add(block)
            return
        for (field, kind), chunks in zip(fields.items(), block.values(), strict=True):
            # A copy, as a rule, so that DuckDB can use the vectors' memory again.
            array = chunks[0] if kind == NUMBERS and len(chunks) == 1 else pa.concat_arrays(chunks)
            self._rows[name][field].append(
                self._encoders[kind].add(array) if isinstance(kind, Domain) else as_block(array, kind)
            )

    def distinct(self, domain: Domain) -> pa.Array:
        encoder = self._encoders[domain]
        assert isinstance(encoder, TextEncoder)
        return encoder.distinct()

    def finish(self) -> Work:
        values = {}
        names = [name for name, spec in self._call.inputs.items() if isinstance(spec, Given)]
        given = [block for name in names for block in self._rows[name]["id"]]
        for name, spec in self._call.inputs.items():
            if isinstance(spec, Ranking):
                ranking = self._rows.pop(name)
                encoder = self._encoders.pop(spec.domain)
                assert isinstance(encoder, TextEncoder)
                values[spec.domain] = encoder.finish(by_position(ranking["rank"], ranking["position"], np.int64), given)
        while self._encoders:
            domain, encoder = self._encoders.popitem()
            values[domain] = encoder.finish()
        return Work(self._call, self._rows, values, self._threads, self._folds)


def as_block(array: pa.Array, kind: str) -> Any:
    """A field that is not an id, in the form that a driver gets. NULL among doubles becomes NaN."""
    if kind == NUMBERS:
        return np.asarray(pa.RecordBatch.from_struct_array(array).to_tensor(null_to_nan=True))
    if kind in ("BIGINT", "DOUBLE"):
        return np.array(array)
    # Some settings make DuckDB send views, which few of Arrow's functions take.
    return pa.array(array.to_pylist(), _PLAIN_TYPES[kind]) if "_view" in str(array.type) else array

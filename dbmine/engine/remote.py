"""An input that workers read from Parquet files, each with a DuckDB of its own. Only distinct ids come here."""

import functools
import glob
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import dbmine
from dbmine.engine.call import WORKER_SETTINGS, Call
from dbmine.engine.cluster import CAPACITY, Cluster, ClusterParts, Held
from dbmine.engine.encoder import encoder_for, recode
from dbmine.engine.fields import as_block
from dbmine.engine.ids import Domain
from dbmine.engine.parts import Block, Parts, even_bounds
from dbmine.engine.plan import Input
from dbmine.engine.query import share_sql
from dbmine.engine.spool import concatenated
from dbmine.engine.sqltext import literal, render
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Int32s

_IDS = "ids"
_BATCH_ROWS = 1 << 15


class _Share(NamedTuple):
    """Some whole files, or some rows of one. These are the variables of sql/engine/share.sql."""

    first_file: int
    last_file: int
    start_row: int
    end_row: int
    rows_before: int


class _Files(NamedTuple):
    """What the client found, and a worker must find too."""

    paths: list[str]
    sizes: Sequence[int]
    """The rows in each."""
    versions: str


class RemoteInput:
    def __init__(self, call: Call, name: str, listing: Mapping[str, list[Any]], cluster: Cluster) -> None:
        spec = call.inputs[name]
        assert isinstance(spec, Input)
        self._cluster, self._spec, self._fields = cluster, spec, dict(call.fields(name))
        files, sizes = zip(*sorted(zip(listing["file"], listing["rows"], strict=True)), strict=True)
        self.rows: int = sum(sizes)
        settings = {setting: listing[setting][0] for setting in WORKER_SETTINGS}
        sql = share_sql(call, name, _may_be_partitioned(files))
        found = _Files(list(map(_exact_path, files)), sizes, _versions())
        self._query = functools.partial(_query, sql, found, settings)
        row_bytes = max(8 * spec.width, 8 * len(self._fields), *listing["widest"])
        most = min(CAPACITY // row_bytes, self.rows // cluster.hands) + 1
        self._shares = [functools.partial(_Share, *share) for share in _shares(sizes, most)]
        self.domains = list(dict.fromkeys(k for k in self._fields.values() if isinstance(k, Domain) and not k.may_stay))
        """Those whose ids get codes."""

    def merged(self) -> pa.Table:
        """The rows of an input that sums up its source."""
        assert self._spec.merge is not None
        merge = functools.partial(_merge, render(self._spec.merge, **self._spec.fragments))
        tables = self._cluster.each(functools.partial(_table, self._query), self._shares)
        return self._cluster.results([self._cluster.merged(merge, tables)])[0]

    def read(self) -> list[pa.Array]:
        """Returns the distinct ids of each of `domains`."""
        read = functools.partial(_read, self._query, (self._fields, self.domains))
        self._parts: Parts = ClusterParts(self._cluster, self._cluster.each(read, self._shares))
        self._distinct = self._parts.reduce(_ids_of, _unite)
        return self._distinct

    def finish(self, codes: Sequence[Int32s]) -> Parts:
        """The blocks that have rows, given the final code of each of those ids."""
        owned = [[field for field, kind in self._fields.items() if kind is domain] for domain in self.domains]
        recoded = functools.partial(_recode, owned, self._distinct, codes)
        has_rows = self._parts.map(recoded, writes=[field for fields in owned for field in fields])
        parts = self._parts.only(itertools.compress(itertools.count(), has_rows))
        self._parts.clear()
        return parts


def _may_be_partitioned(files: Sequence[str]) -> bool:
    """Folders such as year=2026 add columns, but only those that the user's own path names."""
    found = any("=" in file for file in files)
    if found and "=" in os.getcwd() and not (os.path.isabs(files[0]) or "://" in files[0]):
        raise DbmineError("workers would take the working directory, with its =, for a partition. Change to another")
    return found


def _exact_path(file: str) -> str:
    """A worker has a directory of its own, and would take [ or * in a name for a pattern."""
    if file.startswith(("http://", "https://")):
        return file
    return glob.escape(file if "://" in file else str(Path(file).absolute()))


def _shares(sizes: Sequence[int], most: int) -> Iterator[_Share]:
    before = file = 0
    while file < len(sizes):
        last, rows = file, sizes[file]
        while last + 1 < len(sizes) and rows + sizes[last + 1] <= most:
            last, rows = last + 1, rows + sizes[last + 1]
        # A file that is only a little too large is not worth cutting.
        for start, end in itertools.pairwise(even_bounds(rows, max(round(rows / most), 1))):
            yield _Share(file, last, start, end, before + start)
        before, file = before + rows, last + 1


def _connect() -> duckdb.DuckDBPyConnection:
    # Dask gives a task one thread.
    con = duckdb.connect(config={"threads": 1, "arrow_large_buffer_size": True, "temp_directory": ""})
    return con.execute("SET enable_progress_bar = false")


def _versions() -> str:
    """Functions travel by name, and hashes from several workers are compared, so all must run the same code."""
    return f"dbmine {dbmine.__version__} and DuckDB {duckdb.__version__}"


def _check(con: duckdb.DuckDBPyConnection, files: _Files, share: _Share) -> None:
    if files.versions != _versions():
        raise DbmineError(f"a worker has {_versions()}, but the client has {files.versions}. Install the same on all")
    own = slice(share.first_file, share.last_file + 1)
    try:
        found = con.execute("SELECT sum(num_rows) FROM parquet_file_metadata(?)", [files.paths[own]]).fetchall()[0][0]
    except duckdb.IOException as error:
        raise DbmineError(f"on a worker, which must see the files at the same paths: {error}") from None
    if found != (expected := sum(files.sizes[own])):
        raise DbmineError(
            f"a worker found {found:,} rows in place of {expected:,}, starting at {literal(files.paths[own][0])}. "
            "The files have changed, or it sees other files at those paths"
        )


def _query(sql: str, files: _Files, settings: Mapping[str, Any], share: Any) -> Iterator[pa.RecordBatch]:
    """At least one batch."""
    with _connect() as con:
        try:
            _check(con, files, own := share())
            for name, value in settings.items():
                con.execute(f"SET {name} = ?", [value])
            for name, value in {"files": files.paths, **own._asdict()}.items():
                con.execute(f"SET VARIABLE {name} = ?", [value])
            reader = con.sql(sql).to_arrow_reader(_BATCH_ROWS)
            yield next(reader, None) or pa.RecordBatch.from_pylist([], reader.schema)
            yield from reader
        # Arrow passes on an error in a stream as an OSError.
        except (duckdb.Error, OSError) as error:
            raise DbmineError(f"on a worker: {error}") from None


def _table(query: Any, share: Any) -> pa.Table:
    return pa.Table.from_batches(list(query(share)))


def _merge(sql: str, tables: Sequence[pa.Table]) -> pa.Table:
    with _connect() as con:
        con.register("shares", pa.concat_tables(tables))
        merged: pa.Table = con.sql(sql).to_arrow_table()
    return merged.select(tables[0].column_names).cast(tables[0].schema)


def _read(query: Any, kinds: tuple[Mapping[str, Domain | str], Sequence[Domain]], share: Any) -> Held:
    """A block with codes of its own, and the ids that they stand for. Texts are encoded as they come."""
    (fields, domains), threads = kinds, Threads(1)
    encoders = {domain: encoder_for(Domain(domain.column, "stable"), threads) for domain in domains}
    pieces: dict[str, list[Any]] = {field: [] for field in fields}
    for batch in query(share):
        for field, kind in fields.items():
            own = as_block(batch[field], kind) if isinstance(kind, str) else batch[field]
            pieces[field].append(encoders[kind].add(own) if isinstance(kind, Domain) and kind in encoders else own)
    ids = [encoder.finish() for encoder in encoders.values()]
    return {**{field: concatenated(pieces.pop(field)) for field in fields}, _IDS: ids}, None


def _ids_of(block: Block) -> list[pa.Array]:
    return block[_IDS]  # type: ignore[no-any-return]


def _unite(lists: Sequence[list[pa.Array]]) -> list[pa.Array]:
    return [pc.unique(pa.concat_arrays(arrays)) for arrays in zip(*lists, strict=True)]


def _recode(owned: list[list[str]], distinct: list[pa.Array], codes: Sequence[Int32s], block: Block) -> bool:
    for fields, own, everyone, final in zip(owned, block.pop(_IDS), distinct, codes, strict=True):
        places, mapping = pc.index_in(everyone, value_set=own), np.empty(len(own), np.int32)
        mapping[np.asarray(places.drop_null())] = final[np.asarray(places.is_valid())]
        recode([block[field] for field in fields], mapping, Threads(1))
    return len(next(iter(block.values()))) > 0

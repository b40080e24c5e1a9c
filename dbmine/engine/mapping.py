"""The UDFs of a function that maps rows: `load` prepares it once, and `map_rows` serves each vector."""

import functools
import itertools

import pyarrow as pa

from dbmine.engine import registry
from dbmine.engine.call import parse_row_call
from dbmine.engine.execution import Running, keep_thread_state
from dbmine.engine.job import CORRELATED
from dbmine.engine.plan import MAPPED, RowMap
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError

_ARROW_TYPES = {"INTEGER": pa.int32(), "DOUBLE": pa.float64(), "DOUBLE[]": pa.list_(pa.float64())}
_FIELDS = [pa.field(name, _ARROW_TYPES[kind]) for name, kind in MAPPED.items()]
_SCHEMA = pa.schema([("mapped", pa.struct(_FIELDS))])
_LARGE_BYTES = 1 << 24
_KEPT_LOADS = 32
_LONG_RUN = 8


class Loaded:
    """Nothing tells it that the last row has passed, and a reader may pause: so it stays, while that costs little."""

    delivered = False
    loads = 0

    def __init__(self, name: str, row_map: RowMap, size: int, threads: Threads) -> None:
        self.name, self.row_map, self.vectors = name, row_map, itertools.count()
        self._size, self._threads = size, threads
        self._serial = Loaded.loads = Loaded.loads + 1

    @property
    def is_costly_to_keep(self) -> bool:
        return self._size > _LARGE_BYTES or Loaded.loads - self._serial > _KEPT_LOADS

    def close(self) -> None:
        self._threads.cancel()


def load(*columns: pa.ChunkedArray) -> pa.Array:
    text, database, connection, query, caller, count = (column[0].as_py() for column in columns[:6])
    call, threads = parse_row_call(text), Threads(count)
    lists = [column.chunk(0).flatten() for column in columns[6:]]
    try:
        if len(columns[0]) > 1:
            raise DbmineError(CORRELATED)
        row_map = call.function.load(call.sources, threads, *lists)
        loaded = Loaded(call.function.name, row_map, sum(one.nbytes for one in lists), threads)
    except DbmineError as error:
        raise DbmineError(f"{call.function.name}: {error}") from None
    return pa.array([registry.add(loaded, (database, connection), query, caller)])


def map_rows(handles: pa.ChunkedArray, *columns: pa.ChunkedArray) -> pa.Table:
    numbers = handles.chunk(0).to_numpy()
    running: Running[Loaded] = Running(int(numbers[0]))
    with running as loaded:
        if numbers[0] != numbers[-1]:
            raise DbmineError(CORRELATED)
        if next(loaded.vectors) > _LONG_RUN:
            keep_thread_state()
        mapped = loaded.row_map(*[column.chunk(0) for column in columns])
    fields = [mapped[name] if name in mapped else _nulls(len(numbers), kind) for name, kind in MAPPED.items()]
    return pa.Table.from_arrays([pa.StructArray.from_arrays(fields, fields=_FIELDS)], schema=_SCHEMA)


@functools.lru_cache(maxsize=8)
def _nulls(rows: int, kind: str) -> pa.Array:
    return pa.nulls(rows, _ARROW_TYPES[kind])

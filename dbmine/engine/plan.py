"""What a function tells the engine: which rows to read, and what it will return."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from dbmine.engine.ids import Domain
from dbmine.engine.source import Source

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray

    from dbmine.engine.threads import Threads

GROUP = "group"
"""The field that holds group codes, in the rows of a grouped input and in every page."""

VALUE_TYPES = ("BIGINT", "DOUBLE", "BOOLEAN", "VARCHAR", "BLOB")
"""The SQL types of output columns that are not ids."""

NUMBERS = "NUMBERS"
"""In place of a field's type: a STRUCT of DOUBLEs, which the driver gets as blocks of rows by columns."""

MAPPED = {"code": "INTEGER", "part": "INTEGER", "value": "DOUBLE", "values": "DOUBLE[]"}
"""What dbmine_map returns for a row. A UDF's type is fixed, so all functions share these fields."""


@dataclasses.dataclass(frozen=True)
class Input:
    """Rows to read: the template sql/<template>.sql, with `$source`, `$groups` and the fragments filled in.

    A template that numbers rows adds `$rows_before`, since a worker reads only a share of them.

    Each field is a column of that query, and is an id of some Domain, NUMBERS, or of the SQL type named. BIGINT and
    DOUBLE reach the driver as NumPy arrays, and other types as Arrow arrays.
    """

    template: str
    source: Source
    fragments: Mapping[str, str]
    fields: Mapping[str, Domain | str]
    grouped: bool = True
    keys: Sequence[str] = ()
    """The SQL of each group key, if it is not just the column of that name."""
    width: int = 0
    """About how many numbers a row holds, if they are many."""
    fold: Callable[[Threads], Fold] | None = None
    """Makes what takes the blocks as they arrive, if they are not to be kept. No field may then be an id."""
    in_parts: bool = False
    """Whether the driver reads it through `Work.parts`, so that it may be spooled, or lie on a cluster."""
    merge: str | None = None
    """If its rows sum up the source: the template that merges those of several `shares`. A cluster can then read it."""


class Fold(Protocol):
    def add(self, block: Mapping[str, Sequence[pa.Array]]) -> None:
        """Take the next rows: the vectors of each field. Only one thread calls this at a time."""


@dataclasses.dataclass(frozen=True)
class Given:
    """Ids that an argument lists. The driver reads their codes, in order, as the field `id`."""

    domain: Domain
    texts: list[str]


@dataclasses.dataclass(frozen=True)
class ListOf:
    """An output column that holds a list of ids, or at `depth` 2 a list of such lists."""

    domain: Domain
    depth: int = 1


@dataclasses.dataclass(frozen=True)
class Plan:
    inputs: Mapping[str, Input | Given]
    output: Mapping[str, Domain | ListOf | str]
    """The columns of each page."""
    select: str = "engine/select"
    """The template that turns the pages' rows, `$result`, into the function's output, starting with `$groups`."""
    fragments: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Whatever else that template needs."""
    ctes: Sequence[str] = ()
    """Definitions that the inputs and that template may read, for a table that must be read only once."""


@dataclasses.dataclass(frozen=True)
class RowPlan:
    """A whole query. It calls `dbmine_load($call, lists...)` once, and `dbmine_map(handle, fields...)` for each row."""

    template: str
    fragments: Mapping[str, str]


type RowMap = Callable[..., pa.Table]
"""From an Arrow array for each field to one STRUCT column, with some of the MAPPED fields. Threads call it at once."""


class Lists(NamedTuple):
    """A page's column of lists: row i holds `codes[offsets[i]:offsets[i + 1]]`."""

    offsets: NDArray[Any]
    codes: NDArray[Any] | Lists


type Page = Mapping[str, NDArray[Any] | Lists | pa.Array]
"""Some rows of a result: an array for each output column, with ids as codes, and for GROUP."""

type Pages = Sequence[Callable[[], Page]]
"""A result. DuckDB's threads make each page as they need it, so the whole never stands in memory twice."""

PAGE_ROWS = 1 << 15
"""A good size for a page: large enough to hide the call, small enough to stay in the processor's cache."""

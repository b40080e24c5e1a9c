"""The rows of a query as a Parquet file. Some take longer to generate than to mine, and are used several times."""

import hashlib
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
_SCRATCH = Path(__file__).with_name(".generated")


def table_of(query):
    return pq.read_table(saved(query))


def saved(query):
    """`{data}` in the query is the folder of public data."""
    path = _SCRATCH / f"{hashlib.sha256(query.encode()).hexdigest()[:16]}.parquet"
    if not path.exists():
        _SCRATCH.mkdir(exist_ok=True)
        with duckdb.connect().execute("SET enable_progress_bar = false") as con:
            rows = con.sql(query.replace("{data}", str(PUBLIC_DATA)))
            rows.write_parquet(str(partial := path.with_suffix(".partial")))
        partial.rename(path)
    return str(path)

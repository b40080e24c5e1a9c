import collections
import contextlib
import gc
import os
from pathlib import Path

import duckdb
import pytest

import dbmine
from dbmine.engine import registry
from dbmine.engine.sqltext import identifier

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
_STATE = """SELECT name, value FROM duckdb_settings() WHERE name <> 'search_path'
    UNION ALL SELECT name, value FROM duckdb_variables()
    UNION ALL SELECT database_name, path FROM duckdb_databases() ORDER BY ALL"""
_CONTENTS = """SELECT 'VIEW', database_name, schema_name, view_name FROM duckdb_views() WHERE NOT internal
    UNION ALL SELECT 'TABLE', database_name, schema_name, table_name FROM duckdb_tables()
    UNION ALL SELECT 'SEQUENCE', database_name, schema_name, sequence_name FROM duckdb_sequences()
    UNION ALL SELECT 'TYPE', database_name, schema_name, type_name FROM duckdb_types() WHERE NOT internal
    UNION ALL SELECT 'SCHEMA', database_name, schema_name, NULL FROM duckdb_schemas() WHERE NOT internal"""


def pytest_configure():
    """Settings for the processes that the suite starts."""
    # Each core has a worker, so the threads of BLAS and OpenMP would only spin.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # An installed copy of dbmine would compile every kernel again, as the cache goes by path.
    paths = [str(Path(dbmine.__file__).parent.parent), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


@pytest.fixture(scope="session")
def _spare():
    connections = []
    yield connections
    for connection, _ in connections:
        connection.close()


@pytest.fixture
def con(_spare):
    """A connection with no tables and default settings. Emptying one is much quicker than making one.

    A test that adds a macro or a UDF must make its own.
    """
    con, defaults = _spare.pop() if _spare else (new := dbmine.connect(), new.execute(_STATE).fetchall())
    yield con
    # A loaded model outlives its query, and would be taken for a leak of the next test.
    for number in list(registry._entries):
        registry.drop(number)
    with contextlib.suppress(duckdb.TransactionException):
        con.rollback()
    if con.execute("RESET threads").execute(_STATE).fetchall() != defaults:
        con.close()
        return
    for kind, *path in con.execute("USE memory.main").execute(_CONTENTS).fetchall():
        con.execute(f"DROP {kind} IF EXISTS {'.'.join(map(identifier, filter(None, path)))} CASCADE")
    _spare.append((con, defaults))


@pytest.fixture
def public():
    """The path of a public data set, as a SQL constant."""

    def path(name):
        file = PUBLIC_DATA / f"{name}.parquet"
        if not file.exists():
            pytest.skip("needs the public data sets in ../shared/data")
        return "'" + str(file).replace("'", "''") + "'"

    return path


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A client of two worker processes on loopback."""
    from places import new_cluster

    with new_cluster(tmp_path_factory.mktemp("workers")) as client:
        yield client


@pytest.fixture
def own_cluster(tmp_path_factory):
    """The same for a test that kills a worker, which Dask does not always bring back."""
    from places import new_cluster

    with new_cluster(tmp_path_factory.mktemp("workers")) as client:
        yield client


def pytest_collection_modifyitems(config, items):
    # By the end the kernels are in the cache. Earlier, each of a cluster's workers would compile its own.
    clustered = {item.path for item in items if "cluster" in item.fixturenames}
    items.sort(key=lambda item: item.path in clustered)
    if not os.environ.get("DBMINE_EVERY_PAIR"):
        _thin_matrices(config, items)
    # The modules and tests last for the whole run, so no collection need visit them.
    gc.freeze()


def _thin_matrices(config, items):
    """Of a large matrix of functions by variants, run every third diagonal. Each function and variant still occurs."""
    matrices, spare = collections.defaultdict(list), set()
    for item in items:
        if item.path.name in ("test_contract.py", "test_models.py") and hasattr(item, "callspec"):
            matrices[item.function].append(item)
    for cases in matrices.values():
        axes = {
            key: list(dict.fromkeys(repr(c.callspec.params[key]) for c in cases)) for key in cases[0].callspec.params
        }
        sizes = [len(axis) for axis in axes.values()]
        if len(sizes) == 2 and min(sizes) >= 3 and len(cases) == sizes[0] * sizes[1] > 60:
            spare |= {c for c in cases if sum(axes[key].index(repr(c.callspec.params[key])) for key in axes) % 3}
    config.hook.pytest_deselected(items=list(spare))
    items[:] = [item for item in items if item not in spare]

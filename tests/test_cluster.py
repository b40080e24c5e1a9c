"""What holds for any call on a Dask cluster. Each family's own tests compare its results."""

import os
import signal
import threading
from unittest import mock

import duckdb
import numpy as np
import pytest
from extremes import TYPES
from helpers import eventually, refused, rows, value
from places import assert_same, in_memory, on_cluster, spooled, write_files

import dbmine
from dbmine import cli
from dbmine.engine.cluster import Cluster, ClusterParts
from dbmine.engine.remote import RemoteInput
from dbmine.engine.threads import Threads
from dbmine.spec import TableFunction

COLUMNS = ", ".join(f"hash(range, {x}) % 100000 / 1000 + 30 * (range % 2) AS x{x}" for x in range(8))
SOURCE = f"SELECT {COLUMNS}, range % 2 AS y, range // 5 AS basket, hash(range) % 30 AS item FROM range(200000)"
FEATURES = "exclude := ['basket', 'item']"
CALLS = [
    f"kmeans({{}}, k := 3, {FEATURES})",
    f"logistic_regression({{}}, 'y', {FEATURES})",
    f"linear_regression({{}}, 'y', {FEATURES})",
    f"naive_bayes({{}}, 'y', {FEATURES})",
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("rows"), SOURCE, 4)


def task_count(client):
    return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


@pytest.mark.parametrize("call", CALLS)
def test_every_worker_works_and_no_rows_pass_through_the_client(call, files, cluster):
    def tasks_run():
        return cluster.run(lambda dask_worker: dask_worker.state.executed_count)

    def counted(module, name, size):
        plain = getattr(module, name)
        return mock.patch.object(module, name, lambda *a, **k: (moved.append(size(a)), plain(*a, **k))[1])

    from distributed.comm import tcp
    from distributed.utils import nbytes

    moved, before = [], tasks_run()
    # The scheduler runs in this process too, so this counts what either of them receives.
    with counted(tcp, "from_frames", lambda arguments: sum(map(nbytes, arguments[0]))):
        assert on_cluster(f"FROM {call.format(files)}", cluster)
    assert 0 < sum(moved) < 200_000 * 9 * 8 / 5
    assert all(count > before[worker] for worker, count in tasks_run().items())
    assert eventually(lambda: task_count(cluster) == 0)


@pytest.mark.parametrize(("call", "passes"), [(CALLS[0], 16), (CALLS[1], 14), (CALLS[2], 5), (CALLS[3], 1)])
def test_a_worker_is_killed_mid_run(call, passes, files, own_cluster):
    query, results, pids = f"FROM {call.format(files)} ORDER BY ALL", Cluster.results, own_cluster.run(os.getpid)
    held = []

    def kill_one(self, futures):
        if wait.call_count == passes:
            eventually(lambda: any(own_cluster.has_what().values()))
            worker, keys = max(own_cluster.has_what().items(), key=lambda pair: len(pair[1]))
            held.extend(keys)
            os.kill(pids[worker], signal.SIGKILL)
        return results(self, futures)

    with mock.patch.object(Cluster, "results", autospec=True, side_effect=kill_one) as wait:
        found = on_cluster(query, own_cluster)
    assert held
    assert_same(found, in_memory(query))


def test_many_blocks_are_shuffled_in_two_stages(cluster, monkeypatch):
    monkeypatch.setattr("dbmine.engine.cluster._MOST_DIRECT", 1)
    threads, numbers = Threads(1), np.arange(2000)
    on = Cluster(cluster, threads)
    parts = ClusterParts(on, on.each(lambda own: ({"n": own}, None), np.array_split(numbers, 18)))
    with mock.patch.object(on, "map", wraps=on.map) as sent:
        parts = parts.shuffle(lambda block: block["n"] * 7 % 22, 23)
    assert parts.map(lambda block: block["n"].tolist()) == [numbers[numbers * 7 % 22 == n].tolist() for n in range(23)]
    assert sum(len(call.args[1]) for call in sent.call_args_list) < 18 * 22
    threads.cancel()


def test_an_interrupt_frees_the_cluster(files, cluster):
    with dbmine.connect(cluster=cluster) as con:
        threading.Thread(target=lambda: eventually(lambda: task_count(cluster)) and con.interrupt()).start()
        with pytest.raises(duckdb.InterruptException):
            rows(con, f"FROM gaussian_mixture({files}, k := 9, iterations := 1000000)")
        assert eventually(lambda: task_count(cluster) == 0)
        assert value(con, "SELECT 1") == 1


def test_an_interrupt_ends_the_reading_of_ids_that_sql_compares(cluster, tmp_path):
    duckdb.sql("SELECT current_date AS src, src + 1 AS dst").to_parquet(path := f"{tmp_path}/days.parquet")
    stopped = []

    def read_until_stopped(self):
        flag = self._cluster._threads.stop
        # The job must outlast the sweeper's patience for as long as the query waits.
        stopped.append(eventually(lambda: flag[0], 0.8))
        con.interrupt()
        stopped.append(eventually(lambda: flag[0], 10))

    with dbmine.connect(cluster=cluster) as con, mock.patch.object(RemoteInput, "read", read_until_stopped):
        with pytest.raises(duckdb.InterruptException):
            rows(con, f"FROM pagerank('{path}')")
        assert eventually(lambda: stopped == [0, 1])


def test_workers_read_files_as_the_connection_does(cluster, tmp_path, monkeypatch):
    """Relative paths, partition columns, types that differ among files, an empty file, and the time zone."""
    monkeypatch.chdir(tmp_path)
    for number, (kind, count) in enumerate([("DOUBLE", 50), ("INTEGER", 70), ("DOUBLE", 0)]):
        (folder := tmp_path / f"it's/day={'x' if number == 1 else number}").mkdir(parents=True)
        moment = "TIMESTAMPTZ '2024-01-01 00:00:00+00' + INTERVAL (range % 2) DAY"
        duckdb.sql(f"SELECT (range * 1.5)::{kind} AS x, {moment} AS y FROM range({count})").to_parquet(
            str(folder / "rows.parquet")
        )
    query = "SELECT * REPLACE (class::VARCHAR AS class) FROM naive_bayes_counts('it''s/*/*.parquet', 'y') ORDER BY ALL"
    query = f"SET TimeZone = 'Asia/Tokyo'; {query}"
    assert_same(on_cluster(query, cluster), in_memory(query))


def test_names_are_neither_patterns_nor_partitions(cluster, tmp_path, monkeypatch):
    (folder := tmp_path / "x=5").mkdir()
    monkeypatch.chdir(folder)
    for x, name in enumerate(["p[1]", "p1", "p?", "p*"]):
        duckdb.sql(f"SELECT {x} AS x, 'a' AS y UNION ALL SELECT 9, 'b'").to_parquet(f"{name}.parquet")
    query = "FROM naive_bayes_counts('*.parquet', 'y') ORDER BY ALL"
    assert_same(on_cluster(query, cluster), in_memory(query))


def test_a_path_may_go_up_from_a_link(cluster, tmp_path):
    (tmp_path / "real" / "inner").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "real" / "inner")
    for folder, first in [(tmp_path, 1), (tmp_path / "real", 2)]:
        duckdb.sql(f"SELECT {first} + range AS x, x % 2 AS y FROM range(5)").to_parquet(f"{folder}/0.parquet")
    query = f"FROM naive_bayes_counts('{tmp_path}/link/../0.parquet', 'y') ORDER BY ALL"
    assert_same(on_cluster(query, cluster), in_memory(query))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: duckdb.sql("SELECT 1 AS x, 1 AS y FROM range(8)").to_parquet(path), "8 rows in place of 5"),
        (os.unlink, "must see the files at the same paths"),
    ],
)
def test_a_file_changes_before_workers_read_it(change, message, cluster, tmp_path):
    duckdb.sql("SELECT range AS x, x % 2 AS y FROM range(5)").to_parquet(path := f"{tmp_path}/0.parquet")
    merged = RemoteInput.merged
    with mock.patch.object(RemoteInput, "merged", lambda self: change(path) or merged(self)), refused(message):
        on_cluster(f"FROM naive_bayes('{path}', 'y')", cluster)


def test_workers_of_another_version_are_refused(files, cluster):
    with mock.patch.object(dbmine, "__version__", "0.0"), refused("a worker has dbmine .* the client has dbmine 0.0 "):
        on_cluster(f"FROM {CALLS[3].format(files)}", cluster)


def test_extreme_ids_give_the_results_of_memory(cluster, tmp_path):
    """Arrow compares the doubles, and SQL the dates."""

    def drawn(kind, salt):
        ids = [f"({one})::{kind}" for one in [*TYPES[kind][1], "NULL"]]
        return f"[{', '.join(ids)}][1 + (hash(range * 3 + {salt}) % {len(ids)})::INTEGER]"

    columns = f"{drawn('DOUBLE', 0)} AS src, {drawn('DOUBLE', 1)} AS dst, {drawn('DATE', 2)} AS day"
    files = write_files(tmp_path, f"SELECT {columns} FROM range(300)", 2)
    query = f"""SELECT (day, node)::VARCHAR, rank FROM pagerank({files}, group_by := ['day']) UNION ALL
        SELECT items::VARCHAR, count FROM fpgrowth({files}, 'src', 'dst', min_count := 2, max_size := 2) ORDER BY 1"""
    expected = in_memory(query)
    assert_same(on_cluster(query, cluster), expected)
    with mock.patch.object(TableFunction, "most_resident", 0):
        assert_same(spooled(query, tmp_path), expected)


def test_long_lists_make_small_shares(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("dbmine.engine.remote.CAPACITY", 800_000)
    files = write_files(tmp_path, "SELECT list_resize([range % 3], 100, 0) AS x FROM range(6000)", 1)
    with mock.patch.object(Cluster, "each", autospec=True, side_effect=Cluster.each) as each:
        assert on_cluster(f"FROM pca({files})", cluster)
    assert len(each.call_args_list[0].args[2]) == 6


def test_no_rows_and_no_files(cluster, tmp_path):
    with refused("kmeans: the source has no rows"):
        on_cluster(f"FROM kmeans({write_files(tmp_path, 'SELECT 1 AS x WHERE false')}, k := 1)", cluster)
    with refused("No files found"):
        on_cluster(f"FROM kmeans('{tmp_path}/none/*.parquet', k := 1)", cluster)


def test_other_functions_and_sources_run_locally(files, cluster):
    with dbmine.connect(cluster=cluster) as con, mock.patch.object(cluster, "map", side_effect=AssertionError):
        assert rows(con, f"FROM cart({files}, 'y', max_depth := 1, prune := 'none')")
        assert rows(con, f"WITH some_rows AS (FROM {files} WHERE x0 < 9) FROM kmeans(some_rows, k := 2)")
        assert rows(con, f"DESCRIBE FROM kmeans({files}, k := 2)")


def test_a_table_may_be_named_like_a_file(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    query = "SELECT DISTINCT class FROM naive_bayes_counts('{}.parquet', 'y') ORDER BY ALL"
    for name in ("raw", "it's.v2"):
        duckdb.sql("SELECT range AS x, x % 2 AS y FROM range(4)").to_parquet(f"{name}.parquet")
        assert on_cluster(query.format(name.replace("'", "''")), cluster) == [(0,), (1,)]
    with dbmine.connect(cluster=cluster) as con:
        con.execute("CREATE TABLE others AS SELECT x, y + 5 AS y FROM 'raw.parquet'")
        for name in ("raw", '"no file"'):
            con.execute(f"CREATE SCHEMA {name}; CREATE TABLE {name}.parquet AS FROM others")
            assert rows(con, query.format(name)) == [(5,), (6,)]


def test_from_cursors_wrappers_and_the_shell(files, cluster, capsys):
    query = f"WITH model AS (FROM linear_regression({files}, 'y')) SELECT count(*) AS n FROM coefficients(model)"
    with (
        dbmine.connect(cluster=cluster) as con,
        mock.patch.object(Cluster, "__init__", autospec=True, side_effect=Cluster.__init__) as used,
    ):
        assert value(dbmine.register(con), query) == 11
        assert rows(con.cursor(), f"FROM dbmine.pca({files})")
        assert dbmine.pca(files.strip("'"), con=con)
        assert cli.main(["--cluster", cluster.scheduler.address, "--format", "csv", "-c", query]) == 0
    assert (used.call_count, capsys.readouterr().out.split()) == (4, ["n", "11"])


def test_mistakes(files, cluster):
    import distributed

    with pytest.raises(TypeError, match=r"cluster must be a dask\.distributed\.Client, not a str"):
        dbmine.connect(cluster=cluster.scheduler.address)
    with distributed.Client(cluster.scheduler.address, set_as_default=False) as closed:
        con = dbmine.connect(cluster=closed)
    with refused("kmeans: the Dask client is closed"):
        rows(con, f"FROM kmeans({files}, k := 2)")

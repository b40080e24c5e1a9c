"""What becomes of rows that do not fit in memory_limit."""

import contextlib
import os
import re
import resource
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from helpers import eventually, refused, rows, value
from places import in_memory, limited, spooled

from dbmine.engine.intake import Intake
from dbmine.engine.memory import Memory
from dbmine.engine.parts import NUMBER, START, LocalParts
from dbmine.engine.spool import Stored
from dbmine.engine.threads import Threads
from dbmine.errors import ResourceError
from dbmine.spec import CATALOGUE

POINTS = "WITH points AS (SELECT hash(range) % 1000 AS x, hash(-range) % 997 AS y, range % 2 AS z FROM range(600000))"
KMEANS = f"{POINTS} FROM kmeans(points, k := 2)"
ENDLESS = f"{POINTS} FROM gaussian_mixture(points, k := 9, iterations := 1000000)"
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="looks for open files in /proc")


def spool_files(directory):
    """The status of this process's open files there, which have no names."""
    found = []
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found += [link.stat()] if os.readlink(link).startswith(str(directory)) else []
    return found


@needs_linux
class TestFiles:
    def test_they_go_after_success(self, tmp_path):
        assert spooled(KMEANS, tmp_path) == in_memory(KMEANS)
        assert eventually(lambda: not spool_files(tmp_path))
        assert not list(tmp_path.iterdir())

    def test_they_go_after_an_error(self, tmp_path):
        with limited(tmp_path) as con:
            with refused("k is 3, but the number of distinct rows is 2"):
                rows(con, KMEANS.replace("% 1000", "% 1").replace("% 997", "% 1").replace("k := 2", "k := 3"))
            assert eventually(lambda: not spool_files(tmp_path))

    @pytest.mark.parametrize("query", [ENDLESS, KMEANS.replace("600000", "1000000000")], ids=["fitting", "reading"])
    def test_they_are_private_and_go_after_an_interrupt(self, tmp_path, query):
        seen = []

        def interrupt():
            eventually(lambda: seen.extend(spool_files(tmp_path)) or seen)
            time.sleep(0.3)
            con.interrupt()

        with limited(tmp_path) as con:
            threading.Thread(target=interrupt).start()
            with pytest.raises(duckdb.InterruptException):
                rows(con, query)
            assert {(stat.S_IMODE(file.st_mode), file.st_nlink) for file in seen} == {(0o600, 0)}
            assert value(con, "SELECT 1") == 1
            assert eventually(lambda: not spool_files(tmp_path))


class TestNoRoom:
    def test_a_full_disk(self, tmp_path):
        """A limit on a file's size fails a write as a full disk does."""
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        with limited(tmp_path) as con:
            rows(con, KMEANS)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, before[1]))
            try:
                with refused("kmeans: .* cannot be written to the temporary directory .*: File too large. Free some"):
                    rows(con, KMEANS)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, before)
            assert rows(con, KMEANS)

    def test_it_is_no_reason_to_skip_a_group(self, tmp_path):
        with limited(tmp_path) as con, refused("neither in memory_limit nor in the 9 MB of max_temp_directory_size"):
            con.execute("SET max_temp_directory_size = '9MB'")
            rows(con, f"{POINTS} FROM kmeans(points, k := 2, group_by := ['z'], on_group_error := 'skip')")

    def test_a_tenth_of_the_free_disk_is_left_by_default(self, tmp_path, monkeypatch):
        monkeypatch.setattr("shutil.disk_usage", lambda _: mock.Mock(free=1_000))
        memory = Memory(1, str(tmp_path))
        kept = memory.stow(np.zeros(900, np.uint8))
        with pytest.raises(ResourceError, match="max_temp_directory_size"):
            memory.stow(np.zeros(1, np.uint8))
        assert isinstance(kept, Stored)

    def test_no_directory(self, tmp_path):
        with limited(tmp_path) as con, refused("temp_directory is empty"):
            rows(con.execute("SET temp_directory = ''"), KMEANS)

    def test_rows_that_fit_the_limit_need_none(self, con, monkeypatch):
        monkeypatch.setattr(CATALOGUE["pca"], "most_resident", 1)
        assert len(rows(con.execute("SET temp_directory = ''"), f"{POINTS} FROM pca(points, group_by := ['z'])")) == 2


class TestRefusals:
    @pytest.mark.parametrize(
        "call",
        ["knn(points, 'z')", "cart(points, 'z', max_depth := 1, group_by := ['one'])", "train_test_split(points)"],
    )
    def test_the_size_that_is_asked_for_is_enough(self, tmp_path, call):
        query = f"{POINTS.replace(' FROM', ', 1 AS one FROM')} SELECT count(*) FROM {call}"
        with limited(tmp_path, "20MB") as con:
            with refused(r"needs .* 600,000 rows at once, which would take about \d+ MB .* is 20 MB") as error:
                rows(con, query)
            [size] = re.findall(r"about (\d+) MB", str(error.value))
            assert value(con.execute(f"SET memory_limit = '{int(size) + 1}MB'"), query)

    def test_a_column_for_each_level(self, tmp_path):
        with limited(tmp_path) as con, refused("with a column for each level, the table would take about 81 MB"):
            rows(con, "WITH t AS (SELECT 'v' || range % 200 AS c, range % 2 AS y FROM range(50100)) FROM knn(t, 'y')")

    @pytest.mark.parametrize("call", ["kmeans(t, k := 2)", "linear_regression(t, 'x')"])
    def test_too_many_distinct_values(self, tmp_path, call):
        columns = "repeat(md5(nullif(range // {}, 5)::VARCHAR), 4) AS code, range % 9 AS x, range % 7 AS z"
        query = f"""WITH t AS (SELECT {columns} FROM range(200000)), m AS (FROM {call})
            SELECT value FROM model_info(m) WHERE key = 'left_out'"""
        with limited(tmp_path, "12MB") as con:
            assert rows(con, query.format(1)) == [("code (a key)",)]
            with refused("the distinct values of column 'code' would take .* leave the col"):
                rows(con, query.format(2))


@needs_linux
def test_memory_does_not_follow_the_rows(tmp_path):
    """240 MB of rows, after a few have loaded the kernels."""
    call = "kmeans(t, k := 2, iterations := 2)"
    columns = ", ".join(f"(range * {2 * x + 3} % 1009)::DOUBLE AS x{x}" for x in range(9))
    code = f"""if True:
        import re, dbmine
        con = dbmine.connect(config=dict(memory_limit="60MB", temp_directory={str(tmp_path)!r}, threads=2))
        con.execute("SET enable_progress_bar = false")
        for count in (400_000, 3_000_000):
            con.sql(f"WITH t AS (SELECT {columns}, range % 3 AS part FROM range({{count}})) FROM {call}").fetchall()
            print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])"""
    few, many = map(int, subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split())
    assert many - few < 80_000


def test_long_texts_and_lists_come_in_blocks_of_few_rows(con):
    con.execute("CREATE TABLE t AS SELECT n // 2 AS basket, repeat('x', 5000) || n % 2 AS item FROM range(9000) t(n)")
    with mock.patch.object(Intake, "add", autospec=True, side_effect=Intake.add) as add:
        assert value(con, "SELECT count(*) FROM fpgrowth(t)") == 3
    assert max(len(call.args[2]) for call in add.call_args_list) <= 2


@pytest.mark.parametrize("seed", range(8))
def test_parts_keep_their_rows_through_cuts_shuffles_and_changes(seed, tmp_path):
    random = np.random.default_rng(seed)
    threads = Threads(2, memory=Memory(int(random.choice([1, 1 << 16, 1 << 30])), str(tmp_path)))
    numbers = np.arange(int(random.integers(1, 5000)))

    def block(own):
        arrays = {"n": own.copy(), "pair": np.c_[own, -own], "text": pa.array(map(str, own), pa.large_string())}
        return {name: threads.memory.stow(array) for name, array in arrays.items()}

    def double(block):
        block["n"] *= 2

    parts = LocalParts([block(own) for own in np.array_split(numbers, min(len(numbers), 40))], threads)
    assert isinstance(parts.blocks[-1]["n"], Stored) == threads.memory.has_spooled
    bounds = [0, *np.sort(random.integers(0, len(numbers), 5)).tolist(), len(numbers)]
    parts = parts.cut(bounds)
    assert parts.map(lambda block: block[START]) == bounds[:-1]
    parts.map(double, writes=["n"])
    parts = parts.shuffle(lambda block: block["pair"][:, 0] % 20 - 1, 19)
    for block in parts.map(dict):
        own = numbers[numbers % 20 - 1 == block[NUMBER]]
        assert (block["n"].tolist(), block["pair"][:, 1].tolist()) == ((2 * own).tolist(), (-own).tolist())
        assert block["text"].to_pylist() == list(map(str, own))
    assert parts.reduce(lambda block: [block[NUMBER]]) == list(range(19))
    threads.cancel()

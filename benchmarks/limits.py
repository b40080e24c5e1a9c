"""What a race does not show: start-up, small calls, groups, growth with size, and memory."""

import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

from benchmarks.files import saved
from benchmarks.race import Race, timed
from benchmarks.report import judged
from benchmarks.tables import size
from dbmine.engine.sqltext import literal

COLUMNS = ["Function", "First call", "New process", "1,000 rows", "1,000 groups"]
COLUMNS += ["Rows", "Growth", "Peak memory", "Its limit"]

_IMPORT = """
import time, duckdb, pyarrow
start = time.perf_counter()
import dbmine
dbmine.connect()
print(time.perf_counter() - start)"""

# Run in a new process, on Linux, where writing 5 to clear_refs resets the peak.
_LARGE = """
import json, re, sys, time, dbmine
source, small, call = json.loads(sys.argv[1])
def status(field):
    return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
def run():
    con.execute("DROP TABLE IF EXISTS result")
    start = time.perf_counter()
    con.execute(f"CREATE TABLE result AS FROM {call}")
    return time.perf_counter() - start
con = dbmine.connect().execute(f"SET enable_progress_bar = false; CREATE TABLE source AS FROM {small}")
run()
con.execute(f"DROP TABLE source; SET allocator_flush_threshold = '1MB'; CREATE TABLE source AS FROM {source}")
open("/proc/self/clear_refs", "w").write("5")
before = status("VmRSS")
seconds = run()
peak = status("VmHWM") - before
con.execute("RESET allocator_flush_threshold")
sizes = [sum(batch.nbytes for batch in con.table(name).to_arrow_reader()) for name in ("source", "result")]
print(json.dumps([min(seconds, run()) if seconds < 4 else seconds, peak, *sizes]))"""


@dataclasses.dataclass(frozen=True)
class Subject:
    """A function to measure, on generated data of any size."""

    name: str
    source: Callable[[int], str]
    options: str
    grouped: Callable[[int], str]
    """The same, with a column `part` that splits it into 1,000 groups."""
    group_options: str
    """Options under which the groups together give about as many rows as one call does."""
    rows: int = 1_000_000
    memory: Callable[[int, int, int], float] = lambda rows, size, output: 3 * size + output
    """The limit in bytes, from the number of rows and the bytes of input and output."""

    def call(self, *options):
        return f"{self.name}({', '.join(filter(None, ['source', *options]))})"


def importing():
    seconds = statistics.median(float(_python("-c", _IMPORT)) for _ in range(5))
    return f"`import dbmine; dbmine.connect()`, after DuckDB and Arrow: {judged(f'{seconds:.2f} s', seconds <= 0.3)}."


def row(subject):
    call, few, many = subject.call(subject.options), subject.source(1000), 10 * subject.rows
    with tempfile.TemporaryDirectory() as cache:
        query = f"WITH source AS (FROM {literal(saved(few))}) FROM {call}"
        first, *later = (_shell(query, cache) for _ in range(4))
    process = statistics.median(later)
    [small] = _seconds(few, [call], 21)
    whole, grouped = _seconds(
        subject.grouped(subject.rows), [call, subject.call(subject.group_options, "group_by := ['part']")]
    )
    [tenth] = _seconds(subject.source(subject.rows), [call])
    files = [literal(saved(source)) for source in (subject.source(many), few)]
    seconds, peak, *sizes = json.loads(_python("-c", _LARGE, json.dumps([*files, call])))
    limit = subject.memory(many, *sizes)
    return (
        subject.name,
        judged(f"{first:.1f} s", first <= 10),
        judged(f"{process:.2f} s", process <= 1.5),
        judged(f"{1000 * small:.1f} ms", small <= 0.02),
        judged(f"{grouped / whole:.1f}x", grouped <= 2 * whole),
        size(many),
        judged(f"{seconds / tenth:.1f}x", seconds <= 13 * tenth),
        judged(f"{peak / 1e6:,.0f} MB", peak <= limit),
        f"{limit / 1e6:,.0f} MB",
    )


def _seconds(source, calls, rounds=3):
    """Each call's median time, after one to warm up."""
    races, medians = [Race("", "", source, call, {}, None) for call in calls], []
    with races[0].connect() as con:
        for race in races:
            times = [timed(con, race.ours)]
            times += [timed(con, race.ours) for _ in range(rounds if times[0] < 1.5 else 1)]
            medians.append(statistics.median(times[1:]))
    return medians


def _python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def _shell(query, cache):
    start = time.perf_counter()
    _python("-m", "dbmine", "--format", "csv", "-c", query, NUMBA_CACHE_DIR=cache)
    return time.perf_counter() - start

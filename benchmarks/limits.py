"""What a race does not show: start-up, small calls, groups, memory, and growth with size."""

import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

from benchmarks.race import Race, timed

_IMPORT = """
import time, duckdb, pyarrow
start = time.perf_counter()
import dbmine
dbmine.connect()
print(time.perf_counter() - start)"""

# Run in a new process, on Linux, where writing 5 to clear_refs resets the peak.
_MEMORY = """
import json, re, sys, dbmine
source, small, call = json.loads(sys.argv[1])
def status(field):
    return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
con = dbmine.connect().execute("SET enable_progress_bar = false")
con.execute(f"CREATE TABLE source AS {small}; CREATE TABLE result AS FROM {call}; DROP TABLE result; DROP TABLE source")
con.execute(f"SET allocator_flush_threshold = '1MB'; CREATE TABLE source AS {source}")
open("/proc/self/clear_refs", "w").write("5")
before = status("VmRSS")
con.execute(f"CREATE TABLE result AS FROM {call}")
peak = status("VmHWM") - before
print(peak, *(sum(batch.nbytes for batch in con.table(name).to_arrow_reader()) for name in ("source", "result")))"""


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
    growth: str = ""
    memory: Callable[[int, int, int], float] = lambda rows, size, output: 3 * size + output
    """The limit in bytes, from the number of rows and the bytes of input and output."""

    def call(self, options=None):
        return f"{self.name}({', '.join(filter(None, ['source', self.options if options is None else options]))})"


def measures(families):
    subjects = [subject for family in families for subject in family.SUBJECTS]
    yield "`import dbmine; dbmine.connect()`, after DuckDB and Arrow", f"{_median(_printed, _IMPORT):.2f} s", "0.3 s"
    for subject in subjects:
        name = f"`{subject.name}`"
        query = f"WITH source AS ({subject.source(1000)}) FROM {subject.call()}"
        first = f"import dbmine; dbmine.connect().sql({query!r}).fetchall()"
        with tempfile.TemporaryDirectory() as cache:
            yield f"{name}: the first call after installing", f"{_process(first, cache):.1f} s", "10 s"
            yield f"{name}: a new process, to its result", f"{_median(_process, first, cache):.2f} s", "1.5 s"
        yield f"{name}: 1,000 rows", f"{1000 * _seconds(subject.source(1000), subject.call(), 21):.1f} ms", "20 ms"
        source = subject.grouped(subject.rows)
        whole = _seconds(source, subject.call())
        grouped = _seconds(
            source, subject.call(", ".join(filter(None, [subject.group_options, "group_by := ['part']"])))
        )
        yield f"{name}: 1,000 groups against one, {subject.rows:,} rows", f"{grouped / whole:.1f}x", "2x"
        large = subject.source(10 * subject.rows)
        growth = _seconds(large, subject.call()) / _seconds(subject.source(subject.rows), subject.call())
        yield f"{name}: time for {10 * subject.rows:,} rows against a tenth", f"{growth:.1f}x", subject.growth
        peak, size, output = map(
            int, _python(_MEMORY, json.dumps([large, subject.source(1000), subject.call()])).split()
        )
        yield (
            f"{name}: peak memory there",
            f"{peak / 1e6:,.0f} MB",
            f"{subject.memory(10 * subject.rows, size, output) / 1e6:,.0f} MB",
        )


def _seconds(source, call, rounds=5):
    race = Race("", "", source, call, {}, None)
    with race.connect() as con:
        return statistics.median([timed(con, race.ours) for _ in range(rounds + 1)][1:])


def _median(measure, *arguments):
    return statistics.median(measure(*arguments) for _ in range(5))


def _python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def _printed(code):
    return float(_python(code))


def _process(code, cache):
    start = time.perf_counter()
    _python(code, NUMBA_CACHE_DIR=cache)
    return time.perf_counter() - start

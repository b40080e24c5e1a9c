"""Inputs of 3 GB and more, read from Parquet: with memory_limit = '500MB', and with the default. Needs Linux."""

import dataclasses
import json
import subprocess
import sys
import tempfile

from benchmarks.files import saved
from benchmarks.report import judged

COLUMNS = ["Function", "Data", "Default limit", "With 500 MB", "Time ratio"]
_RUN = """
import json, re, sys, time, dbmine
call, small, large, summary, settings = json.loads(sys.argv[1])
con = dbmine.connect(config=settings).execute("SET enable_progress_bar = false")
con.execute(f"CREATE TABLE warm AS FROM {call.replace('source', repr(small), 1)}")
start = time.perf_counter()
con.execute(f"CREATE TABLE result AS FROM {call.replace('source', repr(large), 1)}")
seconds = time.perf_counter() - start
peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(json.dumps([seconds, peak, con.execute(summary).fetchall()[0]]))"""


@dataclasses.dataclass(frozen=True)
class Large:
    """A family lists these as LARGE."""

    call: str
    """With `source` as its first argument."""
    data: str
    source: str
    summary: str
    """A query for one row of numbers from the table `result`, in which the two runs must agree."""


def row(case):
    large = saved(case.source)
    with tempfile.TemporaryDirectory() as directory:
        free, held = (_run(case, large, directory, limit) for limit in (None, "500MB"))
    assert all(abs(a - b) <= 1e-9 * abs(a) for a, b in zip(free[2], held[2], strict=True)), (free, held)
    default, limited = (f"{seconds:.1f} s, {peak / 1e9:.2f} GB" for seconds, peak, _ in (free, held))
    ratio = held[0] / free[0]
    return (
        case.call.partition("(")[0],
        case.data,
        default,
        judged(limited, held[1] <= 1.2e9),
        judged(f"{ratio:.2f}x", ratio <= 3),
    )


def _run(case, large, directory, limit):
    small = saved(f"FROM '{large}' LIMIT 200000")
    settings = {"temp_directory": f"{directory}/spool"} | ({"memory_limit": limit} if limit else {})
    command = [sys.executable, "-c", _RUN, json.dumps([case.call, small, large, case.summary, settings])]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

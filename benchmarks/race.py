"""A race: contestants turn the table `source` into the table `result`, in turn, and their answers are checked."""

import dataclasses
import gc
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from unittest import mock

import pyarrow as pa

import dbmine
from benchmarks.files import PUBLIC_DATA, saved
from dbmine.algorithms.linear.stream import Stream
from dbmine.engine.sqltext import literal
from dbmine.spec import CATALOGUE, RowFunction

ROUNDS = 3
# A race also ends once the peers have had this long.
ENOUGH_SECONDS = 2
# What a trial's first run may take beyond the others.
WARMING_SECONDS, TRAINING_SECONDS = 1.5, 5


@dataclasses.dataclass(frozen=True)
class Race:
    job: str
    data: str
    source: str
    """The query that makes the table `source`. `{data}` is the folder of public data."""
    call: str
    peers: dict[str, Callable]
    """Each takes a connection, reads `source`, and creates `result`. The likeliest to be quick comes first."""
    answer: Callable
    """Takes a connection, and reads from `result` what must agree."""
    agree: Callable = lambda ours, theirs: ours == theirs
    setup: str = ""
    """SQL that prepares for dbmine's call, and is not timed."""
    select: str = "*"
    target: float = 2
    in_parquet: bool = False
    """Whether every contestant reads the file, through a view."""

    @property
    def available(self):
        return "{data}" not in self.source or PUBLIC_DATA.exists()

    @property
    def scores(self):
        return self.job in ("predict", "to_sql")

    def connect(self):
        con = dbmine.connect().execute("SET enable_progress_bar = false")
        kind = "VIEW" if self.in_parquet else "TABLE"
        return con.execute(f"CREATE {kind} source AS FROM {literal(saved(self.source))}; {self.setup}")

    def ours(self, con):
        if self.call.startswith("to_sql"):
            [(expression,)] = con.execute(f"FROM {self.call}").fetchall()
            con.execute(f"CREATE TABLE result AS SELECT {self.select}, {expression} AS prediction FROM source")
            return
        con.execute(f"CREATE TABLE result AS SELECT {self.select} FROM {self.call}")


@dataclasses.dataclass(frozen=True)
class Outcome:
    ours: float
    transfer: float
    peers: dict[str, float]

    @property
    def rival(self):
        return min(self.peers, key=self.peers.get)

    @property
    def ratio(self):
        return self.peers[self.rival] / self.ours


def write_back(con, columns, select="*"):
    """Create `result` from a peer's arrays, in batches so that DuckDB can use every thread."""
    table = pa.table(columns)
    con.register("peer_rows", pa.Table.from_batches(table.to_batches(122_880), table.schema))
    con.execute(f"CREATE TABLE result AS SELECT {select} FROM peer_rows")
    con.unregister("peer_rows")


def write_predictions(con, source, columns):
    """Create `result` from the source's rows and a peer's new columns."""
    write_back(con, dict(zip(source.column_names, source.columns, strict=True)) | columns)


def timed(con, contestant):
    con.execute("DROP TABLE IF EXISTS result")
    gc.collect()
    start = time.perf_counter()
    contestant(con)
    return time.perf_counter() - start


def run(race):
    with race.connect() as con:
        ours, transfer, theirs, replay = [], [], {}, _replay(race, con)
        answer = race.answer(con)
        for name, peer in race.peers.items():
            if theirs and not _is_serious(race, peer, min(map(min, theirs.values()))):
                continue
            # A first run is cold, as dbmine's was, and a peer that scores trains its model then.
            timed(con, peer)
            if not race.agree(answer, race.answer(con)):
                raise AssertionError(f"{race.job} on {race.data}: {name} gives {race.answer(con)}, and dbmine {answer}")
            theirs[name] = [timed(con, peer)]
        best = min(map(min, theirs.values()))
        theirs = {name: times for name, times in theirs.items() if times[0] <= _in_reach(best)}
        for done in range(ROUNDS):
            ours.append(timed(con, race.ours))
            transfer.append(timed(con, replay))
            if done < ROUNDS - 1 and sum(map(sum, theirs.values())) < ENOUGH_SECONDS:
                for name, times in theirs.items():
                    times.append(timed(con, race.peers[name]))
            elif sum(ours) > ENOUGH_SECONDS / 2:
                break
    medians = {name: statistics.median(times) for name, times in theirs.items()}
    return Outcome(statistics.median(ours), statistics.median(transfer), medians)


def _replay(race, con):
    """A contestant that moves the same rows in and out of dbmine's engine, but computes nothing: its pages are kept.

    Making it runs the true call once, which also warms that.
    """
    function = CATALOGUE[race.call.partition("(")[0]]
    if issubclass(function, RowFunction):
        timed(con, race.ours)
        return _replay_rows(race, function)
    run, kept = function.run, []

    def replay(call, work):
        return [partial(dict, page) for page in kept]

    def record(call, work):
        kept.extend(page() for page in run(call, work))
        return replay(call, work)

    def discard(stream, block):
        """One-pass models do their work as the rows arrive."""

    def contestant(con):
        with mock.patch.object(function, "run", replay), mock.patch.object(Stream, "add", discard):
            race.ours(con)

    with mock.patch.object(function, "run", record):
        timed(con, race.ours)
    return contestant


def _replay_rows(race, function):
    """The same for a function that maps rows: every vector gets the answer of the first of its size."""
    load = function.load

    def load_once(*arguments):
        row_map, kept = load(*arguments), {}
        return lambda *arrays: kept.get(len(arrays[0])) or kept.setdefault(len(arrays[0]), row_map(*arrays))

    def contestant(con):
        with mock.patch.object(function, "load", load_once):
            race.ours(con)

    return contestant


def _in_reach(best):
    """A peer that takes longer than this sits out."""
    return best + max(min(best, 0.25), best / 4)


def _is_serious(race, peer, best):
    """Try a peer in a process of its own, since some take minutes on some data and cannot be interrupted."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*(name for name in sys.modules if name.startswith("benchmarks.")), "pandas"])
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_trial, args=(race.source, race.in_parquet, peer, sender))
    process.start()
    sender.close()
    try:
        receiver.recv()
        for allowance in (TRAINING_SECONDS if race.scores else WARMING_SECONDS, 0):
            if not receiver.poll(allowance + _in_reach(best) + 0.1):
                break
            if receiver.recv() <= _in_reach(best):
                return True
        return False
    finally:
        process.kill()
        process.join()


def _trial(source, in_parquet, peer, sender):
    con = Race("", "", source, "", {}, None, in_parquet=in_parquet).connect()
    gc.freeze()
    sender.send("ready")
    for _ in range(2):
        sender.send(timed(con, peer))

"""Sequential patterns against rusket, whose steps hold one item each, and against effspm."""

import itertools
from functools import partial

import effspm
import numpy as np
import pyarrow as pa
from rusket import _rusket
from scipy import sparse

from benchmarks.limits import Subject
from benchmarks.patterns import encode, lists, public, python_lists
from benchmarks.race import Race, write_back


def read(con):
    """The events in order, without repeats: each sequence's start, the items, which begin a step, and their values."""
    table = con.sql("SELECT sequence, time, item FROM source").to_arrow_table()
    (sequences, _), (items, values) = encode(table["sequence"]), encode(table["item"])
    times = table["time"].cast(pa.int64()).to_numpy()
    times = times - times.min()
    if times.max() >= 1 << 20:
        times = np.unique(times, return_inverse=True)[1]
    span, width = int(times.max()) + 1, int(items.max()) + 1
    keys = (sequences.astype(np.int64) * span + times) * width + items
    if not (keys[1:] > keys[:-1]).all():
        keys.sort()
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
        sequences, items = keys // (span * width), keys % width
    starts = np.flatnonzero(np.concatenate([[True], sequences[1:] != sequences[:-1], [True]]))
    return starts, items, keys // width, values


def write(con, offsets, steps, counts, total):
    patterns = pa.ListArray.from_arrays(offsets, steps)
    write_back(con, {"pattern": patterns, "count": counts}, f"*, count / {total} AS support")


def rusket_patterns(min_count, con):
    starts, items, _, values = read(con)
    counts, found = _rusket.prefixspan_mine_py(starts.astype(np.uintp), items.astype(np.uint32), min_count, None)
    flat = python_lists(found, values)
    steps = pa.ListArray.from_arrays(np.arange(len(flat.values) + 1, dtype=np.int32), flat.values)
    write(con, flat.offsets, steps, np.array(counts), len(starts) - 1)


def effspm_patterns(miner, min_count, con):
    """Items count from 1, and a negative one begins a step."""
    starts, items, steps, values = read(con)
    signed = np.where(np.append(True, steps[1:] != steps[:-1]), -1 - items, 1 + items).tolist()
    sequences = [signed[start:end] for start, end in itertools.pairwise(starts.tolist())]
    flat = python_lists(getattr(effspm, miner)(sequences, min_count)["patterns"], None)
    offsets, signed = flat.offsets.to_numpy(), flat.values.to_numpy()
    firsts = np.append(np.flatnonzero(signed < 0), len(signed))
    codes = np.abs(signed) - 1
    if miner == "HTMiner":
        # It returns each item's place among the frequent ones.
        holders = sparse.csr_array((np.ones(len(items), np.bool_), items, starts), copy=True)
        holders.sum_duplicates()
        codes = np.flatnonzero(np.bincount(holders.indices) >= min_count)[codes]
    steps = lists(firsts, codes, values)
    write(con, np.searchsorted(firsts, offsets).astype(np.int32), steps, np.zeros(len(flat), np.int64), len(sequences))


def patterns(con):
    """effspm returns no counts and no single items, so the longer patterns alone are compared."""
    hashed = "bit_xor(hash([list_sort(step) FOR step IN pattern]::VARCHAR))"
    return con.execute(f"SELECT count(*), {hashed} FROM result WHERE len(flatten(pattern)) > 1").fetchall()


def clicks(rows, length=20, pages=20_000, step=1, sequence="s", item="i"):
    """Visits that mostly follow one of 2,000 routes, of skewed popularity, and otherwise stray."""
    return f"""SELECT {sequence} AS sequence, n % {length} // {step} AS time, {item} AS item FROM (
        SELECT n, n // {length} AS s, floor(2000 * pow(hash(s) / 2 ** 64, 3))::BIGINT AS route,
            CASE WHEN hash(n) % 10 < 4 THEN hash(route * 1000 + n % {length} + 1e9::BIGINT) ELSE hash(-n) END AS draw,
            floor({pages} * pow(draw / 2 ** 64, 2.5))::BIGINT AS i
        FROM range({rows}) t(n))"""


WORDS = """SELECT sequence, unnest(range(len(words))) AS time, unnest(words) AS item FROM (
    SELECT row_number() OVER () AS sequence, regexp_extract_all(lower(text), '[a-z]+') AS words
    FROM '{data}/tables/sms_spam.parquet')"""
PURCHASES = f"""SELECT customer_id AS sequence, invoice_date AS time, stock_code AS item {public("online_retail")}
    WHERE customer_id IS NOT NULL AND quantity > 0"""
SHUFFLED = clicks(3_000_000, sequence="hash(s)", item="'page ' || i") + " ORDER BY hash(n + 1)"

# Data, its query, the least count, and whether each step has one item.
WORKLOADS = [
    ("sms_spam words", WORDS, 14, True),
    ("online_retail purchases", PURCHASES, 70, False),
    ("1M clicks", clicks(1_000_000), 25, True),
    ("10M clicks", clicks(10_000_000), 5000, True),
    ("3M clicks, shuffled, text", SHUFFLED, 300, True),
    ("1M clicks on 20 pages", clicks(1_000_000, 50, 20), 11_000, True),
    ("2M rows in steps of 4", clicks(2_000_000, 32, step=4), 250, False),
]

SUBJECTS = [
    Subject(
        "sequential_patterns",
        clicks,
        "min_support := 0.002, min_count := 2",
        lambda rows: f"SELECT *, sequence % 1000 AS part FROM ({clicks(rows)})",
        "min_support := 0.1",
    )
]


def races():
    for data, source, count, is_plain in WORKLOADS:
        peers = {"rusket": partial(rusket_patterns, count)} if is_plain else {}
        for miner in ["HTMiner", "BTMiner", "PrefixProjection"]:
            peers[f"effspm {miner}"] = partial(effspm_patterns, miner, count)
        call = f"sequential_patterns(source, min_count := {count})"
        yield Race("sequential_patterns", f"{data}, count {count}", source, call, peers, patterns)

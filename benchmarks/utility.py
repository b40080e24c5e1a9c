"""High-utility itemsets against rusket and against SPMF's EFIM. Utilities are whole, as SPMF needs."""

import itertools
import math
from functools import partial

import numpy as np
from rusket import _rusket
from scipy import sparse

from benchmarks import spmf
from benchmarks.limits import Subject
from benchmarks.patterns import encode, generated, public, python_lists
from benchmarks.race import Race, write_back


def rusket_itemsets(min_utility, con):
    table = con.sql("SELECT basket, item, utility FROM source").to_arrow_table()
    (baskets, _), (items, values) = encode(table["basket"]), encode(table["item"])
    matrix = sparse.csr_array((table["utility"].to_numpy().astype(np.float64), (baskets, items)))
    bounds = [(start, end) for start, end in itertools.pairwise(matrix.indptr.tolist()) if end > start]
    columns = ([flat[start:end] for start, end in bounds] for flat in (matrix.indices.tolist(), matrix.data.tolist()))
    utilities, found = _rusket.hupm_mine_py(*columns, min_utility, None)
    write_back(con, {"items": python_lists(found, values), "utility": np.array(utilities)})


def spmf_itemsets(algorithm, min_utility, con):
    baskets = """SELECT concat_ws(':', string_agg(item + 1, ' '), sum(utility), string_agg(utility, ' '))
        FROM (SELECT basket, item, sum(utility) AS utility FROM source GROUP BY ALL) GROUP BY basket"""
    with spmf.lines(con, baskets, algorithm, min_utility) as found:
        con.execute(f"""CREATE TABLE result AS
            SELECT [item::INTEGER - 1 FOR item IN split(trim(parts[1]), ' ')] AS items, parts[2]::DOUBLE AS utility
            FROM (SELECT split(line, '#UTIL:') AS parts FROM {found})""")


def itemsets(con):
    return con.execute("SELECT count(*), bit_xor(hash(list_sort(items)::VARCHAR)), sum(utility) FROM result").fetchall()


def agree(ours, theirs):
    """rusket adds up in single precision."""
    return ours[0][:2] == theirs[0][:2] and math.isclose(ours[0][2], theirs[0][2], rel_tol=1e-6)


def priced(baskets):
    """A skewed price for each item, times a quantity from 1 to 5."""
    price = "ceil(30 * pow((hash(item) % 1000 + 1) / 1000, 3))"
    return f"SELECT *, ({price} * (1 + hash(basket, item) % 5))::INTEGER AS utility FROM ({baskets})"


REVENUE = f"""SELECT invoice_no AS basket, dense_rank() OVER (ORDER BY stock_code) AS item,
    round(quantity * unit_price)::INTEGER AS utility {public("online_retail")}
    WHERE customer_id IS NOT NULL AND utility > 0"""

WORKLOADS = [
    ("online_retail revenue", REVENUE, 50_000),
    ("retail", priced(public("retail")), 60_000),
    ("t10i4d100k", priced(public("t10i4d100k")), 120_000),
    ("mushroom", priced(public("mushroom")), 300_000),
    ("chess", priced(public("chess")), 550_000),
    ("1M rows", priced(generated(1_000_000)), 30_000),
]

SUBJECTS = [
    Subject(
        "utility_itemsets",
        lambda rows: priced(generated(rows)),
        "min_share := 0.0002, min_count := 2",
        lambda rows: priced(f"SELECT *, basket % 1000 AS part FROM ({generated(rows)})"),
        "min_share := 0.01, min_count := 2",
    )
]


def races():
    for data, source, least in WORKLOADS:
        peers = {"rusket": partial(rusket_itemsets, least), "SPMF EFIM": partial(spmf_itemsets, "EFIM", least)}
        if data in ("online_retail revenue", "mushroom", "chess"):
            peers["rusket"] = peers.pop("rusket")
        call = f"utility_itemsets(source, min_utility := {least})"
        yield Race("utility_itemsets", f"{data}, utility {least}", source, call, peers, itemsets, agree)

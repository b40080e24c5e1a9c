"""Itemsets and rules against rusket and PyFIM.

Each peer gets the quickest pipeline found for it: Arrow export, integer codes, its lowest-level call, and Arrow
lists written back. Peers neither sort their lists nor compute Fisher's test, as dbmine does.
"""

import itertools
from functools import partial
from operator import itemgetter

import fim
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rusket import _rusket
from scipy import sparse

from benchmarks.limits import Subject
from benchmarks.race import Race, write_back
from benchmarks.spooling import Large

MEASURES = """antecedent, consequent, round(both_ * n)::BIGINT AS count, both_ AS support, both_ / x AS confidence,
    both_ / (x * y) AS lift, both_ - x * y AS leverage, (1 - y) / (1 - both_ / x) AS conviction,
    both_ / (x + y - both_) AS jaccard"""


def encode(column):
    """Codes and the values they stand for. Small integers are their own codes."""
    if pa.types.is_integer(column.type) and not column.null_count:
        values = column.to_numpy()
        if values.min() >= 0 and values.max() < 2 * len(values):
            return values.astype(np.int32, copy=False), None
    encoded = pc.dictionary_encode(column).combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def read(con):
    """The baskets as a CSR matrix without repeats, the items' values, and the number of baskets."""
    table = con.sql("SELECT basket, item FROM source WHERE item IS NOT NULL").to_arrow_table()
    (baskets, _), (items, values) = encode(table["basket"]), encode(table["item"])
    matrix = sparse.csr_array((np.ones(len(items), np.bool_), (baskets, items)))
    return matrix, values, np.count_nonzero(np.diff(matrix.indptr))


def lists(offsets, codes, values):
    codes = pa.array(codes.astype(np.int32, copy=False))
    return pa.ListArray.from_arrays(offsets.astype(np.int32), codes if values is None else values.take(codes))


def python_lists(sequences, values):
    offsets = np.append(0, np.cumsum(np.fromiter(map(len, sequences), np.int32, len(sequences))))
    return lists(offsets, np.fromiter(itertools.chain.from_iterable(sequences), np.int32, offsets[-1]), values)


def transactions(matrix):
    items = matrix.indices.tolist()
    return [items[start:end] for start, end in itertools.pairwise(matrix.indptr.tolist()) if end > start]


def rusket_mine(method, matrix, min_count):
    return getattr(_rusket, f"{method}_from_csr")(matrix.indptr, matrix.indices, matrix.shape[1], min_count, None)


def rusket_itemsets(method, min_count, con):
    matrix, values, total = read(con)
    counts, offsets, codes = rusket_mine(method, matrix, min_count)
    write_back(con, {"items": lists(offsets, codes, values), "count": counts}, f"*, count / {total} AS support")


def fim_itemsets(method, target, min_count, con):
    matrix, values, total = read(con)
    found = getattr(fim, method)(transactions(matrix), target=target, supp=-min_count, report="a")
    counts = np.fromiter(map(itemgetter(1), found), np.int64, len(found))
    items = python_lists(list(map(itemgetter(0), found)), values)
    write_back(con, {"items": items, "count": counts}, f"*, count / {total} AS support")


def rusket_rules(min_count, confidence, con):
    matrix, values, total = read(con)
    counts, offsets, codes = rusket_mine("fpgrowth", matrix, min_count)
    itemsets = list(map(sorted, lists(offsets, codes, None).to_pylist()))
    names = ["support", "antecedent support", "consequent support"]
    left, right, (both, x, y) = _rusket.association_rules_inner(
        itemsets, (counts / total).tolist(), total, "confidence", confidence - 1e-12, False, names
    )
    table = pa.table(
        {
            "antecedent": python_lists(left, values),
            "consequent": python_lists(right, values),
            "both_": both,
            "x": x,
            "y": y,
        }
    )
    write_back(con, table.filter(pc.equal(pc.list_value_length(table["consequent"]), 1)), _measures(total))


def fim_rules(method, min_count, confidence, con):
    matrix, values, total = read(con)
    found = getattr(fim, method)(
        transactions(matrix), target="r", supp=-min_count, conf=100 * confidence - 1e-10, zmin=2, report="sxy", mode="o"
    )
    heads = np.fromiter(map(itemgetter(0), found), np.int32, len(found))
    columns = {
        "antecedent": python_lists(list(map(itemgetter(1), found)), values),
        "consequent": lists(np.arange(len(found) + 1), heads, values),
    }
    for position, name in enumerate(["both_", "x", "y"], 2):
        columns[name] = np.fromiter(map(itemgetter(position), found), np.float64, len(found))
    write_back(con, columns, _measures(total))


def _measures(total):
    return MEASURES.replace("* n)", f"* {total})")


def fingerprint(*columns):
    """The count and a hash of all rows. PyFIM omits sets of items that are in every basket, so all sides do."""
    text = ", ".join(f"list_sort({column})::VARCHAR" for column in columns)
    query = f"SELECT count(*), bit_xor(hash({text}, count::BIGINT)) FROM result WHERE support < 1"
    return lambda con: con.execute(query).fetchall()


def public(name):
    return f"FROM '{{data}}/baskets/{name}.parquet'"


def generated(rows, basket="b", item="i", step=1):
    """Baskets of ten: six items of one of 20,000 themes and four others, all with skewed popularity.

    A large prime as `step` puts each basket's rows far apart.
    """
    return f"""SELECT {basket} AS basket, {item} AS item FROM (
        SELECT n // 10 AS b, floor(20000 * pow(hash(n // 10) / 2 ** 64, 3))::BIGINT AS theme,
            CASE WHEN n % 10 < 6 THEN hash(theme * 8 + (hash(n) % 8)::BIGINT + 1e9::BIGINT) ELSE hash(-n) END AS draw,
            floor(50000 * pow(draw / 2 ** 64, 2.5))::BIGINT AS i
        FROM (SELECT row * {step} % {rows} AS n FROM range({rows}) t(row)))"""


def in_stores(rows):
    return f"SELECT *, basket % 1000 AS part FROM ({generated(rows)})"


ONLINE_RETAIL = f"SELECT invoice_no AS basket, description AS item {public('online_retail')} WHERE item IS NOT NULL"
TEN_MILLION = generated(10_000_000)

# Data, its query, the least count for itemsets, and the least count and confidence for rules.
WORKLOADS = [
    ("retail", public("retail"), 9, 9, 0.5),
    ("t10i4d100k", public("t10i4d100k"), 50, 50, 0.5),
    ("bms_webview_1", public("bms_webview_1"), 36, 40, 0.5),
    ("mushroom", public("mushroom"), 813, 1625, 0.8),
    ("chess", public("chess"), 1598, 2078, 0.9),
    ("online_retail, text", ONLINE_RETAIL, 80, 80, 0.5),
    ("10M rows", TEN_MILLION, 100, 100, 0.5),
    ("3M rows, sparse ids", generated(3_000_000, "hash(b)", "hash(i)"), 300, 300, 0.3),
    ("2M rows, text", generated(2_000_000, "'order-' || b", "'product number ' || i"), 40, 40, 0.8),
]

SUBJECTS = [
    Subject(name, generated, "min_support := 0.0001, min_count := 2", in_stores, "min_support := 0.04")
    for name in ("fpgrowth", "apriori", "association_rules")
]


_SETS = "SELECT count(*), sum(count), sum(hash(items) % 1000 * count) FROM result"
_RULES = "SELECT count(*), sum(lift), sum(hash(antecedent, consequent) % 1000 * count) FROM result"
# In both, nearly every item is frequent, and baskets do not repeat.
LARGE = [
    Large(
        "fpgrowth(source, min_support := 0.0001)",
        "200M rows in any order",
        generated(200_000_000, step=48_271_003),
        _SETS,
    ),
    Large(
        "association_rules(source, min_support := 0.0001)",
        "60M rows, text items and basket ids",
        generated(60_000_000, "'order-' || b", "'a long name for the product number ' || i"),
        _RULES,
    ),
]


def itemset_race(data, source, count):
    peers = {"rusket fpgrowth": partial(rusket_itemsets, "fpgrowth", count)}
    peers |= {f"PyFIM {method}": partial(fim_itemsets, method, "s", count) for method in ["fpgrowth", "eclat"]}
    peers |= {f"rusket {method}": partial(rusket_itemsets, method, count) for method in ["eclat", "negfin"]}
    call = f"fpgrowth(source, min_count := {count})"
    return Race("fpgrowth", f"{data}, count {count}", source, call, peers, fingerprint("items"))


def rule_race(data, source, count, confidence):
    peers = {f"PyFIM {method}": partial(fim_rules, method, count, confidence) for method in ["eclat", "fpgrowth"]}
    peers["rusket fpgrowth"] = partial(rusket_rules, count, confidence)
    call = f"association_rules(source, min_count := {count}, min_confidence := {confidence})"
    name = f"{data}, count {count}, confidence {confidence}"
    return Race("association_rules", name, source, call, peers, fingerprint("antecedent", "consequent"))


def races():
    # The two smallest sets run at a second threshold too, where the fixed cost of a call counts for less.
    lower = [("bms_webview_1", public("bms_webview_1"), 34), ("mushroom", public("mushroom"), 407)]
    for data, source, count, *_ in [*WORKLOADS, *lower]:
        yield itemset_race(data, source, count)
    for data, source, _, count, confidence in WORKLOADS:
        yield rule_race(data, source, count, confidence)
    for data, source, count, _, _ in WORKLOADS[:7]:
        peers = {"PyFIM apriori": partial(fim_itemsets, "apriori", "s", count)}
        yield Race(
            "apriori",
            f"{data}, count {count}",
            source,
            f"apriori(source, min_count := {count})",
            peers,
            fingerprint("items"),
        )
    for kind in ["closed", "maximal"]:
        for data, count in [("retail", 9), ("chess", 1400)]:
            peers = {
                f"PyFIM {method}": partial(fim_itemsets, method, kind[0], count) for method in ["fpgrowth", "eclat"]
            }
            call = f"fpgrowth(source, min_count := {count}, kind := '{kind}')"
            yield Race(f"fpgrowth, {kind}", f"{data}, count {count}", public(data), call, peers, fingerprint("items"))

"""`recommend` and `evaluate_rules` against plain SQL: a join on each rule's rarest item.

`python -m benchmarks.rulebooks` times them alone on a million baskets, which is beyond that SQL.
"""

import statistics

from benchmarks.patterns import generated, public
from benchmarks.race import Race, timed

_CARTS = """carts AS (SELECT basket, list(DISTINCT item) AS items FROM source GROUP BY basket),
    sizes AS (SELECT item, count(*) AS size FROM source GROUP BY item),
    holders AS (SELECT basket, items, unnest(items) AS key FROM carts)"""


def keyed(table, column):
    return f"""SELECT {column}, arg_min(item, size) AS key
        FROM (SELECT DISTINCT {column}, unnest({column}) AS item FROM {table}) JOIN sizes USING (item) GROUP BY ALL"""


def sql_recommend(con):
    con.execute(f"""CREATE TABLE result AS WITH {_CARTS}, keyed AS ({keyed("rules", "antecedent")}),
        met AS (SELECT basket, items, antecedent FROM holders JOIN keyed USING (key)
            WHERE list_has_all(items, antecedent)),
        best AS (SELECT basket, consequent[1] AS item, max((confidence, lift, antecedent)) AS rule
            FROM met JOIN rules USING (antecedent) WHERE NOT list_contains(items, item) GROUP BY ALL)
        SELECT basket, item, rule[1] AS confidence, rule[2] AS lift, rule[3] AS antecedent FROM best
        QUALIFY row_number() OVER (PARTITION BY basket ORDER BY rule[1] DESC, rule[2] DESC, item) <= 5""")


def sql_evaluate(con):
    con.execute(f"""CREATE TABLE result AS WITH {_CARTS},
        sides AS (SELECT *, list_sort(antecedent || consequent) AS whole FROM rules),
        wanted AS (SELECT unnest([antecedent, consequent, whole]) AS members FROM sides),
        counts AS (SELECT members, count(*) AS n FROM holders JOIN ({keyed("wanted", "members")}) USING (key)
            WHERE list_has_all(items, members) GROUP BY ALL)
        SELECT sides.* EXCLUDE (whole), coalesce(xy.n, 0) AS new_count, new_count / x.n AS new_confidence,
            new_confidence * (SELECT count(*) FROM carts) / y.n AS new_lift
        FROM sides LEFT JOIN counts xy ON xy.members = whole LEFT JOIN counts x ON x.members = antecedent
            LEFT JOIN counts y ON y.members = consequent""")


def fingerprint(columns):
    return lambda con: con.execute(f"SELECT count(*), bit_xor(hash({columns})) FROM result").fetchall()


def some_rules(count, options):
    """A sample, so that they are not just the strongest."""
    mined = f"association_rules(source, {options})"
    return f"CREATE TABLE rules AS FROM {mined} ORDER BY hash(antecedent, consequent) LIMIT {count}"


SUBJECTS = []
_FUNCTIONS = {
    "recommend": (sql_recommend, "basket, item, confidence, lift"),
    "evaluate_rules": (sql_evaluate, "antecedent, consequent, new_count"),
}


def races():
    for name, (peer, columns) in _FUNCTIONS.items():
        call, peers, rules = f"{name}(rules, source)", {"plain SQL": peer}, some_rules(5000, "min_count := 10")
        yield Race(name, "groceries, 5,000 rules", public("groceries"), call, peers, fingerprint(columns), setup=rules)


def million():
    """Sparse baskets meet a few rules each, and dense ones thousands."""
    dense = """SELECT basket, item FROM range(1_000_000) b(basket), range(40) i(item)
        WHERE hash(basket * 40 + item) % 100 < 60 - item - 25 * ((basket + item) % 2)"""
    for data, source, options in [
        ("sparse", generated(10_000_000), "min_count := 40, min_confidence := 0.05"),
        ("dense", dense, "min_support := 0.01, min_confidence := 0.05"),
    ]:
        for name in _FUNCTIONS:
            yield Race(name, data, source, f"{name}(rules, source)", {}, None, setup=some_rules(100_000, options))


if __name__ == "__main__":
    for race in million():
        with race.connect() as con:
            seconds = statistics.median(timed(con, race.ours) for _ in range(3))
            sizes = [con.table(name).count("*").fetchall()[0][0] for name in ("source", "rules", "result")]
            print(
                "{}, {}: {:,} rows and {:,} rules give {:,} rows".format(race.job, race.data, *sizes),
                f"in {seconds:.2f} s",
            )

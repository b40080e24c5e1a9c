import datetime
import itertools
import random
from collections import Counter

import brute_patterns as brute
import pytest
from helpers import refused, rows, store, value

import dbmine


def patterns_of(steps, max_size, max_gap):
    """Every way to pick some steps, and some items of each."""
    found = set()

    def extend(pattern, last, room):
        for time, items in steps.items():
            if last is None or 0 < time - last <= max_gap:
                for chosen in brute.subsets(sorted(items)):
                    if len(chosen) <= room:
                        found.add((*pattern, chosen))
                        extend((*pattern, chosen), time, room - len(chosen))

    extend((), None, max_size)
    return found


def brute_force(events, min_count, max_size=None, max_gap=None):
    sequences = {}
    for sequence, time, item in events:
        if None not in (sequence, time):
            sequences.setdefault(sequence, {}).setdefault(time, set()).update({item} - {None})
    limits = max_size or 99, 99 if max_gap is None else max_gap
    counts = Counter(itertools.chain.from_iterable(patterns_of(steps, *limits) for steps in sequences.values()))
    return sorted((pattern, n, n / len(sequences)) for pattern, n in counts.items() if n >= min_count)


def random_events(rng):
    items, times = rng.choice([2, 4, 30]), rng.choice([2, 5, 20])
    events = [
        (sequence, rng.randint(-2, times), rng.randrange(items))
        for sequence in range(rng.choice([1, 8, 40]))
        for _ in range(rng.randint(1, 8))
    ]
    if rng.random() < 0.4:
        # With one item to a step, the search takes a shorter way.
        events = list({event[:2]: event for event in events}.values())
    events += [(None, 1, 1), (1, None, 1), (77, None, 1), (78, 1, None), (0, 0, None)]
    return rng.sample(events, len(events)) if rng.random() < 0.6 else sorted(events, key=str)


def load(con, events):
    store(con, "events", **dict(zip(["sequence", "time", "item"], map(list, zip(*events, strict=True)), strict=True)))


def mine(con, options, source="events", where="true"):
    found = rows(con, f"SELECT pattern, count, support FROM sequential_patterns({source}, {options}) WHERE {where}")
    return sorted((tuple(map(tuple, pattern)), *rest) for pattern, *rest in found)


def test_agrees_with_brute_force(con):
    for seed in range(80):
        rng = random.Random(seed)
        load(con, events := random_events(rng))
        count, size, gap = (
            rng.choice([1, 2, 4]),
            rng.choice([None, None, 1, 2, 4]),
            rng.choice([None, None, 0, 1, 2, 5]),
        )
        options = f"min_count := {count}, max_size := {size}, max_gap := {gap}".replace("None", "NULL")
        assert mine(con, options) == brute_force(events, count, size, gap), seed


def test_groups_and_lists_agree_with_brute_force(con):
    for seed in range(6):
        load(con, events := random_events(random.Random(seed)))
        con.execute("""CREATE OR REPLACE TABLE steps AS
            SELECT abs(time) % 2 AS part, sequence, time, list(item) AS item FROM events GROUP BY ALL""")
        for part in range(2):
            found = mine(con, "min_count := 2, max_gap := 4, group_by := 'part'", "steps", f"part = {part}")
            assert found == brute_force([event for event in events if (event[1] or 0) % 2 == part], 2, None, 4), seed


def test_the_example_of_pei_and_others(con):
    """The PrefixSpan paper's four sequences."""
    sequences = ["a abc ac d cf", "ad c bc ae", "ef ab df c b", "e g af c b c"]
    events = [(n, t, item) for n, text in enumerate(sequences) for t, step in enumerate(text.split()) for item in step]
    load(con, events)
    found = mine(con, "min_support := 0.5")
    assert len(found) == 53
    assert ((("a",), ("b", "c"), ("a",)), 2, 0.5) in found
    assert found == brute_force(events, 2)


def test_long_shuffled_sequences_and_more_patterns_than_a_page(con):
    rng = random.Random(0)
    orders = [rng.sample(range(420), 420), list(range(420))]
    events = [(n, time, item) for n, order in enumerate(orders) for time, item in enumerate(order)]
    load(con, rng.sample(events, len(events)))
    pairs = [{((a,), (b,)) for a, b in itertools.combinations(order, 2)} for order in orders]
    expected = Counter([*pairs[0], *pairs[1]]) | Counter({((item,),): 2 for item in range(420)})
    assert mine(con, "min_count := 1, max_size := 2") == sorted((key, n, n / 2) for key, n in expected.items())


def test_a_gap_may_need_a_later_match_than_the_first(con):
    load(con, [(1, 0, "a"), (1, 10, "a"), (1, 11, "b"), (1, 12, "c")])
    found = [pattern for pattern, *_ in mine(con, "min_count := 1, max_gap := 1")]
    assert (("a",), ("b",), ("c",)) in found
    assert (("a",), ("c",)) not in found


@pytest.mark.parametrize(
    ("time", "gap"),
    [
        ("time::TINYINT + 107", "2"),
        ("9223372036854775787 + time", "2.9"),
        ("(time + 2)::UBIGINT + 18446744073709551000", "2"),
        ("time::HUGEINT + 10000000000000000000000000", "2"),
        ("(time * 0.1)::DECIMAL(3, 1)", "0.2"),
        ("(time * 0.1)::DECIMAL(38, 18) + 1e-18::DECIMAL(19, 18)", "0.25"),
        ("(time * 0.1 + 0.7)::DOUBLE", "0.2"),
        ("(time * 0.1)::FLOAT", "0.2"),
        ("time + 9e15", "2"),
        ("DATE '1970-01-01' + time::INTEGER", "2"),
        ("DATE '2024-02-27' + time::INTEGER", "INTERVAL 2 DAY"),
        ("TIMESTAMP '2024-01-01' + to_microseconds(time)", "INTERVAL 2 MICROSECOND"),
        ("(TIMESTAMP '2024-01-01' + to_hours(time))::TIMESTAMP_S", "'2 hours'"),
        ("make_timestamp_ns(1700000000000000000 + 500 * time + 1)", "INTERVAL 1 MICROSECOND"),
        ("TIMESTAMPTZ '2024-01-31 00:00:00+00' + to_minutes(time)", "INTERVAL 2 MINUTE"),
        ("TIMESTAMP '2024-01-15' + to_months(time::INTEGER)", "INTERVAL 2 MONTH"),
        ("TIME '03:30:00' + to_hours(time)", "INTERVAL 2 HOUR"),
        ("to_seconds(time)", "INTERVAL 2 SECOND"),
        (f"{2**127 - 21} + time", "2"),
        (f"'{2**128 - 23}'::UHUGEINT + (time + 2)::UHUGEINT", "2"),
        (f"'{10**38 - 21}'::DECIMAL(38, 0) + time", "2"),
        ("DATE '5881580-06-20' + time::INTEGER", "2"),
        ("DATE '5881580-06-20' + time::INTEGER", "'71 hours'"),
        ("make_date(-5000000, 1, 15) + (400 * 365 + 97) * time::INTEGER", "INTERVAL 800 YEAR"),
        ("TIMESTAMP '294247-01-10 04:00:34' + to_seconds(time)", "INTERVAL 2 SECOND"),
        (f"make_timestamp_ns({2**63 - 20_002} + 1000 * time)", "INTERVAL 2 MICROSECOND"),
        (f"to_microseconds({2**63 - 21} + time)", "INTERVAL 2 MICROSECOND"),
    ],
)
def test_every_kind_of_time(con, time, gap):
    rng = random.Random(3)
    load(con, events := [(rng.randrange(30), rng.randint(-2, 20), rng.randrange(9)) for _ in range(170)])
    con.execute(f"CREATE TABLE typed AS SELECT sequence, {time} AS time, item FROM events")
    assert mine(con, f"min_count := 1, max_gap := {gap}", "typed") == brute_force(events, 1, None, 2)


@pytest.mark.parametrize(
    ("kind", "times", "short", "long"),
    [
        ("BIGINT", [-(2**63), 2**63 - 1], 2**64 - 2, 2**64 - 1),
        ("DECIMAL(38, 1)", [f"{sign}{'9' * 37}.9" for sign in "-+"], "1e37", "1e300"),
        ("DATE", ["0001-01-01", "5000000-01-01"], 10**9, 10**10),
        ("TIMESTAMP_NS", ["1700-01-01", "2200-01-01"], "499 years", "500 years"),
        ("TIMESTAMPTZ", ["2000-01-01", "294000-01-01"], "291999 years", "100000000 years"),
    ],
)
def test_a_gap_may_span_the_whole_range_of_a_type(con, kind, times, short, long):
    load(con, [(1, str(time), item) for item, time in enumerate(times)])
    con.execute(f"ALTER TABLE events ALTER time TYPE {kind}")
    assert [len(mine(con, f"min_count := 1, max_gap := '{gap}'")) for gap in (short, long)] == [2, 3]


def test_a_month_after_a_later_day_can_be_earlier(con):
    times = {"a": "2023-01-30 23:00", "b": "2023-01-31 01:00", "c": "2023-02-28 12:00"}
    load(con, [(1, datetime.datetime.fromisoformat(time), item) for item, time in times.items()])
    pairs = mine(con, "min_count := 1, max_gap := INTERVAL 1 MONTH", where="len(pattern) > 1")
    assert [pattern for pattern, *_ in pairs] == [(("a",), ("b",)), (("a",), ("c",))]
    within = dbmine.sequential_patterns("events", min_count=1, max_gap=datetime.timedelta(hours=2), con=con)
    assert len(within.fetchall()) == 4


@pytest.mark.parametrize(
    ("time", "gap", "message"),
    [
        ("'monday'", "NULL", "time: column 'time' is VARCHAR.*Cast"),
        ("1", "INTERVAL 1 DAY", "max_gap must be a number"),
        ("1", "-1", "max_gap must be a number, at least 0"),
        ("TIMESTAMP '2024-01-01'", "7", "max_gap must be an interval"),
        ("TIMESTAMP '2024-01-01'", "INTERVAL '-1 day'", "max_gap must be an interval, at least 0"),
        ("TIMESTAMP '2024-01-01'", "'''); soon'", "max_gap must be an interval"),
        ("'infinity'::DATE", "NULL", "time: column 'time' holds infinity"),
        ("INTERVAL 300000 YEAR", "NULL", "time: column 'time' holds an interval of over 290,000 years"),
        ("'-infinity'::DOUBLE", "0.5", "time: column 'time' holds infinity"),
    ],
)
def test_bad_times_and_gaps(con, time, gap, message):
    con.execute(f"CREATE TABLE events AS SELECT 1 AS sequence, {time} AS time, 1 AS item")
    with refused(f"sequential_patterns: {message}"):
        mine(con, f"max_gap := {gap}")


def test_thresholds_are_exact(con):
    load(con, [(n, time, "a" if n < 7 else None) for n in range(25) for time in range(2)])
    assert mine(con, "min_support := 0.28") == [((("a",),), 7, 0.28), ((("a",), ("a",)), 7, 0.28)]
    assert mine(con, "min_support := 0.28, min_count := 8") == []


@pytest.mark.parametrize(("items", "count"), [(range(12), 2**12 - 1), ([0, 1] * 6, 608), ([5] * 300, 300)])
def test_max_results_is_inclusive(con, items, count):
    load(con, [(1, time, item) for time, item in enumerate(items)])
    query = "SELECT count(*) FROM sequential_patterns(events, min_count := 1, max_results := {})"
    assert value(con, query.format(count)) == count
    with refused("at least 1 of 1 sequences.*max_results"):
        rows(con, query.format(count - 1))


@pytest.mark.parametrize("options", ["max_results := 1_000_000_000", "max_gap := 5, max_results := 100_000"])
def test_an_explosion_is_refused_and_its_group_can_be_skipped(con, options):
    con.execute("""CREATE TABLE events AS
        SELECT sign(range) AS busy, 1 AS sequence, range // 2 AS time, range % 37 AS item FROM range(400)""")
    with refused("in the group busy = 1: .*max_results"):
        mine(con, f"min_count := 1, group_by := 'busy', {options}")
    with pytest.warns(dbmine.DbmineWarning, match="busy = 1"):
        assert mine(con, f"min_count := 1, group_by := 'busy', on_group_error := 'skip', {options}") == [
            (((0,),), 1, 1)
        ]

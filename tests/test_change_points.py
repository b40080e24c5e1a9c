"""Change points, against ruptures and plain dynamic programming."""

import datetime

import numpy as np
import pytest
import ruptures
from helpers import close, refused, rows, store, value

from dbmine.algorithms.anomalies import series


def starts(con, values, options=""):
    store(con, time=np.arange(len(values)), value=values)
    return [time for (time,) in rows(con, f"SELECT time FROM change_points(data {options}) ORDER BY time")]


def steps(random, length, changes):
    return random.normal(size=changes + 1)[np.sort(random.integers(changes + 1, size=length))] * 3


def scatter(values):
    return np.square(values - values.mean()).sum()


def least_cost(blocks, penalty, least):
    """Trying every start of the last segment."""
    costs = [-penalty]
    for end in range(1, len(blocks) + 1):
        options = [
            costs[start] + penalty + scatter(np.concatenate(blocks[start:end])) for start in range(end - least + 1)
        ]
        costs.append(min(options, default=np.inf))
    return min(costs[-1], scatter(np.concatenate(blocks)))


@pytest.mark.parametrize("least", [1, 2, 7])
@pytest.mark.parametrize("penalty", [8, 30])
def test_it_agrees_with_ruptures(con, least, penalty):
    random = np.random.default_rng(least)
    values = steps(random, 3000, 25) + random.normal(size=3000)
    expected = ruptures.KernelCPD("linear", min_size=least).fit(values).predict(pen=penalty)[:-1]
    assert len(expected) > 10
    assert starts(con, values, f", penalty := {penalty}, min_size := {least}") == expected


@pytest.mark.parametrize(("penalty", "least"), [(0.3, 1), (2, 1), (1, 2), (0.5, 3), (4, 5)])
def test_no_segmentation_costs_less(con, penalty, least):
    """Of many short series at once: with ties in value, ties in time, trends, and shuffled rows."""
    random, made = np.random.default_rng(0), []
    for number in range(60):
        length = random.integers(1, 30)
        values = [random.normal(size=length), random.integers(3, size=length), np.arange(length) / 4][number % 3]
        times = np.sort(random.integers(length, size=length)) if number % 2 else np.arange(length)
        made.append((np.full(length, number), times, values + 0.0))
    columns = np.concatenate(made, axis=1)
    store(con, **dict(zip(["g", "time", "value"], random.permutation(columns, axis=1), strict=True)))
    found = rows(
        con, f"FROM change_points(data, penalty := {penalty}, min_size := {least}, group_by := 'g') ORDER BY ALL"
    )
    for number, (_, times, values) in enumerate(made):
        own = [row[1:] for row in found if row[0] == number]
        cuts = np.searchsorted(times, [row[0] for row in own])
        parts, blocks = np.split(values, cuts), np.split(values, np.flatnonzero(np.diff(times)) + 1)
        assert sum(map(scatter, parts)) + penalty * len(own) == pytest.approx(least_cost(blocks, penalty, least))
        assert not own or min(len(set(part)) for part in np.split(times, cuts)) >= least
        for row, before, after in zip(own, parts, parts[1:], strict=False):
            assert row[1:] == pytest.approx((before.mean(), after.mean(), len(before), len(after), penalty))


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-20, 0), (1e20, 0), (1, 1e12)])
def test_the_default_penalty_suits_the_noise(con, unit, offset):
    noise = np.random.default_rng(0).normal(size=4000)
    assert starts(con, noise * unit + offset) == []
    levels = np.repeat([0, 8, 1000, 1008], 1000)
    assert starts(con, (levels + noise) * unit + offset) == [1000, 2000, 3000]
    found = value(con, "SELECT penalty FROM change_points(data)")
    assert found == pytest.approx(3 * np.log(4000) * unit**2, rel=0.1)


@pytest.mark.parametrize("draw", ["normal", "poisson", "uniform"])
def test_noise_alone_seldom_has_a_change(con, draw):
    values = getattr(np.random.default_rng(0), draw)(*[9] * (draw == "poisson"), size=100_000)
    store(con, g=np.arange(100_000) // 200, time=np.arange(100_000), value=values)
    assert value(con, "SELECT count(DISTINCT g) FROM change_points(data, group_by := 'g')") < 15


@pytest.mark.parametrize(("draw", "shape", "step"), [("poisson", 0.01, 1), ("poisson", 0.05, 1), ("standard_t", 3, 3)])
def test_rare_counts_and_heavy_tails_seldom_make_a_change_and_hide_none(con, draw, shape, step):
    noise, (groups, times) = getattr(np.random.default_rng(0), draw)(shape, 50_000), np.divmod(np.arange(50_000), 1000)
    store(con, g=groups, time=times, value=noise)
    assert value(con, "SELECT count(DISTINCT g) FROM change_points(data, group_by := 'g')") < 15
    store(con, g=groups, time=times, value=noise + step * (times >= 500))
    found = rows(
        con, "SELECT g, penalty, list(time ORDER BY time) FROM change_points(data, group_by := 'g') GROUP BY ALL"
    )
    assert [any(abs(time - 500) < 10 for time in cuts) for *_, cuts in found] == [True] * 50
    assert sum(len(cuts) for *_, cuts in found) < 100
    group, penalty, cuts = max(found, key=lambda row: row[1])
    assert starts(con, (noise + step * (times >= 500))[groups == group], f", penalty := {penalty:.17e}") == cuts


@pytest.mark.parametrize(("low", "high"), [(0, 10), (0.1, 1), (2, 20), (100, 1000)])
def test_counts_are_not_cut_where_a_higher_level_makes_them_noisier(con, low, high):
    groups, times = np.divmod(np.arange(30_000), 1000)
    counts = np.random.default_rng(0).poisson(np.where(times < 900, low, high))
    store(con, g=groups, time=times, value=counts)
    found = rows(con, "FROM change_points(data, group_by := 'g')")
    assert len({group for group, time, *_ in found if abs(time - 900) < 20}) == 30
    assert len(found) <= 36
    for group, time, mean_before, mean_after, before, after, _ in found:
        own = counts[groups == group]
        assert close([mean_before, mean_after], [own[time - before : time].mean(), own[time : time + after].mean()])


def test_a_stretch_of_frequent_steps_is_not_taken_for_noise(con):
    levels = np.append(np.repeat([0, 10] * 20, 5), np.zeros(800))
    assert starts(con, levels + np.random.default_rng(0).normal(size=1000)) == list(range(5, 205, 5))


def test_wild_glitches_are_cut_out_and_hide_no_change(con):
    values = np.random.default_rng(0).normal(size=1000) + np.repeat([0, 3], 500)
    values[[100, 300, 520, 800]] += 100
    assert starts(con, values) == [100, 101, 300, 301, 500, 520, 521, 800, 801]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([5.0], []),
        ([5.0, 6.0], []),
        ([0.1] * 50, []),
        ([0.3] * 25 + [0.1 + 0.2] * 25, []),
        ([1, 1, 1, 5, 5, 5], [3]),
        ([0] * 50 + [1] * 50 + [1e9] * 50, [50, 100]),
        ([False] * 20 + [True] * 20, [20]),
        ([1, 1, None, 1, 1, np.nan, 5, 5, 5, 5], [6]),
    ],
)
def test_series_without_noise(con, values, expected):
    assert starts(con, values) == expected


@pytest.mark.parametrize("least", [1, 3])
def test_a_huge_value_leaves_the_rest_exact(con, least):
    values = np.repeat([0.0, 6, 0], 100) + np.random.default_rng(0).normal(size=300)
    values[10] = 1e12
    found = starts(con, values, f", penalty := 20, min_size := {least}")
    assert (found[1] - found[0], found[2:]) == (least, [100, 200])


def test_few_times_of_many_rows(con):
    store(
        con,
        time=np.repeat([1, 2, 3], 500),
        value=np.repeat([0, 0, 1], 500) + np.random.default_rng(0).normal(size=1500),
    )
    assert rows(con, "SELECT time, count_before, count_after FROM change_points(data)") == [(3, 1000, 500)]


def test_a_long_series_with_one_faint_change_needs_few_pieces(con, monkeypatch):
    monkeypatch.setattr(series, "MAX_STEPS", 0.0)
    monkeypatch.setattr(series, "MAX_STEPS_PER_TIME", 30)
    [found] = starts(con, np.random.default_rng(0).normal(size=1_000_000) + np.repeat([0, 0.03], 500_000))
    assert found == pytest.approx(500_000, abs=20_000)
    with refused("drifts too smoothly.*Lower it"):
        starts(con, np.arange(5000.0), ", penalty := 1e9")


@pytest.mark.parametrize(
    "time",
    [
        "(n - 9)::TINYINT",
        "n::HUGEINT * 10 ** 0 + 0.5",
        "n::HUGEINT + 100000000000000000000",
        "(n / 4)::DECIMAL(5, 2)",
        "DATE '1969-12-25' + n::INTEGER",
        "TIMESTAMP '1969-12-31 23:59:59.999991' + to_microseconds(n)",
        "(TIMESTAMP '2020-01-01' + to_seconds(n))::TIMESTAMP_S",
        "(TIMESTAMP '2020-01-01' + to_milliseconds(n))::TIMESTAMP_MS",
        "make_timestamp_ns(1700000000000000000 + n)",
        "TIMESTAMPTZ '2020-10-24 16:00:00+00' + to_hours(n)",
        "TIME '09:50' + to_minutes(n)",
        "to_days(n * 4)",
        "strftime(DATE '2020-06-01' + to_months(n), '%Y-%m')",
    ],
)
def test_times_come_back_in_their_type(con, time):
    con.execute(f"""SET TimeZone = 'Europe/Berlin';
        CREATE TABLE data AS SELECT n, {time} AS at_time, n // 10 AS x FROM range(20) t(n) ORDER BY hash(n);
        INSERT INTO data VALUES (NULL, NULL, 99)""")
    found = rows(con, "SELECT time::VARCHAR, typeof(time) FROM change_points(data, 'at_time', 'x')")
    assert found == rows(con, "SELECT at_time::VARCHAR, typeof(at_time) FROM data WHERE n = 10")


@pytest.mark.parametrize(
    ("time", "number", "message"),
    [
        ("n::VARCHAR", "n", "time: column 'time' is text.*Cast it"),
        ("strftime(DATE '2020-01-25' + n::INTEGER, '%d/%m/%Y')", "n", "time: column 'time' is text"),
        ("[n]", "n", r"time: column 'time' is BIGINT\[\]"),
        ("n", "n || ',5'", "value: column 'value' is VARCHAR"),
        ("n", "if(n = 3, 'infinity'::DOUBLE, n)", "value: column 'value' holds infinity"),
    ],
)
def test_refusals(con, time, number, message):
    con.execute(f"CREATE TABLE data AS SELECT {time} AS time, {number} AS value FROM range(20) t(n)")
    with refused(f"change_points: {message}"):
        rows(con, "FROM change_points(data)")


def test_each_group_has_its_own_noise_and_may_fail_alone(con):
    con.execute("""CREATE TABLE data AS SELECT g, DATE '2020-01-01' + n::INTEGER AS time,
        CASE g WHEN 1 THEN 'infinity'::DOUBLE ELSE (n // 20 * 9 + n % 2) * 1000 ** g END AS value
        FROM range(3) a(g), range(40) b(n)""")
    with refused("in the group g = 1: value"):
        rows(con, "FROM change_points(data, group_by := 'g')")
    with pytest.warns(match="g = 1"):
        found = rows(con, "FROM change_points(data, group_by := 'g', on_group_error := 'skip') ORDER BY g")
    day = datetime.date(2020, 1, 21)
    assert close([row[:4] for row in found], [(0, day, 0.5, 9.5), (2, day, 5e5, 9.5e6)])

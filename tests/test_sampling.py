"""resample and train_test_split."""

import collections
import datetime
import warnings

import duckdb
import numpy as np
import pytest
from helpers import close, facts, metrics, refused, rows, store, store_points, value
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import EditedNearestNeighbours
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from test_contract import ID_TYPES

import dbmine

METHODS = ["over", "under", "cluster", "smote", "msmote", "condense", "edit"]
every = pytest.mark.parametrize("method", METHODS)


def scatter(con, seed=0, sizes=(200, 40, 25), width=3):
    random, labels = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    points = random.normal(size=(len(labels), width)) + labels[:, None]
    store_points(con, points, y=labels, row_id=np.arange(len(labels)))
    return points, labels


def call(method, options=""):
    return f"resample(data, 'y', '{method}', exclude := 'row_id' {options and ',' + options})"


def sizes(con, source):
    return [size for _, size in rows(con, f"SELECT y, count(*) FROM {source} GROUP BY y ORDER BY y")]


def kept(con, source):
    return sorted(row for (row,) in rows(con, f"SELECT row_id FROM {source}"))


def parents(con, source, points, labels):
    """For each new row, the two rows of its class between which it lies."""
    for *point, label, base in rows(con, f"SELECT COLUMNS('^x'), y, row_id FROM {source} WHERE synthetic"):
        lengths = np.linalg.norm(points - points[base], axis=1)
        detours = np.linalg.norm(points - point, axis=1) + np.linalg.norm(points[base] - point) - lengths
        detours[base] = detours[labels != label] = np.inf
        assert detours.min() < 1e-12
        assert labels[base] == label
        yield base, detours.argmin()


def neighbours(points, k):
    return np.argsort(cdist(points, points), axis=1)[:, 1 : k + 1]


class TestResample:
    @pytest.mark.parametrize(
        ("methods", "ratio", "expected"),
        [
            (["over", "smote", "msmote"], 1, [200, 200, 200]),
            (["over", "smote", "msmote"], 0.145, [200, 40, 29]),
            (["under", "cluster"], 1, [25, 25, 25]),
            (["under", "cluster"], 0.5, [50, 40, 25]),
        ],
    )
    def test_the_ratio_is_met_exactly(self, con, methods, ratio, expected):
        scatter(con)
        for method in methods:
            assert sizes(con, call(method, f"ratio := {ratio}")) == expected

    @every
    def test_rows_that_are_not_new_are_the_sources_own(self, con, method):
        scatter(con)
        con.execute(f"CREATE TABLE result AS FROM {call(method)}")
        old = "(SELECT * EXCLUDE (synthetic) FROM result WHERE NOT synthetic)"
        assert rows(con, f"{old} EXCEPT ALL FROM data") == []
        assert (rows(con, f"FROM data EXCEPT ALL {old}") == []) == (method in ("over", "smote", "msmote"))
        assert value(con, f"SELECT count(*) FROM {old} WHERE y = 2") == 25

    @every
    def test_order_and_threads_do_not_matter_but_the_seed_does(self, con, method):
        con.execute("""CREATE TABLE data AS SELECT range AS row_id, (hash(range) % 9 = 0)::INT AS y,
            hash(-range) % 30 + 9 * y AS a, hash(range * 3) % 9 AS b FROM range(2500)""")
        expected = rows(con, f"FROM {call(method)} ORDER BY ALL")
        con.execute("CREATE OR REPLACE TABLE data AS FROM data ORDER BY hash(row_id, 1); SET threads = 1")
        assert rows(con, f"FROM {call(method)} ORDER BY ALL") == expected
        assert (rows(con, f"FROM {call(method, 'seed := 1')} ORDER BY ALL") == expected) == (method == "edit")

    @pytest.mark.parametrize("seed", range(6))
    def test_every_smote_row_lies_between_a_row_of_its_class_and_a_neighbour(self, con, seed):
        points, labels = scatter(con, seed, (150, 9 + 11 * seed, 30), 2 + seed)
        scaled, k = StandardScaler().fit_transform(points), 1 + seed
        pairs = {
            frozenset((own[row], own[other]))
            for own in map(np.flatnonzero, (labels == 1, labels == 2))
            for row, others in enumerate(neighbours(scaled[own], k))
            for other in others
        }
        assert set(map(frozenset, parents(con, call("smote", f"k := {k}"), points, labels))) <= pairs

    def test_smote_draws_neighbours_and_steps_evenly(self, con):
        store(con, x=[0.0, 1, 3, *[9] * 30003], y=[1] * 3 + [0] * 30003)
        new = con.sql("SELECT x FROM resample(data, 'y', k := 2) WHERE synthetic").fetchnumpy()["x"]
        # Each of the three pairs gets a third of the rows, spread evenly along it.
        assert np.allclose(np.histogram(new, 6, (0, 3))[0] / 30000, [2 / 9] * 2 + [5 / 36] * 4, atol=0.01)

    def test_msmote_pairs_safe_rows_with_any_neighbour_border_rows_with_the_nearest_and_noise_with_none(self, con):
        points, labels = scatter(con, 3, (3000, 120), 2)
        points[3000:3030] += 6
        store_points(con, points, y=labels, row_id=np.arange(3120))
        alike, own = labels[neighbours(points, 3)][3000:].sum(axis=1), neighbours(points[3000:], 3) + 3000
        assert {0, 1, 3} <= set(alike)
        pairs = {
            frozenset((row + 3000, other))
            for row, count in enumerate(alike)
            for other in own[row, : 3 if count == 3 else min(count, 1)]
        }
        found = parents(con, call("msmote", "k := 3, standardize := false"), points, labels)
        assert set(map(frozenset, found)) == pairs

    def test_smote_borrows_no_category_from_another_class(self, con):
        store(con, x=[1, 1, 2, 3, 4], c=list("zzaab"), y=[1, 1, 0, 0, 0])
        assert rows(con, "SELECT x, c, y FROM resample(data, 'y', 'smote', k := 1) WHERE synthetic") == [(1, "z", 1)]

    @pytest.mark.parametrize(
        "column",
        [
            "(n * 25 - 120)::TINYINT",
            "(n * 28)::UTINYINT",
            "9223372036854775807 - n * 9999",
            "18446744073709551615::UBIGINT - (n * 9999)::UBIGINT",
            "n::HUGEINT * 10000000000000000000000000000000000001",
            "(n * 1.1)::DECIMAL(2, 1)",
            "(n / 7)::FLOAT",
            "DATE '2020-01-01' + n::INT * 30",
            "TIMESTAMPTZ '2020-03-28 00:00:00+00' + to_days(n)",
            "(TIMESTAMP '2020-01-01' + to_minutes(n))::TIMESTAMP_S",
            "make_timestamp_ns(1700000000000000001 + n * 1000000)",
            "TIME '12:00' + to_hours(n)",
            "to_days(n)",
            "[n * 10, n * 20]::INTEGER[2]",
            "[n / 3, NULL]",
        ],
    )
    def test_smote_keeps_each_type_and_stays_in_range(self, con, column):
        con.execute(f"""CREATE TABLE data AS SELECT range < 10 AS y, {column} AS x
            FROM (SELECT range, range % 10 AS n FROM range(200)); CREATE TABLE result AS FROM resample(data, 'y')""")
        assert con.table("result").types[:-1] == con.table("data").types
        assert value(
            con, "SELECT min(x) >= (SELECT min(x) FROM data) AND max(x) <= (SELECT max(x) FROM data) FROM result"
        )
        assert value(con, "SELECT count(DISTINCT x) > 20 AND count(x) = 380 FROM result")

    @pytest.mark.parametrize("method", ["smote", "under"])
    def test_other_columns_come_whole_from_one_row(self, con, method):
        others = {f"c{place}": kind.replace("$", "(range % 10)") for place, kind in enumerate(ID_TYPES.values())}
        listed = ", ".join(f"{sql} AS {name}" for name, sql in others.items())
        con.execute(f"""CREATE TABLE data AS SELECT range * 1000 AS id, range % 7 = 0 AS y, hash(range) % 99 AS x,
            {listed} FROM range(140);
            CREATE TABLE result AS FROM resample(data, 'y', '{method}', exclude := {list(others)})""")
        assert con.table("result").types[:-1] == con.table("data").types
        assert rows(con, "SELECT * EXCLUDE (x, synthetic) FROM result EXCEPT SELECT * EXCLUDE (x) FROM data") == []

    def test_missing_values_stay_as_common_as_they_were(self, con):
        con.execute("""CREATE TABLE data AS SELECT range < 400 AS y, hash(range) % 999 AS a,
            if(range % 4 = 0, NULL, range) AS b, if(range % 5 = 0, 'NaN', range / 2)::DOUBLE AS c,
            nullif('c' || range % 2, 'c0') AS d FROM range(5000)""")
        shares = "avg((b IS NULL)::INT), avg(isnan(c)::INT), avg((d IS NULL)::INT), avg((c IS NULL)::INT), max(b) < 400"
        assert rows(con, f"SELECT {shares} FROM resample(data, 'y') WHERE synthetic") == [
            pytest.approx((0.25, 0.2, 0.5, 0, True), abs=0.04)
        ]

    @pytest.mark.parametrize("k", [1, 3, 5])
    def test_edit_agrees_with_imbalanced_learn(self, con, k):
        points, labels = scatter(con, k, (400, 150))
        peer = EditedNearestNeighbours(n_neighbors=k, kind_sel="mode")
        peer.fit_resample(StandardScaler().fit_transform(points), labels)
        assert kept(con, call("edit", f"k := {k}")) == sorted(peer.sample_indices_)

    def test_edit_counts_equal_rows_but_not_the_row_itself(self, con):
        store(con, x=[0] * 9 + [5, 5, 9, 9, 9], y=[0] * 8 + [1, 0, 1, 0, 0, 1], row_id=range(14))
        assert kept(con, call("edit", "k := 1")) == [row for row in range(14) if row != 9]

    @pytest.mark.parametrize("seed", range(3))
    def test_condensed_rows_classify_all_others(self, con, seed):
        points, labels = scatter(con, seed, (1500, 400, 60), 4)
        chosen = kept(con, call("condense", "standardize := false"))
        assert (labels[chosen][cdist(points, points[chosen]).argmin(axis=1)] == labels).all()
        assert len(chosen) < 0.4 * len(labels)

    def test_cluster_keeps_the_central_row_of_every_cluster(self, con):
        counts = [3, 5, 9, 301, 41, 7]
        x = np.concatenate([1000 * place + np.linspace(-1, 1, count) for place, count in enumerate(counts)])
        store(con, x=[*x, *range(6)], y=[0] * len(x) + [1] * 6)
        assert rows(con, "SELECT x FROM resample(data, 'y', 'cluster') WHERE y = 0 ORDER BY x") == [
            (1000 * place,) for place in range(6)
        ]

    def test_many_clusters_cover_the_class_better_than_a_sample(self, con):
        points, _ = scatter(con, 0, (4000, 300), 2)
        gaps = [cdist(points[:4000], points[kept(con, call(way))[:300]]).min(axis=1) for way in ("cluster", "under")]
        assert np.square(gaps[0]).mean() < 0.7 * np.square(gaps[1]).mean()

    def test_cluster_with_few_distinct_rows(self, con):
        store(con, x=[0, 1] * 50 + [2] * 10, y=[0] * 100 + [1] * 10)
        assert sizes(con, "resample(data, 'y', 'cluster')") == [10, 10]

    @every
    def test_held_out_and_unlabelled_rows_pass_through_unused(self, con, method):
        scatter(con)
        expected = sizes(con, call(method))
        con.execute("""CREATE OR REPLACE TABLE data AS SELECT *, false AS is_test FROM data
            UNION ALL SELECT 99, 99, 99, if(range < 30, 2, NULL), -1, range < 30 FROM range(35)""")
        con.execute(f"CREATE TABLE result AS FROM {call(method)}")
        assert rows(con, "SELECT count(*), bool_or(synthetic) FROM result WHERE x000 > 9") == [(35, False)]
        found = sizes(con, "(FROM result WHERE row_id >= 0)")
        assert found[-1] == expected[-1]
        assert found == expected or method == "condense"

    def test_methods_chain(self, con):
        scatter(con, sizes=(200, 40))
        query = f"""WITH grown AS (FROM {call("smote", "ratio := 0.5")})
            SELECT y, synthetic, count(*) FROM resample(grown, 'y', 'under') GROUP BY ALL ORDER BY ALL"""
        assert rows(con, query) == [(0, False, 100), (1, False, 40), (1, True, 60)]

    def test_a_group_that_fails_is_named_or_left_out(self, con):
        con.execute(
            """CREATE TABLE data AS
            SELECT range AS x, if(x < 30, 'a', 'b') AS g, nullif(x % 60 % 7, 3) = 0 AS y FROM range(130)"""
        )
        with refused("in the group g = 'a': k is 5"):
            rows(con, "FROM resample(data, 'y', group_by := 'g')")
        with pytest.warns(dbmine.DbmineWarning, match="g = 'a'"):
            found = rows(con, "SELECT DISTINCT g FROM resample(data, 'y', group_by := 'g', on_group_error := 'skip')")
        assert found == [("b",)]

    @pytest.mark.parametrize(
        ("select", "options", "message"),
        [
            ("*", "k := 25", "k is 25, but the number of rows of class '2' is 25"),
            ("*", "method := 'edit', k := 265", "k is 265, but the number of rows is 265"),
            ("*", "method := 'adasyn'", "method must be one of 'over', 'under'"),
            ("x000, 1 AS y", "method := 'over'", "one class only"),
            ("x000 AS y, x001", "method := 'under'", "is continuous"),
            ("row_id AS x, row_id % 20 = 0 AS y", "method := 'msmote'", "every row of class 'true' is noise"),
            ("*, 1 AS synthetic", "k := 1", "already has a column 'synthetic'"),
        ],
    )
    def test_refusals(self, con, select, options, message):
        scatter(con)
        with refused(f"resample: .*{message}"):
            rows(con, f"WITH changed AS (SELECT {select} FROM data) FROM resample(changed, 'y', {options})")

    @pytest.mark.parametrize(
        ("trainer", "peer"), [("naive_bayes", GaussianNB()), ("logistic_regression", LogisticRegression())]
    )
    def test_recall_on_mammography_rises_as_with_the_peers(self, con, public, trainer, peer):
        con.execute(f"""CREATE TABLE split AS
            FROM train_test_split({public("tables/mammography")}, 0.5, 'calcification');
            CREATE VIEW plain AS FROM split WHERE NOT is_test; CREATE VIEW test AS FROM split WHERE is_test;
            CREATE VIEW grown AS FROM resample(plain, 'calcification')""")
        ours = []
        for source, options in [("plain", "NULL"), ("plain", "'balanced'"), ("grown", "NULL")]:
            con.execute(
                f"CREATE OR REPLACE TABLE model AS FROM {trainer}({source}, 'calcification', class_weight := {options})"
            )
            ours.append(metrics(con, "test")["recall"])
        frame = con.table("split").df()
        is_test, labels = frame.pop("is_test").to_numpy(), frame.pop("calcification").to_numpy()
        points = StandardScaler().fit(frame[~is_test]).transform(frame)
        known = points[~is_test], labels[~is_test]
        theirs = [
            recall_score(labels[is_test], peer.fit(*given).predict(points[is_test]))
            for given in [
                known,
                (*known, 1 / np.bincount(known[1])[known[1]] * len(known[1]) / 2),
                SMOTE(random_state=0).fit_resample(*known),
            ]
        ]
        assert ours == pytest.approx(theirs, abs=0.03)
        assert min(ours[1:]) > ours[0] + 0.05


class TestSplit:
    @pytest.mark.parametrize(
        ("count", "share", "expected"),
        [(1000, 0.2, 200), (100, 0.29, 29), (7, 0.5, 4), (2, 0.01, 1), (3, 0.99, 2), (1, 0.2, 0)],
    )
    @pytest.mark.parametrize("column", ["range", "1"])
    def test_the_share_is_exact_also_of_equal_rows(self, con, count, share, expected, column):
        con.execute(f"CREATE TABLE data AS SELECT {column} AS x FROM range({count})")
        query = f"SELECT count(*), count(*) FILTER (is_test) FROM train_test_split(data, test := {share})"
        assert rows(con, query) == [(count, expected)]

    def test_rows_come_back_whole_from_a_source_that_cannot_be_read_twice(self, con):
        listed = ", ".join(f"{kind.replace('$', '(range % 10)')} AS c{n}" for n, kind in enumerate(ID_TYPES.values()))
        con.execute(f"""CREATE TABLE data AS SELECT range AS n, {listed} FROM range(5000); CREATE SEQUENCE counter;
            CREATE VIEW once AS SELECT *, nextval('counter') AS serial FROM data;
            CREATE TABLE result AS FROM train_test_split(once)""")
        assert con.table("result").types[:-2] == con.table("data").types
        assert rows(con, "FROM data EXCEPT ALL SELECT * EXCLUDE (serial, is_test) FROM result") == []
        assert rows(con, "SELECT count(*), max(serial) FROM result") == [(5000, 5000)]

    def test_every_row_is_as_likely_to_be_held_out(self, con):
        con.execute("CREATE TABLE data AS FROM range(8)")
        drawn = [rows(con, f"FROM train_test_split(data, 0.5, seed := {seed}) WHERE is_test") for seed in range(40)]
        assert len(set(map(frozenset, drawn))) > 20
        assert all(10 <= count <= 30 for count in collections.Counter(row for own in drawn for row in own).values())

    def test_each_stratum_gets_its_share(self, con):
        con.execute("CREATE TABLE data AS SELECT range AS x, nullif(floor(sqrt(range)), 9) AS y FROM range(1000)")
        found = np.array(
            rows(con, "SELECT count(*), sum(is_test::INT) FROM train_test_split(data, 0.3, 'y') GROUP BY y")
        )
        assert found[:, 1].sum() == 300
        assert (abs(found[:, 1] - 0.3 * found[:, 0]) < 1).all()

    def test_units_stay_together_and_come_near_the_share(self, con):
        con.execute("""CREATE TABLE data AS SELECT range AS x, floor(sqrt(range))::INT AS n, n % 5 = 0 AS y,
            nullif(if(x % 2 = 0, 'u', 'U') || n, 'U7') COLLATE NOCASE AS who FROM range(20000);
            CREATE TABLE result AS FROM train_test_split(data, keep_together := 'who', stratify := 'y')""")
        assert rows(con, "SELECT who FROM result GROUP BY who HAVING count(DISTINCT is_test) > 1") == []
        assert rows(con, "SELECT avg(is_test::INT) FROM result GROUP BY y") == [(pytest.approx(0.2, abs=0.01),)] * 2

    def test_two_units_take_a_side_each(self, con):
        store(con, who=[1, 1, 1, 2, 2, 2])
        assert value(con, "SELECT sum(is_test::INT) FROM train_test_split(data, 0.01, keep_together := 'who')") == 3

    def test_the_latest_rows_are_held_out_and_equal_times_together(self, con):
        con.execute("CREATE TABLE data AS SELECT DATE '2020-01-01' + (range * 7 % 10)::INT AS day FROM range(100)")
        query = "SELECT min(day), count(*) FROM train_test_split(data, 0.27, time := 'day') WHERE is_test"
        assert rows(con, query) == [(datetime.date(2020, 1, 8), 30)]

    def test_a_split_after_resampling_is_refused(self, con):
        scatter(con)
        with refused("holds synthetic rows.*Split first"):
            rows(con, f"WITH grown AS (FROM {call('over')}) FROM train_test_split(grown)")

    def test_a_group_that_fails_is_left_out(self, con):
        store(con, g=[1, 1, 2, 2], t=[1, 2, 3, 3])
        with warnings.catch_warnings(action="ignore"):
            found = rows(con, "FROM train_test_split(data, time := 't', group_by := 'g', on_group_error := 'skip')")
        assert sorted(found) == [(1, 1, False), (1, 2, True)]

    @pytest.mark.parametrize(
        ("select", "options", "message"),
        [
            ("*", "test := 20", "For 20%, write 0.2"),
            ("*, true AS IS_TEST", "seed := 1", "already has a column 'IS_TEST'"),
            ("*", "time := 'x', keep_together := 'x'", "Give one of the two"),
            ("*", "time := 'x', stratify := 'x'", "Leave out stratify"),
            ("nullif(x, 3) AS t", "time := 't'", "column 't' has missing values"),
            ("x::VARCHAR AS t", "time := 't'", "column 't' is VARCHAR"),
            ("1 AS t", "time := 't'", "needs 2 different values here, but has 1"),
            ("1 AS who", "keep_together := 'who'", "needs 2 different values here, but has 1"),
        ],
    )
    def test_refusals(self, con, select, options, message):
        with refused(f"train_test_split: .*{message}"):
            rows(con, f"WITH data AS (SELECT {select} FROM range(9) t(x)) FROM train_test_split(data, {options})")


@pytest.mark.parametrize(("method", "count"), [("smote", 2000), ("over", 2000), ("under", 400)])
@pytest.mark.parametrize("trainer", ["cart", "naive_bayes", "linear_regression"])
def test_keys_are_no_features_after_resampling(con, method, count, trainer):
    con.execute(f"""CREATE TABLE keyed AS SELECT range AS id, 'n' || id AS name, (id < {count // 20})::INT AS y,
            hash(id) % 1000 AS x, id % 7 AS store_id FROM range({count});
        CREATE TABLE balanced AS FROM resample(keyed, 'y', '{method}');
        CREATE TABLE model AS FROM {trainer}(balanced, 'y')""")
    assert rows(con, "SELECT value FROM model_info(model) WHERE key = 'features'") == [("x, store_id",)]


def test_the_seed_chooses_among_small_strata(con):
    con.execute("CREATE TABLE lone AS FROM range(100) t(n)")
    query = "SELECT list(n ORDER BY n) FROM train_test_split(lone, stratify := 'n', seed := {}) WHERE is_test"
    assert len({tuple(rows(con, query.format(seed))[0][0]) for seed in range(6)}) > 1


@pytest.mark.parametrize("group", ["", ", group_by := 'one'"])
@pytest.mark.parametrize("trainer", ["cart", "naive_bayes", "linear_regression"])
def test_repeated_ids_stay_features_after_resampling(con, trainer, group):
    con.execute(f"""CREATE TABLE shops AS SELECT range % 150 AS shop_id, 's' || range % 151 AS shop,
            'k' || range AS code, (range < 60)::INT AS y, 1 AS one FROM range(600);
        CREATE TABLE balanced AS FROM resample(shops, 'y', 'over');
        CREATE TABLE model AS FROM {trainer}(balanced, 'y'{group})""")
    assert value(con, "SELECT value FROM model_info(model) WHERE key = 'left_out'") == "code (a key)"


@pytest.mark.parametrize("options", ["", ", stratify := 'y'"])
def test_a_unit_stays_together_across_groups(con, options):
    con.execute(f"""CREATE TABLE data AS SELECT range % 4 AS g, range % 3 AS y,
            nullif(range // 8 + if(g = 3, 9000, 0), 5) AS who FROM range(2400);
        CREATE TABLE result AS FROM train_test_split(data, keep_together := 'who', group_by := 'g'{options})""")
    assert rows(con, "SELECT who FROM result GROUP BY who HAVING count(DISTINCT is_test) > 1") == []
    assert rows(con, "SELECT avg(is_test::INT) FROM result GROUP BY g") == [(pytest.approx(0.2, abs=0.02),)] * 4


class TestHeldOutRows:
    @pytest.fixture(autouse=True)
    def split(self, con):
        con.execute("""CREATE TABLE split AS SELECT range % 4 = 0 AS is_test,
                range % 7 + 100 * is_test::INT AS x, if(is_test, 'leak', 'v' || range % 3) AS c,
                if(is_test, 2, range % 5 % 2) AS y FROM range(120);
            UPDATE split SET is_test = NULL WHERE x = 3;
            CREATE VIEW learning AS FROM split WHERE is_test IS NOT TRUE;
            CREATE VIEW testing AS FROM split WHERE is_test""")

    @pytest.mark.parametrize(
        "call",
        [
            *(f"{name}({{}}, 'y')" for name in ["naive_bayes", "cart", "linear_regression", "naive_bayes_counts"]),
            "kmeans({}, k := 2, group_by := 'c')",
            "cross_validate({}, 'y', 'knn')",
            "feature_scores({}, 'y')",
        ],
    )
    def test_nothing_is_learned_from_them(self, con, call):
        found, expected = (rows(con, f"FROM {call.format(source)} ORDER BY ALL") for source in ("split", "learning"))
        assert close(found, expected)
        with refused("no rows to learn from, apart from any whose is_test is true. To learn from those, drop"):
            rows(con, f"FROM {call.format('testing')}")

    @pytest.mark.parametrize("function", ["evaluate", "confusion_matrix", "threshold_curve", "feature_importance"])
    @pytest.mark.parametrize("options", ["", ", group_by := 'c'"])
    def test_a_model_is_judged_by_them_alone(self, con, function, options):
        con.execute("UPDATE split SET c = 'v' || rowid % 3, x = rowid, y = hash(rowid) % 2")
        con.execute(f"CREATE TABLE model AS FROM knn(split, 'y', k := 1{options})")

        def judged(source):
            return rows(con, f"WITH own AS ({source}) FROM {function}(model, own) ORDER BY ALL")

        unmarked = "SELECT * EXCLUDE (is_test) FROM split"
        assert judged("FROM split") == judged(f"{unmarked} WHERE is_test") != judged(unmarked)
        assert judged("FROM split WHERE is_test IS NOT TRUE") == judged(f"{unmarked} WHERE is_test IS NOT TRUE") != []

    @pytest.mark.parametrize(
        "options", ["'is_test'", "'y', features := ['x', 'is_test']", "'y', group_by := 'is_test'"]
    )
    def test_all_rows_are_judged_if_the_model_reads_the_column(self, con, options):
        con.execute("CREATE VIEW marked AS FROM split WHERE is_test IS NOT NULL")
        con.execute(f"CREATE TABLE model AS FROM naive_bayes(marked, {options})")
        assert value(con, "SELECT sum(count) FROM confusion_matrix(model, marked)") == 107

    @pytest.mark.parametrize("saved", ["is_test::INTEGER", "is_test::INTEGER::DOUBLE", "upper(is_test::VARCHAR)"])
    def test_marks_as_other_tools_save_them(self, con, saved):
        con.execute(f"CREATE VIEW saved AS SELECT * REPLACE ({saved} AS is_test) FROM split")
        con.execute("CREATE TABLE model AS FROM naive_bayes(saved, 'y')")
        assert (facts(con)["rows"], value(con, "SELECT sum(count) FROM confusion_matrix(model, saved)")) == ("90", 30)
        assert value(con, "SELECT count(*) FROM resample(saved, 'y', method := 'over') WHERE y = 2") == 30

    def test_errors_name_the_marks(self, con):
        con.execute("CREATE TABLE model AS FROM naive_bayes(split, 'y')")
        with refused("If is_test is true in any rows, only those count"):
            rows(con, "WITH v AS (SELECT * REPLACE (nullif(y, 2) AS y) FROM split) FROM evaluate(model, v)")
        with pytest.raises(duckdb.ConversionException, match=r"(?s)'maybe'.*is_test"):
            rows(con, "WITH v AS (SELECT * REPLACE (if(x > 5, 'maybe', 'no') AS is_test) FROM split) FROM cart(v, 'y')")

    @pytest.mark.parametrize(
        ("options", "count"), [("'y'", "90"), ("'is_test'", "107"), ("'y', features := ['x', 'is_test']", "120")]
    )
    def test_they_count_if_the_column_has_a_role(self, con, options, count):
        con.execute(f"CREATE TABLE model AS FROM naive_bayes(split, {options})")
        assert (facts(con)["rows"], "learned_from" in facts(con)) == (count, count == "90")

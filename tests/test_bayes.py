import math

import numpy as np
import pyarrow as pa
import pytest
from helpers import arrays_of, close, facts, metrics, refused, rows, store, value
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB

from dbmine.algorithms.bayes.estimates import bin_edges


def train(con, options="", source="data"):
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM naive_bayes({source}, 'label' {options and ',' + options})")


def probabilities(con, source="data"):
    return np.array([row for (row,) in rows(con, f"SELECT map_values(probabilities) FROM predict(model, {source})")])


@pytest.fixture
def adult(con, public):
    for name in ("train", "test"):
        con.execute(f"""CREATE TABLE {name} AS SELECT * RENAME (income AS label) FROM {public(f"tables/adult_{name}")}
            WHERE COLUMNS(*) IS NOT NULL""")


class TestPublished:
    def test_adult_is_the_direct_calculation(self, con, adult):
        train(con, source="train")
        known, new = con.table("train").df(), con.table("test").df()
        scores = []
        for _, own in known.groupby("label"):
            score = math.log(len(own))
            for name, column in own.drop(columns="label").items():
                if column.dtype.kind == "i":
                    variance = column.var(ddof=0)
                    score -= (new[name] - column.mean()) ** 2 / (2 * variance) + math.log(variance) / 2
                else:
                    counts = new[name].map(column.value_counts()).fillna(0)
                    score += np.log((counts + 1) / (len(own) + known[name].nunique()))
            scores.append(score)
        assert np.allclose(probabilities(con, "test")[:, 1], np.exp(scores[1] - np.logaddexp(*scores)), rtol=1e-8)
        assert 1 - metrics(con, "test")["accuracy"] == pytest.approx(0.176, abs=0.002)

    def test_bins_come_near_the_published_error(self, con, adult):
        train(con, "bins := 100", "train")
        assert 1 - metrics(con, "test")["accuracy"] == pytest.approx(0.1612, abs=0.005)

    def test_sms_spam(self, con, public):
        con.execute(f"""CREATE TABLE sms AS FROM {public("tables/sms_spam")};
            CREATE VIEW seen AS FROM sms WHERE rowid % 5 > 0; CREATE VIEW unseen AS FROM sms WHERE rowid % 5 = 0""")
        train(con, "text := ['text']", "seen")
        assert metrics(con, "unseen")["accuracy"] >= 0.98

    def test_titanic_trains_as_it_is(self, con, public):
        con.execute(f"CREATE TABLE data AS SELECT * RENAME (survived AS label) FROM {public('tables/titanic')}")
        train(con)
        assert facts(con)["left_out"] == "passenger_id (a key), name (a key)"
        assert metrics(con, "data")["accuracy"] > 0.78


class TestKnownCases:
    def test_an_unseen_category_is_missing(self, con):
        con.execute("""CREATE TABLE data(colour, label) AS VALUES ('red', 'A'), ('red', 'A'), ('blue', 'B');
            CREATE TABLE new(colour) AS VALUES ('green'), (NULL)""")
        train(con)
        assert close(rows(con, "SELECT prediction, probabilities['A'] FROM predict(model, new)"), [("A", 2 / 3)] * 2)

    def test_a_wide_feature_does_not_swamp_the_rest(self, con):
        con.execute("""CREATE TABLE data(x, y, label) AS VALUES (0, -1e9, 'A'), (1, 1e9, 'A'), (10, -1e9, 'B'),
            (11, 1e9, 'B');
            CREATE TABLE new AS SELECT 0.5 AS x, 0 AS y""")
        train(con)
        assert probabilities(con, "new")[0, 0] > 0.999

    @pytest.mark.parametrize("options", ["", "weight := 'w'"])
    def test_an_offset_does_not_cancel_the_variance(self, con, options):
        con.execute("""CREATE TABLE plain AS SELECT range % 7 + range % 2 AS x, range % 2 AS label,
            1 + range % 3 AS w FROM range(99);
            CREATE TABLE data AS SELECT * REPLACE (x + 1e9 AS x) FROM plain""")
        train(con, ", ".join(filter(None, [options, "features := ['x']"])), "plain")
        expected = probabilities(con, "plain")
        train(con, ", ".join(filter(None, [options, "features := ['x']"])))
        assert np.allclose(probabilities(con), expected, atol=1e-6)

    def test_constants_say_nothing(self, con):
        con.execute("CREATE TABLE data AS SELECT 0.1::DOUBLE AS x, 'a' AS c, range < 3 AS label FROM range(10)")
        for options in ["", "bins := 4"]:
            train(con, options)
            assert np.allclose(probabilities(con), [0.7, 0.3])

    def test_a_number_that_is_constant_within_classes_decides(self, con):
        con.execute("CREATE TABLE data AS SELECT range % 2 AS x, range % 2 AS label FROM range(10)")
        train(con)
        assert metrics(con, "data")["accuracy"] == 1

    def test_a_class_with_no_value_takes_those_of_all(self, con):
        con.execute("CREATE TABLE data(x, label) AS VALUES (1, 'a'), (3, 'a'), (NULL, 'b'), ('NaN'::DOUBLE, 'b')")
        train(con)
        assert np.allclose(probabilities(con), 0.5)

    def test_no_smoothing_and_conflicting_evidence(self, con):
        con.execute("""CREATE TABLE data(a, b, label) AS VALUES ('x', 'x', 0), ('y', 'y', 1), ('y', 'y', 1), ('y',
            'y', 1);
            CREATE TABLE new(a, b) AS VALUES ('x', 'x'), ('x', 'y')""")
        train(con, "smoothing := 0")
        assert np.allclose(probabilities(con, "new"), [[1, 0], [0.25, 0.75]])

    def test_thousands_of_words_do_not_underflow(self, con):
        con.execute("CREATE TABLE data(text, label) AS VALUES (repeat('a b b ', 9000), 0), (repeat('a a b ', 9000), 1)")
        train(con, "text := 'text'")
        assert probabilities(con).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("seed", range(6))
def test_a_mixed_model_is_the_product_of_scikit_learns(con, seed):
    random = np.random.default_rng(seed)
    size, smoothing = int(random.integers(60, 3000)), [1, 0.3][seed % 2]
    labels = np.arange(size) % (2 + seed % 3)
    numbers = random.normal(labels[:, None] / 2, 1 + labels[:, None], (size, 4))
    levels = (random.integers(0, 3, (size, 2)) + (labels[:, None] > 0)) % 4
    texts = [" ".join(f"W{word}" for word in random.integers(0, 6 + label, 5)) + "!" for label in labels]
    weights = random.uniform(0.1, 3, size) if seed > 2 else np.ones(size)
    columns = {"x": numbers[:, 0], "v": pa.array(list(numbers[:, 1:])), "c": [f"l{n}" for n in levels[:, 0]]}
    store(con, **columns, d=levels[:, 1], text=texts, w=weights, label=labels)
    weight = "weight := 'w'" if seed > 2 else "exclude := 'w'"
    train(con, f"text := ['text'], categorical := ['d'], smoothing := {smoothing}, {weight}")
    parts = [
        (GaussianNB(var_smoothing=0), numbers),
        (CategoricalNB(alpha=smoothing), levels),
        (MultinomialNB(alpha=smoothing), CountVectorizer().fit_transform(texts)),
    ]
    scores = sum(model.fit(part, labels, weights).predict_joint_log_proba(part) for model, part in parts)
    expected = np.exp(scores - 2 * np.log(parts[0][0].class_prior_))
    assert np.allclose(probabilities(con), expected / expected.sum(axis=1, keepdims=True), rtol=1e-8)


def test_missing_values_are_left_out(con):
    con.execute("""CREATE TABLE data AS SELECT hash(range) % 9 + range % 2 AS x, 'c' || hash(-range) % 3 AS c,
        range % 2 AS label
        FROM range(50); CREATE TABLE new AS SELECT * REPLACE (NULL::DOUBLE AS x) FROM data""")
    train(con, "features := ['c']")
    expected = probabilities(con)
    train(con)
    assert np.allclose(probabilities(con, "new"), expected)


class TestCounts:
    def test_they_are_what_plain_sql_gives(self, con):
        con.execute("""CREATE TABLE data AS SELECT nullif(range % 7, 3) AS x, nullif('c' || range % 4, 'c1') AS c,
            nullif(range % 3, 0) AS label FROM range(200)""")
        expected = """WITH known AS (FROM data WHERE label IS NOT NULL)
            SELECT label, NULL, NULL, count(*), NULL, NULL FROM known GROUP BY ALL
            UNION ALL SELECT label, 'c', c, count(*), NULL, NULL FROM known WHERE c IS NOT NULL GROUP BY ALL
            UNION ALL SELECT label, 'x', NULL, count(x), avg(x), var_pop(x) FROM known GROUP BY ALL ORDER BY ALL"""
        assert close(rows(con, "FROM naive_bayes_counts(data, 'label') ORDER BY ALL"), rows(con, expected))

    @pytest.mark.parametrize("function", ["naive_bayes", "naive_bayes_counts"])
    def test_explain_shows_the_aggregation(self, con, function):
        con.execute("CREATE TABLE data AS SELECT 1 AS x, 'a' AS c, 1 AS label")
        plan = rows(con, f"EXPLAIN (FORMAT json) FROM {function}(data, 'label')")[0][1]
        assert "GROUP_BY" in plan
        assert "var_pop" in plan

    @pytest.mark.parametrize(
        ("text", "words"),
        [
            ("'It''s 2 FOR_1, naïve Größe!'", ["1", "2", "for", "größe", "it", "naïve", "s"]),
            ("'cafe' || chr(769) || ' हिन्दी'", ["café", "हिन्दी"]),
            ("'東京都に行くTokyo2 猫'", ["tokyo2", "に行", "京都", "東京", "猫", "行く", "都に"]),
            ("['As Given', NULL, '']", ["", "As Given"]),
        ],
    )
    def test_words(self, con, text, words):
        con.execute(f"CREATE TABLE data AS SELECT {text} AS run, 1 AS label")
        query = "SELECT value FROM naive_bayes_counts(data, 'label', text := 'run') WHERE feature = 'run' ORDER BY 1"
        assert [word for (word,) in rows(con, query)] == words

    def test_a_collation_does_not_merge_levels(self, con):
        con.execute(
            "CREATE TABLE data(c VARCHAR COLLATE NOCASE, label INT); INSERT INTO data VALUES ('a', 0), ('A', 0)"
        )
        assert value(con, "SELECT count(value) FROM naive_bayes_counts(data, 'label')") == 2

    def test_a_stream_is_read_once(self, con):
        con.execute(
            "CREATE TABLE data AS SELECT range AS x, 'c' || range % 3 AS c, [x] AS v, x % 2 AS label FROM range(9000)"
        )
        stream = con.table("data").to_arrow_table().to_reader(1000)
        found = con.execute("FROM naive_bayes_counts(stream, 'label') ORDER BY ALL").fetchall()
        assert close(found, rows(con, "FROM naive_bayes_counts(data, 'label') ORDER BY ALL"))
        del stream


class TestBins:
    def test_a_common_value_costs_one_bin(self):
        assert bin_edges(np.arange(7.0), np.array([90.0, 1, 1, 1, 1, 1, 1]), 4).tolist() == [0.5, 2.5, 4.5]

    @pytest.mark.parametrize("seed", range(20))
    def test_every_bin_is_used(self, seed):
        random = np.random.default_rng(seed)
        values, bins = np.sort(random.integers(0, 2 + seed, 30)).astype(float), int(random.integers(2, 12))
        edges = bin_edges(values, random.lognormal(0, 2, 30), bins)
        assert set(np.searchsorted(edges, values)) == set(range(min(bins, len(set(values)))))

    def test_bins_are_categories(self, con):
        con.execute("""CREATE TABLE data AS SELECT exp(range / 9) AS x, hash(range) % 90 < range AS label
            FROM range(90);
            CREATE TABLE cut AS SELECT 'bin ' || rowid // 30 AS x, label FROM data""")
        train(con, source="cut")
        expected = probabilities(con, "cut")
        train(con, "bins := 3")
        assert np.allclose(probabilities(con), expected)


def test_text_must_be_text(con):
    con.execute("CREATE TABLE data AS SELECT 1 AS x, 1 AS label")
    with refused("text: column 'x' is INTEGER"):
        train(con, "text := ['x']")


@pytest.mark.parametrize("column", ["x", "[x] AS x"])
def test_weighted_variances_keep_their_digits_at_any_offset(con, column):
    random = np.random.default_rng(0)
    y, w = np.arange(400) % 2, random.uniform(0.1, 10, 400)
    small = random.integers(-4000, 4000, 400) / 1024
    store(con, x=small + 1e12, y=y, w=w)
    [[model]] = rows(con, f"WITH t AS (SELECT {column}, y, w FROM data) FROM naive_bayes(t, 'y', weight := 'w')")
    expected = [np.cov(small[y == label], aweights=w[y == label], ddof=0) for label in (0, 1)]
    assert arrays_of(model)["variances"].ravel() == pytest.approx(np.array(expected), rel=1e-13)

import numpy as np
import pytest
from helpers import close, metrics, refused, rows, store
from sklearn import metrics as peer


def scored(con, seed, classes, options=""):
    """A model with many tied probabilities, and rows that it has not seen."""
    random = np.random.default_rng(seed)
    for name in ["seen", "data"]:
        labels = np.append(np.arange(classes), (classes * random.random(400) ** 2).astype(int))
        store(con, name, label=labels, x=random.integers(0, 5, len(labels)) + labels // 2 + labels % 2)
    con.execute(f"CREATE TABLE model AS FROM naive_bayes(seen, 'label' {options})")


def predictions(con, threshold=0.5):
    query = f"SELECT label, prediction, map_values(probabilities) FROM predict(model, data, threshold := {threshold})"
    return map(np.array, zip(*rows(con, query), strict=True))


def shared(actual, predicted, **options):
    precision, recall, f1, _ = peer.precision_recall_fscore_support(actual, predicted, zero_division=0, **options)
    return {
        "accuracy": peer.accuracy_score(actual, predicted),
        "baseline_accuracy": np.bincount(actual).max() / len(actual),
        "balanced_accuracy": peer.balanced_accuracy_score(actual, predicted),
        "precision": precision,
        "recall": recall,
        "f1": f1,
    }


@pytest.mark.parametrize(("seed", "positive", "threshold"), [(0, 1, 0.5), (1, 0, 0.5), (2, 1, 0.2), (3, 1, 1)])
def test_two_classes(con, seed, positive, threshold):
    scored(con, seed, 2, f", positive := {positive}")
    actual, predicted, shares = predictions(con, threshold)
    expected = shared(actual, predicted, average="binary", pos_label=positive) | {
        "roc_auc": peer.roc_auc_score(actual == positive, shares[:, positive]),
        "pr_auc": peer.average_precision_score(actual == positive, shares[:, positive]),
        "log_loss": peer.log_loss(actual, shares),
    }
    assert metrics(con, "data", f"threshold := {threshold}") == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("classes", [3, 7])
def test_many_classes(con, classes):
    scored(con, classes, classes)
    actual, predicted, shares = predictions(con)
    expected = shared(actual, predicted, average="macro") | {
        "roc_auc": peer.roc_auc_score(actual, shares, multi_class="ovr"),
        "pr_auc": peer.average_precision_score(actual, shares),
        "log_loss": peer.log_loss(actual, shares),
    }
    assert metrics(con, "data") == pytest.approx(expected, rel=1e-12)
    matrix = peer.confusion_matrix(actual, predicted)
    assert rows(con, "FROM confusion_matrix(model, data) ORDER BY ALL") == [
        (*pair, matrix[pair]) for pair in zip(*matrix.nonzero(), strict=True)
    ]
    with refused("more than two classes"):
        rows(con, "FROM threshold_curve(model, data)")


def test_a_class_that_the_model_never_saw_counts_against_it(con):
    scored(con, 0, 3)
    con.execute("UPDATE data SET label = 9 WHERE rowid % 5 = 0")
    actual, predicted, _ = predictions(con)
    con.execute("INSERT INTO data VALUES (NULL, 1)")
    expected, found = shared(actual, predicted, average="macro"), metrics(con, "data")
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert rows(con, "SELECT sum(count) FROM confusion_matrix(model, data) WHERE actual = 9") == [(81,)]


def test_the_curve_agrees_with_scikit_learn_and_with_each_threshold(con):
    scored(con, 5, 2)
    actual, _, shares = predictions(con)
    precision, recall, thresholds = peer.precision_recall_curve(actual, shares[:, 1])
    found = rows(con, "SELECT threshold, precision, recall FROM threshold_curve(model, data) ORDER BY threshold")
    assert close(found, list(zip(thresholds, precision[:-1], recall[:-1], strict=True)))
    for threshold, *counts in rows(con, "SELECT threshold, tn, fp, fn, tp FROM threshold_curve(model, data)"):
        query = "SELECT 2 * actual + prediction, count FROM confusion_matrix(model, data, threshold := ?)"
        assert dict(rows(con, query, [threshold])) == {cell: count for cell, count in enumerate(counts) if count}


def test_the_target_can_have_another_name_but_not_another_kind(con):
    scored(con, 0, 2)
    con.execute(
        "CREATE TABLE other AS SELECT x, label::DOUBLE AS truth, label::VARCHAR AS text, NULL::INT AS blank FROM data"
    )
    assert metrics(con, "other", "target := 'truth'") == metrics(con, "data")
    for options, message in [
        ("", "no column 'label'"),
        ("target := 'text'", "is VARCHAR in the source"),
        ("target := 'blank'", "no row has"),
    ]:
        with refused(f"evaluate: .*{message}"):
            metrics(con, "other", options)


def test_regression(con):
    random = np.random.default_rng(0)
    store(con, x=(x := random.random(300)), y=1e6 + x + random.random(300))
    con.execute("CREATE TABLE model AS FROM cart_regression(data, 'y', max_depth := 2, prune := 'none')")
    actual, predicted = zip(*rows(con, "SELECT y, prediction FROM predict(model, data)"), strict=True)
    expected = [f(actual, predicted) for f in (peer.root_mean_squared_error, peer.mean_absolute_error, peer.r2_score)]
    assert metrics(con, "data") == pytest.approx(dict(zip(["rmse", "mae", "r2"], expected, strict=True)))


def test_concordance_counts_the_pairs_whose_order_is_known(con):
    random = np.random.default_rng(1)
    store(
        con,
        x=(x := random.integers(0, 4, 200)),
        t=1 + random.integers(0, 9, 200) // (1 + x),
        e=random.random(200) < 0.7,
    )
    con.execute("CREATE TABLE model AS FROM cart_survival(data, 't', 'e', prune := 'none')")
    [(expected,)] = rows(
        con,
        """WITH scored AS (FROM predict(model, data)) SELECT avg((1 + sign(a.prediction - b.prediction)) / 2)
        FROM scored a JOIN scored b ON a.e AND (a.t < b.t OR (a.t = b.t AND NOT b.e))""",
    )
    assert metrics(con, "data") == {"concordance": pytest.approx(expected)}

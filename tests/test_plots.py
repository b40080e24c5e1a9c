import io

import matplotlib.pyplot as plt
import pytest

import dbmine
from dbmine import plots

ODD = r"$\odd{$ name"


@pytest.fixture(autouse=True)
def data(con):
    con.execute(f"""CREATE TABLE data AS SELECT range % 3 AS kind, kind * 4 + hash(range) % 5 AS "{ODD}",
        'c' || hash(-range) % 30 AS colour, '$' || (kind = 1) || '_$' AS label FROM range(300)""")
    yield
    plt.close("all")


def texts(ax):
    """All that is written, once it has been drawn."""
    ax.figure.savefig(io.BytesIO(), dpi=20)
    written = [*ax.texts, *ax.get_xticklabels(), *ax.get_yticklabels(), ax.title, ax.xaxis.label]
    return " | ".join(text.get_text() for text in written).replace(r"\$", "$")


@pytest.mark.parametrize(
    ("trainer", "arguments", "expected"),
    [
        ("cart", ["label"], "kind <= 0.5\n$false_$ (100)"),
        ("c45", ["colour"], "all rows"),
        ("cart_regression", ["kind"], "(100)"),
        ("adaboost", ["label"], "share of the splits"),
        ("logistic_regression", ["label"], "log odds of $true_$"),
        ("logistic_regression", ["kind"], "the 24 largest of 33 terms"),
        ("linear_regression", ["kind"], ODD),
        ("kmeans", [3], "0 (33%)"),
        ("pca", [2], "component"),
    ],
)
def test_a_model_draws_what_suits_it(con, trainer, arguments, expected):
    assert expected in texts(getattr(dbmine, trainer)("data", *arguments, con=con).plot())


def test_any_model_draws_its_features_importance(con):
    model, ax = dbmine.naive_bayes("data", "label", con=con), plt.subplots()[1]
    assert model.plot("data", ax=ax) is ax
    expected = model.feature_importance("data").order("importance DESC").fetchall()
    assert [bar.get_width() for bar in ax.patches] == [row[1] for row in expected]
    with pytest.raises(ValueError, match=r"plot\(rows\)"):
        model.plot()
    with pytest.raises(ValueError, match="a model for each group"):
        dbmine.kmeans("data", 2, group_by="kind", con=con).plot()


def test_results_draw_their_own_figures(con):
    rules = dbmine.association_rules("data", basket="colour", item=ODD, min_support=0.3, con=con)
    assert len(plots.rule_network(rules, top=7).collections[0].get_offsets()) == 7
    points = plots.support_confidence(rules.df()).collections[0].get_offsets().tolist()
    assert sorted(map(tuple, points)) == rules.select("support, confidence").order("ALL").fetchall()
    ranks = dbmine.pagerank("data", src="colour", dst="label", con=con)
    assert "$false_$ | $true_$" in texts(plots.top_nodes(ranks.pl(), top=2))
    model = dbmine.naive_bayes("data", "label", con=con)
    assert texts(plots.confusion_matrix(model.confusion_matrix("data"))).startswith("200 |  |  | 100")
    for kind, x in [("threshold", "threshold"), ("roc", "false positive rate"), ("precision_recall", "recall")]:
        assert plots.threshold_curve(model.threshold_curve("data"), kind).get_xlabel() == x
    for method in ["kmeans", "gaussian_mixture"]:
        found = dbmine.choose_k("data", method, 3, features="kind", con=con)
        [(best,)] = found.filter("best").select("k").fetchall()
        assert plots.choose_k(found).get_legend().get_texts()[0].get_text() == f"best: k = {best}"
    curve = con.sql("FROM (VALUES (20, 0.9, 0.7, 0.1), (10, 1, 0.5, 0.2)) t(count, train, test, test_std)")
    assert [line.get_ydata().tolist() for line in plots.learning_curve(curve).lines] == [[1, 0.9], [0.5, 0.7]]


def test_the_wrong_table_is_refused(con):
    with pytest.raises(ValueError, match=r"no column node\. Give the result of pagerank"):
        plots.top_nodes(con.table("data"))
    with pytest.raises(ValueError, match="several groups"):
        plots.choose_k(dbmine.choose_k("data", max_k=2, features=ODD, group_by="kind", con=con))
    with pytest.raises(ValueError, match="no rows"):
        plots.top_nodes(con.sql("SELECT 1 AS node, 1 AS rank LIMIT 0"))

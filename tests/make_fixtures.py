"""Stores a model of each kind that has none in tests/fixtures yet, with what it predicts. It never rewrites one."""

from pathlib import Path

import dbmine
from dbmine.engine.sqltext import literal
from dbmine.models.signature import FORMAT

FOLDER = Path(__file__).with_name("fixtures")
ROWS = """SELECT range % 2 AS store, ['a', 'b', 'c'][range % 3 + 1] AS label, range % 3 = 0 AS flag,
    nullif(1 + range % 3 * 2 + hash(range) % 50 / 10, 3.5) AS x, [hash(range * 3) % 7,
    hash(range * 5) % 9]::DOUBLE[] AS v,
    DATE '2020-01-01' + (hash(-range) % 99)::INTEGER AS day, nullif('c' || hash(range * 7) % (3 + range % 3),
    'c1') AS colour,
    'Some word' || hash(range * 11) % (2 + range % 3) || ' 東京都' AS text FROM range(90)"""
_NUMBERS = "features := ['x', 'v', 'day'], k := 2"
CALLS = {
    "naive_bayes": "naive_bayes(data, 'label', text := ['text'], exclude := ['flag'])",
    "naive_bayes_binned": "naive_bayes(data, 'flag', bins := 4, exclude := ['label'], group_by := ['store'])",
    "kmeans": "kmeans(data, k := 4, exclude := ['text'], group_by := ['store'])",
    "c45": "c45(data, 'label', exclude := ['text', 'flag'], trees := 3)",
    "cart": "cart(data, 'label', exclude := ['text', 'flag'], cp := 0.03, group_by := ['store'])",
    "cart_regression": "cart_regression(data, 'x', exclude := ['text'], max_depth := 3, prune := 'none')",
    "cart_survival": "cart_survival(data, 'x', 'flag', features := ['v', 'colour'], cp := 0.01)",
    "adaboost": "adaboost(data, 'label', exclude := ['text', 'flag'], trees := 4)",
    "random_forest": "random_forest(data, 'label', exclude := ['text', 'flag'], trees := 3, max_depth := 3)",
    "svm_linear": "svm(data, 'label', exclude := ['text', 'flag'], kernel := 'linear', multiclass := 'ovr')",
    "svm_poly": "svm(data, 'flag', features := ['x', 'v'], kernel := 'poly', coef0 := 1, standardize := false)",
    "random_forest_regression": "random_forest_regression(data, 'x', trees := 3, max_depth := 3)",
    **{
        name: f"{name}(data, {target}, exclude := ['text', 'flag'])"
        for target, names in {
            "'label'": ["logistic_regression", "svm", "knn"],
            "'x'": ["linear_regression", "ridge_regression", "lasso_regression", "bayesian_regression"],
            "'x', group_by := ['store']": ["svm_regression", "knn_regression"],
            "seed := 1": ["one_class_svm", "gaussian_anomaly", "cluster_anomaly", "pca"],
        }.items()
        for name in names
    },
    **{
        f"gaussian_mixture_{form}": f"gaussian_mixture(data, {_NUMBERS}, covariance := '{form}', standardize := true)"
        for form in ["full", "tied", "diag", "spherical"]
    },
}

if __name__ == "__main__":
    con = dbmine.connect()
    if not (FOLDER / "rows.parquet").exists():
        con.sql(ROWS).write_parquet(str(FOLDER / "rows.parquet"))
    con.execute(f"CREATE TABLE data AS FROM {literal(FOLDER / 'rows.parquet')}")
    for name, call in CALLS.items():
        if not (path := FOLDER / f"{name}.{FORMAT}.model.parquet").exists():
            con.sql(f"FROM {call}").write_parquet(str(path))
            scores = con.sql(f"SELECT COLUMNS('^p_') FROM predict({literal(path)}, data, prefix := 'p_')")
            scores.write_parquet(str(path).replace(".model.", ".scores."))

"""python -m benchmarks.shapes [PATTERN]: every function on tables of many shapes, and through Python and the shell.

It has no peers. It shows where a shape, or a way of calling, costs more than it should. Times are in milliseconds.
"""

import dataclasses
import re
import subprocess
import sys
import tempfile
import time
import warnings

import duckdb

import dbmine
from benchmarks.report import table
from benchmarks.tables import normal, uniform
from dbmine.engine.sqltext import literal
from dbmine.spec import CATALOGUE


@dataclasses.dataclass(frozen=True)
class Shape:
    rows: int = 20_000
    width: int = 8
    classes: int = 2
    groups: int = 1
    id: str = "({})::INTEGER"
    skew: int = 1
    missing: float = 0
    in_parquet: bool = False

    def _id(self, seed, count):
        return self.id.format(f"floor({count} * {uniform(seed)} ** {self.skew})::BIGINT")

    def _sparse(self, value, seed):
        return f"CASE WHEN {uniform(seed)} >= {self.missing} THEN {value} END"

    def people(self):
        numbers = [f"sinh({self.skew} * asinh({normal(f'n * 1009 + {c}')}))" for c in range(self.width)]
        columns = [
            self._sparse(number, f"n * 1013 + {c} + 3e9::BIGINT") + f" AS x{c}" for c, number in enumerate(numbers)
        ]
        share = f"(1 / (1 + exp(-2 * y))) ** {self.skew}"
        return f"""SELECT {", ".join(columns)}, 'kind ' || hash(n) % {5 if self.id == Shape.id else 60} AS kind,
            {normal("n * 1009")} + {normal("n + 5000000000")} / 2 AS y,
            {self.id.format(f"floor({self.classes} * {share})")} AS label, n % {self.groups} AS part
            FROM range({self.rows}) t(n)"""

    def lines(self):
        """Ten times the rows, since each is narrow."""
        rows, length = max(1000, 10 * self.rows * (self.rows > 1000)), min(self.width, 25)
        item = self._id(f"if(n % 2, n, n // {length} % 97 * 31 + n % {length})", 100 * self.classes)
        return f"""SELECT {self.id.format(f"n // {length}")} AS basket, n % {length} AS time, 1 + n % 7 AS utility,
            {self._sparse(item, "n + 3000000000")} AS item, {self._id("n + 7000000000", rows // length)} AS dst,
            n // {length} % {self.groups} AS part FROM range({rows}) t(n)"""


SHAPES = {
    "1,000 rows": Shape(rows=1000),
    "20k rows": Shape(),
    "Ten times": Shape(rows=200_000),
    "Wide": Shape(width=80),
    "Many classes": Shape(classes=40),
    "200 groups": Shape(groups=200),
    "Text ids": Shape(id="'a name for ' || ({})"),
    "Skewed": Shape(skew=3),
    "Mostly NULL": Shape(missing=0.8),
    "Parquet": Shape(in_parquet=True),
}

_CLASSES = {"source": "people", "target": "label", "exclude": ["y", "part"]}
_NUMBERS = {"source": "people", "target": "y", "exclude": ["label", "part"]}
_POINTS = {"source": "people", "exclude": ["y", "label", "part"]}
_BASKETS = {"source": "lines", "min_support": 0.008, "min_count": 4, "max_size": 3}
_SCORING = {"model": "model", "source": "people"}


def _each(names, arguments):
    return dict.fromkeys(names.split(), arguments)


ARGUMENTS = {
    **_each("naive_bayes naive_bayes_counts logistic_regression c45 cart adaboost knn feature_scores", _CLASSES),
    **_each("linear_regression ridge_regression lasso_regression bayesian_regression", _NUMBERS),
    **_each("cart_regression knn_regression", _NUMBERS),
    "random_forest": _CLASSES | {"trees": 10},
    "random_forest_regression": _NUMBERS | {"trees": 10},
    "cart_survival": {"source": "lives", "time": "y", "event": "label", "exclude": ["part"]},
    "svm": _CLASSES | {"kernel": "linear"},
    "svm_regression": _NUMBERS | {"kernel": "linear"},
    "one_class_svm": _POINTS | {"kernel": "linear"},
    **_each("kmeans gaussian_mixture", _POINTS | {"k": 4}),
    "choose_k": _POINTS | {"max_k": 4},
    **_each("pca gaussian_anomaly cluster_anomaly to_baskets", _POINTS),
    "change_points": {"source": "people", "time": "y", "value": "x0"},
    "resample": _CLASSES | {"k": 1},
    "train_test_split": {"source": "people", "stratify": "label"},
    **_each("cross_validate learning_curve", _CLASSES | {"trainer": "naive_bayes", "folds": 2}),
    **_each("predict evaluate confusion_matrix threshold_curve feature_importance", _SCORING),
    **_each("model_info training_history coefficients to_sql", {"model": "model"}),
    **_each("tree_nodes tree_rules tree_text", {"model": "tree"}),
    "clusters": {"model": "centres"},
    **_each("fpgrowth apriori association_rules", _BASKETS),
    "utility_itemsets": {"source": "lines", "min_share": 0.002, "min_count": 4, "max_size": 3},
    "sequential_patterns": _BASKETS | {"sequence": "basket"},
    **_each("recommend evaluate_rules", {"rules": "rules", "source": "lines"}),
    "pagerank": {"source": "lines", "src": "basket"},
}
_MADE_BY = {"model": "logistic_regression", "tree": "cart", "centres": "kmeans", "rules": "association_rules"}


def _arguments(name, shape):
    is_grouped = shape.groups > 1 and "model" not in ARGUMENTS[name]
    return ARGUMENTS[name] | ({"group_by": ["part"]} if is_grouped else {})


def _call(name, shape):
    return f"{name}({', '.join(f'{key} := {literal(value)}' for key, value in _arguments(name, shape).items())})"


def _prepare(shape, path):
    con = dbmine.connect(path).execute("SET enable_progress_bar = false")
    for name, rows in [("people", shape.people()), ("lines", shape.lines())]:
        if shape.in_parquet:
            con.execute(f"COPY ({rows}) TO '{path}.{name}.parquet'; CREATE VIEW {name} AS FROM '{path}.{name}.parquet'")
        else:
            con.execute(f"CREATE TABLE {name} AS {rows}")
    con.execute("CREATE VIEW lives AS SELECT * REPLACE (exp(y) AS y, hash(y) % 3 > 0 AS label) FROM people")
    for name, function in _MADE_BY.items():
        con.execute(f"CREATE TABLE {name} AS FROM {_call(function, shape)}")
    return con


def _milliseconds(action):
    """The best of a few runs, or why the function refuses this shape."""
    times = []
    try:
        while len(times) < 2 or (sum(times) < 0.15 and len(times) < 9):
            start = time.perf_counter()
            action()
            times.append(time.perf_counter() - start)
    except duckdb.Error as error:
        print(str(error).partition("\n")[0], file=sys.stderr)
        return "refused"
    return f"{1000 * min(times):.0f}"


def _read(result):
    """A trainer's wrapper has already run."""
    return result if isinstance(result, dbmine.Model) else result.to_arrow_table()


def _row(name, databases, folder):
    yield name
    for title, con in databases.items():
        query = f"FROM {_call(name, SHAPES[title])}"
        yield _milliseconds(lambda con=con, query=query: con.sql(query).to_arrow_table())
    for title in ("1,000 rows", "20k rows"):
        arguments = {"data" if key == "source" else key: value for key, value in ARGUMENTS[name].items()}
        arguments["con"] = databases[title]
        yield _milliseconds(lambda arguments=arguments: _read(getattr(dbmine, name)(**arguments)))
    command = [sys.executable, "-m", "dbmine", f"{folder}/shell.db", "-c", f"FROM {_call(name, Shape())}"]
    yield _milliseconds(lambda: subprocess.run([*command, "--format", "csv"], stdout=subprocess.DEVNULL, check=True))


def main(pattern=""):
    warnings.simplefilter("ignore", dbmine.DbmineWarning)
    with tempfile.TemporaryDirectory() as folder:
        _prepare(Shape(), f"{folder}/shell.db").close()
        databases = {title: _prepare(shape, f"{folder}/{at}.db") for at, (title, shape) in enumerate(SHAPES.items())}
        rows = (_row(name, databases, folder) for name in CATALOGUE if re.search(pattern, name))
        table(["Function", *SHAPES, "Python, 1,000", "Python, 20k", "Shell, 20k"], rows, words=[0])


if __name__ == "__main__":
    main(*sys.argv[1:2])

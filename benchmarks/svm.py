"""Support vector machines against scikit-learn and its Intel extension, which may use float32.

dbmine's score on rows that neither side saw must be within 0.01 of each peer's. Its time includes calibrating
probabilities, and the peers' does not.
"""

import functools
import warnings

import duckdb
import numpy as np
import pyarrow as pa
import sklearn.svm
import sklearnex.svm
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.pipeline import make_pipeline

from benchmarks.files import PUBLIC_DATA
from benchmarks.limits import Subject
from benchmarks.race import Race, write_back, write_predictions
from benchmarks.tables import matrix, normal, size

NU = 0.1
warnings.filterwarnings("ignore", "Liblinear failed to converge")
_KINDS = {"svm": "SVC", "svm_regression": "SVR", "one_class_svm": "OneClassSVM"}
_OPTIONS = {"svm": "'y'", "svm_regression": "'y', epsilon := 0.1", "one_class_svm": f"target := 'y', nu := {NU}"}


def generated(rows, width, job, is_curved=True, first=0, extra=""):
    """y follows a noisy function of the columns."""
    columns = ", ".join(f"{normal(f'n * 1009 + {column}')} AS x{column}" for column in range(width))
    signal = f"({' + '.join(f'x{column} * {np.cos(column):.3f}' for column in range(width))}) / {(width / 2) ** 0.5}"
    signal += " + x0 * x1 + sin(2 * x1)" * is_curved + f" + 0.5 * {normal('n * 1009 + 1008')}"
    target = signal if job == "svm_regression" else f"({signal} > 0)::INTEGER"
    return f"SELECT {columns}, {target} AS y{extra and ', ' + extra} FROM range({first}, {first + rows}) t(n)"


def real(name, target, is_test):
    rows = f"read_parquet('{{data}}/tables/{name}.parquet', file_row_number := true)"
    columns = f"COLUMNS(* EXCLUDE ({target}, file_row_number))::DOUBLE, dense_rank() OVER (ORDER BY {target}) AS y"
    return f"SELECT {columns} FROM {rows} QUALIFY (file_row_number % 5 = 0) = {is_test}"


class Peer:
    """Standardises, and fits an estimator."""

    last = None

    def __init__(self, library, kind, dtype=np.float64, **options):
        self.library, self.kind, self.dtype, self.options = library, kind, dtype, options

    def estimator(self, width):
        if self.library == "nystroem":
            return make_pipeline(
                Nystroem(gamma=1 / width, n_components=300, random_state=0), SGDClassifier(**self.options)
            )
        if self.library == "sgd":
            return {"SVC": SGDClassifier, "SVR": SGDRegressor}[self.kind](random_state=0, **self.options)
        return getattr(sklearnex.svm if self.library == "intelex" else sklearn.svm, self.kind)(**self.options)

    def fit(self, table):
        points = matrix(table.drop_columns("y"), self.dtype)
        self.means = points.mean(axis=0, dtype=np.float64).astype(self.dtype)
        points -= self.means
        self.scales = np.sqrt(np.einsum("ij,ij->j", points, points, dtype=np.float64) / len(points)).astype(self.dtype)
        points /= self.scales
        self.model = self.estimator(points.shape[1]).fit(points, table["y"].to_numpy())
        return self

    def points(self, table):
        points = matrix(table.drop_columns("y"), self.dtype)
        points -= self.means
        points /= self.scales
        return points

    def __call__(self, con):
        Peer.last = self.fit(con.table("source").to_arrow_table())
        final = self.model[-1] if self.library == "nystroem" else self.model
        write_back(con, {"weight": (final.dual_coef_ if hasattr(final, "dual_coef_") else final.coef_).ravel()})


def exact_peers(job, **options):
    options |= {"nu": NU} if job == "one_class_svm" else {}
    peers = (
        {}
        if job == "one_class_svm"
        else {"intelex": Peer("intelex", _KINDS[job], np.float32, cache_size=2000, **options)}
    )
    return peers | {"scikit-learn": Peer("scikit-learn", _KINDS[job], cache_size=2000, **options)}


def linear_peers(job):
    if job == "svm":
        options = {"average": True}
        return {"SGD": Peer("sgd", "SVC", np.float32, **options), "liblinear": Peer("scikit-learn", "LinearSVC")}
    return {
        "SGD": Peer("sgd", "SVR", np.float32, loss="epsilon_insensitive"),
        "liblinear": Peer("scikit-learn", "LinearSVR", epsilon=0.1, loss="squared_epsilon_insensitive", dual=False),
    }


def score(job, test, con):
    """Accuracy, R², or the share of rows taken for usual."""
    con.execute(f"CREATE TABLE IF NOT EXISTS test AS {test.replace('{data}', str(PUBLIC_DATA))}")
    table = con.table("test").to_arrow_table()
    if "dbmine_model" in con.table("result").columns:
        found = con.sql("SELECT prediction FROM predict(result, test)").fetchnumpy()["prediction"]
    else:
        found = Peer.last.model.predict(Peer.last.points(table))
        found = found < 0 if job == "one_class_svm" else found
    truth = table["y"].to_numpy()
    if job == "svm_regression":
        return 1 - np.square(found - truth).mean() / truth.var()
    return (found == (truth if job == "svm" else 0)).mean()


def training(job, name, source, test, peers, options=""):
    call, answer = f"{job}(source, {_OPTIONS[job]}{options})", functools.partial(score, job, test)
    return Race(job, name, source, call, peers, answer, lambda ours, theirs: ours >= theirs - 0.01)


@functools.cache
def fitted(peer, source):
    return peer.fit(duckdb.sql(source.replace("{data}", str(PUBLIC_DATA))).to_arrow_table())


def predict(peer, source, con):
    peer, table = fitted(peer, source), con.table("source").to_arrow_table()
    write_predictions(con, table, {"prediction": pa.array(peer.model.predict(peer.points(table)))})


def predicting(job, name, trained, source, peers, options=""):
    rows = trained.replace("{data}", str(PUBLIC_DATA))
    return Race(
        "predict",
        f"{job}, {name}",
        source,
        "predict(model, source)",
        {library: functools.partial(predict, peer, trained) for library, peer in peers.items()},
        lambda con: con.sql("SELECT avg(abs(prediction - y)) FROM result").fetchall()[0][0],
        lambda ours, theirs: abs(ours - theirs) < 0.01 + 0.05 * theirs,
        setup=f"CREATE TABLE model AS WITH rows AS ({rows}) FROM {job}(rows, {_OPTIONS[job]}{options})",
        select="* EXCLUDE (probability, probabilities)" if job == "svm" else "*",
    )


def _subject(job):
    def rows(count, extra=""):
        return generated(count, 8, job, False, extra=extra)

    options = f"{_OPTIONS[job]}, kernel := 'linear'"
    return Subject(job, rows, options, lambda count: rows(count, "n % 1000 AS part"), options)


SUBJECTS = [_subject("svm")]
# The trainer, rows, features and c.
EXACT = [
    ("svm", 20_000, 11, 1),
    ("svm", 60_000, 4, 1),
    ("svm", 8000, 200, 1),
    ("svm", 8000, 5, 100),
    ("svm_regression", 20_000, 11, 1),
    ("one_class_svm", 20_000, 11, None),
]
LINEAR = [("svm", 2_000_000, 18), ("svm", 200_000, 100), ("svm_regression", 1_000_000, 10)]
REAL = {"letter": "letter", "spambase": "label"}


def races():
    def tables(rows, width, job, is_curved=True):
        return generated(rows, width, job, is_curved), generated(10_000, width, job, is_curved, first=rows)

    for job, rows, width, c in EXACT:
        name, peers = (
            f"{size(rows)} x {width}, rbf" + f", c = {c}" * bool(c),
            exact_peers(job, **({"C": c} if c else {})),
        )
        yield training(job, name, *tables(rows, width, job), peers, f", c := {c}" * bool(c))
    for name, target in REAL.items():
        for kernel in ("rbf", "linear"):
            sources, peers = (real(name, target, False), real(name, target, True)), exact_peers("svm", kernel=kernel)
            peers |= linear_peers("svm") if (name, kernel) == ("spambase", "linear") else {}
            yield training("svm", f"{name}, {kernel}", *sources, peers, f", kernel := '{kernel}'")
    for job, rows, width in LINEAR:
        name, sources = f"{size(rows)} x {width}, linear", tables(rows, width, job, is_curved=False)
        yield training(job, name, *sources, linear_peers(job), ", kernel := 'linear'")
    peers = {"Nyström and SGD": Peer("nystroem", "SVC", np.float32, alpha=1e-6, average=True, random_state=0)}
    yield training("svm", "1M x 11, approximate", *tables(1_000_000, 11, "svm"), peers, ", solver := 'approximate'")
    for job, rows, width in [
        ("svm", 250_000, 11),
        ("svm", 20_000, 11),
        ("svm", 20_000, 100),
        ("svm_regression", 250_000, 11),
    ]:
        trained, source = generated(10_000, width, job), generated(rows, width, job, first=10_000)
        yield predicting(job, f"{size(rows)} x {width}, rbf", trained, source, exact_peers(job))
    yield predicting(
        "svm", "letter", real("letter", "letter", False), real("letter", "letter", True), exact_peers("svm")
    )
    trained, source = generated(20_000, 18, "svm", False), generated(2_000_000, 18, "svm", False)
    peers = {"liblinear": linear_peers("svm")["liblinear"]}
    yield predicting("svm", "2M x 18, linear", trained, source, peers, ", kernel := 'linear'")

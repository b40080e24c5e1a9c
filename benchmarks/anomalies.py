"""Detectors against scikit-learn and its Intel extension, and change points against ruptures' solver in C.

A detector's peer fits, scores its own rows and takes their quantile, as the detectors do.
"""

import functools

import duckdb
import numpy as np
import pyarrow as pa
import ruptures
import sklearn.cluster
import sklearnex.cluster
import sklearnex.preview.covariance
from sklearn.covariance import EmpiricalCovariance

from benchmarks.clusters import standardised
from benchmarks.limits import Subject
from benchmarks.race import Race, write_back, write_predictions
from benchmarks.tables import blobs, matrix, normal, read, size

K, PENALTY, CONTAMINATION = 8, 40, 0.01
_KINDS = {
    "gaussian_anomaly": {
        "scikit-learn": EmpiricalCovariance,
        "intelex": sklearnex.preview.covariance.EmpiricalCovariance,
    },
    "cluster_anomaly": {"scikit-learn": sklearn.cluster.KMeans, "intelex": sklearnex.cluster.KMeans},
}


class Detector:
    last = None

    def __init__(self, job, library):
        self.kind, self.is_gaussian = _KINDS[job][library], job == "gaussian_anomaly"

    def fit(self, points):
        if self.is_gaussian:
            self.model = self.kind().fit(points)
            self.whitening = np.linalg.cholesky(self.model.get_precision())
        else:
            self.means, self.scales = points.mean(axis=0), points[:100_000].std(axis=0)
            self.model = self.kind(K, n_init=1, random_state=0, copy_x=False).fit(standardised(points))
        labels = None if self.is_gaussian else self.model.labels_
        self.threshold = np.quantile(self.scores(points, labels), 1 - CONTAMINATION)
        return self

    def scores(self, points, labels=None):
        """It is several times faster than the estimators' own `mahalanobis` and `transform`."""
        if self.is_gaussian:
            points -= self.model.location_
            points = points @ self.whitening
        else:
            if labels is None:
                points -= self.means
                points /= self.scales
                labels = self.model.predict(points)
            points -= self.model.cluster_centers_[labels]
        return np.sqrt(np.einsum("ij,ij->i", points, points))

    def __call__(self, con):
        Detector.last = self.fit(read(con))
        write_back(con, {"threshold": [self.threshold]})


def tightness(job, con):
    """For a Gaussian, which rows are anomalies. For clusters, the mean squared distance."""
    if "dbmine_model" in con.table("result").columns:
        found = con.sql("SELECT prediction, score FROM predict(result, source)").fetchnumpy()
        flags, scores = found["prediction"], found["score"]
    else:
        flags = (scores := Detector.last.scores(read(con))) > Detector.last.threshold
    return flags if job == "gaussian_anomaly" else np.square(scores).mean()


def as_good(ours, theirs):
    return ours <= 1.01 * theirs if np.isscalar(ours) else (ours != theirs).mean() < 1e-4


@functools.cache
def fitted(job, library, source):
    return Detector(job, library).fit(matrix(duckdb.sql(f"{source} LIMIT 50000").to_arrow_table()))


def predict(job, library, source, con):
    detector, table = fitted(job, library, source), con.table("source").to_arrow_table()
    scores = detector.scores(matrix(table))
    write_predictions(con, table, {"prediction": pa.array(scores > detector.threshold), "score": scores})


def series(rows, length, extra=""):
    """Noise of unit variance, about a level that changes every `length` rows."""
    level = f"2 * {normal(f'n // {length} + 7000000000')}"
    time = "TIMESTAMP '2020-01-01' + to_seconds(n) AS time"
    return f"SELECT {time}, {level} + {normal('n')} AS value{extra and ', ' + extra} FROM range({rows}) t(n)"


def with_ruptures(con):
    rows = con.sql("FROM source ORDER BY time").fetchnumpy()
    ends = np.array(ruptures.KernelCPD("linear", min_size=1).fit(rows["value"]).predict(pen=PENALTY))
    starts = np.append(0, ends[:-1])
    means = np.add.reduceat(rows["value"], starts) / (ends - starts)
    write_back(con, {"time": rows["time"][starts[1:]], "mean_before": means[:-1], "mean_after": means[1:]})


def _large(rows, extra=""):
    return blobs(rows, 8, 8, 2, extra)


SUBJECTS = [
    *(Subject(job, _large, "", lambda rows: _large(rows, "n % 1000 AS part"), "") for job in _KINDS),
    Subject(
        "change_points",
        lambda rows: series(rows, rows),
        "",
        lambda rows: series(rows, rows, "n % 1000 AS part"),
        "",
        memory=lambda rows, size, _: 8 * size,
    ),
]


def races():
    for job, libraries in _KINDS.items():
        for rows, width in [(2_000_000, 8), (300_000, 60)]:
            name, source = f"{size(rows)} x {width}", blobs(rows, width, K, 2)
            peers = {library: Detector(job, library) for library in libraries}
            yield Race(job, name, source, f"{job}(source)", peers, functools.partial(tightness, job), as_good)
            yield Race(
                "predict",
                f"{job}, {name}",
                source,
                "predict(model, source)",
                {library: functools.partial(predict, job, library, source) for library in libraries},
                lambda con: con.sql("SELECT avg(prediction::INTEGER) FROM result").fetchall()[0][0],
                lambda ours, theirs: abs(ours - theirs) < 0.002,
                setup=f"CREATE TABLE model AS WITH head AS (FROM source LIMIT 50000) FROM {job}(head)",
            )
    for rows, length in [(1_000_000, 100), (1_000_000, 2000), (30_000, 30_000)]:
        yield Race(
            "change_points",
            f"{size(rows)} points, " + (f"a change every {length:,}" if length < rows else "no change"),
            series(rows, length),
            f"change_points(source, penalty := {PENALTY})",
            {"ruptures": with_ruptures},
            lambda con: con.sql("SELECT time FROM result ORDER BY time").fetchall(),
        )

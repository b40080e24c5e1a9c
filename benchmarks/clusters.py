"""k-means against scikit-learn, its Intel extension and faiss; mixtures against scikit-learn.

At a fixed number of steps, all k-means start from the same centres and must reach the same inertia. With default
settings, dbmine's inertia or likelihood must be as good as each peer's.
"""

import functools
import warnings

import faiss
import numpy as np
import pyarrow as pa
import sklearn.cluster
import sklearnex.cluster
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.mixture import GaussianMixture

import dbmine
from benchmarks.limits import Subject
from benchmarks.race import Race, write_back, write_predictions
from benchmarks.tables import blobs, matrix, read, size
from dbmine.engine.sqltext import literal

STEPS = 20
warnings.filterwarnings("ignore", "Best performing initialization did not converge")


def standardised(points):
    points -= points.mean(axis=0, dtype=np.float64).astype(points.dtype)
    points /= np.sqrt(np.einsum("ij,ij->j", points, points, dtype=np.float64) / len(points)).astype(points.dtype)
    return points


def write_centres(con, centres):
    write_back(con, {"center": centres.astype(np.float64).ravel()})


def with_sklearn(library, k, fixed, con):
    points = read(con) if fixed else standardised(read(con))
    options = {"init": points[:k].copy(), "max_iter": STEPS, "tol": 0} if fixed else {"random_state": 0}
    kind = {"scikit-learn": sklearn.cluster.KMeans, "intelex": sklearnex.cluster.KMeans}[library]
    write_centres(con, kind(k, n_init=1, copy_x=False, **options).fit(points).cluster_centers_)


def with_faiss(k, fixed, con):
    points = read(con, np.float32) if fixed else standardised(read(con, np.float32))
    model = faiss.Kmeans(points.shape[1], k, max_points_per_centroid=len(points), **({"niter": STEPS} if fixed else {}))
    model.train(points, init_centroids=points[:k].copy() if fixed else None)
    write_centres(con, model.centroids)


def is_ours(con):
    return "dbmine_model" in con.table("result").columns


def inertia(fixed, con):
    """Worked out here, from the centres in `result`."""
    points = read(con)
    if is_ours(con):
        names = con.table("source").columns
        query = "SELECT center FROM clusters(result) ORDER BY cluster, list_position(?, feature)"
        centres = con.execute(query, [names]).fetchnumpy()["center"].reshape(-1, len(names))
        centres = centres if fixed else (centres - points.mean(axis=0)) / points.std(axis=0)
    else:
        centres = con.table("result").fetchnumpy()["center"].reshape(-1, points.shape[1])
    return np.square(pairwise_distances_argmin_min(points if fixed else standardised(points), centres)[1]).sum()


def mixture(k, form, fixed, con):
    options = {"max_iter": STEPS, "tol": 0} if fixed else {}
    model = GaussianMixture(k, covariance_type=form, random_state=0, **options).fit(read(con))
    write_back(con, {"mean": model.means_.ravel()})
    mixture.last = model


def mean_likelihood(con):
    if is_ours(con):
        query = "SELECT value / (SELECT count(*) FROM source) FROM evaluate(result, source) WHERE metric <> 'bic'"
        return con.execute(query).fetchall()[0][0]
    return mixture.last.score(read(con))


def each_group(kind, con):
    table = con.sql("FROM source ORDER BY part").to_arrow_table()
    points, parts = matrix(table.drop_columns("part")), table["part"].to_numpy()
    centres, each_group.score = [], 0
    for own in np.split(points, np.flatnonzero(np.diff(parts)) + 1):
        if kind == "kmeans":
            model = sklearn.cluster.KMeans(3, random_state=0).fit(standardised(own))
            centres, each_group.score = [*centres, model.cluster_centers_], each_group.score - model.inertia_
        else:
            model = GaussianMixture(3, random_state=0).fit(own)
            centres, each_group.score = [*centres, model.means_], each_group.score + model.lower_bound_ * len(own)
    write_centres(con, np.array(centres))


def group_score(con):
    if not is_ours(con):
        return each_group.score
    query = "SELECT sum(if(metric = 'inertia', -value, value)) FROM evaluate(result, source) WHERE metric <> 'bic'"
    return con.execute(query).fetchall()[0][0]


@functools.cache
def fitted(library, k, source):
    """The peer's model, with the centres of dbmine's."""
    con = dbmine.connect().execute(f"CREATE TABLE source AS {source} LIMIT 20000; {_model(k)}")
    query = "SELECT center FROM clusters(model) ORDER BY cluster, feature[2:]::INTEGER"
    centres = con.execute(query).fetchnumpy()["center"].reshape(k, -1)
    if library == "faiss":
        index = faiss.IndexFlatL2(centres.shape[1])
        index.add(centres.astype(np.float32))
        return index
    kind = {"scikit-learn": sklearn.cluster.KMeans, "intelex": sklearnex.cluster.KMeans}[library]
    return kind(k, init=centres, n_init=1, max_iter=1).fit(np.repeat(centres, 2, axis=0))


def _model(k):
    sample = "WITH head AS (FROM source LIMIT 20000)"
    return f"CREATE TABLE model AS {sample} FROM kmeans(head, k := {k}, standardize := false)"


def predict(library, k, source, con):
    model, table = fitted(library, k, source), con.table("source").to_arrow_table()
    if library == "faiss":
        squares, labels = (found.ravel() for found in model.search(matrix(table, np.float32), 1))
    else:
        labels = model.predict(points := matrix(table))
        points -= model.cluster_centers_[labels]
        squares = np.einsum("ij,ij->i", points, points)
    write_predictions(
        con, table, {"prediction": pa.array(labels, pa.int32()), "distance": np.sqrt(squares, dtype=float)}
    )


def total_distance(con):
    return con.execute("SELECT sum(distance) FROM result").fetchall()[0][0]


# Rows, features, k, and how far apart the true clusters lie.
KMEANS = [
    (4_000_000, 2, 3, 3),
    (1_000_000, 2, 256, 20),
    (2_000_000, 16, 32, 1),
    (500_000, 100, 3, 0.3),
    (200_000, 100, 256, 0.6),
    (1_000_000, 10, 50, 0),
]
MIXTURES = [
    (1_000_000, 2, 3, 3, "full"),
    (400_000, 7, 6, 1.5, "full"),
    (50_000, 2, 256, 20, "full"),
    (100_000, 100, 3, 0.3, "full"),
    (100_000, 20, 20, 1, "tied"),
    (50_000, 100, 256, 1, "diag"),
    (400_000, 16, 8, 1, "spherical"),
]
REAL = {
    "letter": ("SELECT COLUMNS(* EXCLUDE (letter))::DOUBLE FROM '{data}/tables/letter.parquet'", 26),
    "spambase": ("SELECT COLUMNS(* EXCLUDE (label))::DOUBLE FROM '{data}/tables/spambase.parquet'", 10),
}


def _large(rows, extra=""):
    return blobs(rows, 8, 8, 2, extra)


def _in_parts(rows):
    return _large(rows, "n % 1000 AS part")


SUBJECTS = [
    Subject(name, _large, "k := 8", _in_parts, "k := 8", memory=lambda rows, size, _: 2.5 * size)
    for name in ("kmeans", "gaussian_mixture")
]


def kmeans_race(name, source, k, fixed):
    peers = {"faiss": functools.partial(with_faiss, k, fixed)}
    peers |= {library: functools.partial(with_sklearn, library, k, fixed) for library in ("intelex", "scikit-learn")}
    call, settings, slack = f"kmeans(source, k := {k})", "defaults", 0.005
    if fixed:
        centres = literal([list(row) for row in dbmine.connect().sql(f"{source} LIMIT {k}").fetchall()])
        call = f"kmeans(source, init := {centres}, iterations := {STEPS}, standardize := false)"
        settings, slack = f"{STEPS} steps", 0.002
    answer = functools.partial(inertia, fixed)
    return Race(
        "kmeans", f"{name}, k = {k}, {settings}", source, call, peers, answer, lambda a, b: a <= b * (1 + slack)
    )


def races():
    for rows, width, k, spread in KMEANS:
        for fixed in (False, True):
            name = f"{size(rows)} x {width}" + ", no clusters" * (spread == 0)
            yield kmeans_race(name, blobs(rows, width, k, spread), k, fixed)
    for name, (source, k) in REAL.items():
        yield kmeans_race(name, source, k, fixed=False)
    for rows, width, k, spread, form in MIXTURES:
        for fixed in (False, True) if k < 20 else (False,):
            yield Race(
                "gaussian_mixture",
                f"{size(rows)} x {width}, k = {k}, {form}, {f'{STEPS} steps' if fixed else 'defaults'}",
                blobs(rows, width, k, spread),
                f"gaussian_mixture(source, k := {k}, covariance := '{form}'{f', iterations := {STEPS}' * fixed})",
                {"scikit-learn": functools.partial(mixture, k, form, fixed)},
                mean_likelihood,
                lambda ours, theirs: ours >= theirs - 0.005,
            )
    for job in ("kmeans", "gaussian_mixture"):
        yield Race(
            job,
            "1,000 groups of 200 x 4, k = 3",
            blobs(200_000, 4, 3, 2, "n % 1000 AS part"),
            f"{job}(source, k := 3, group_by := ['part'])",
            {"a loop over scikit-learn": functools.partial(each_group, job)},
            group_score,
            lambda ours, theirs: ours >= theirs,
            target=10,
        )
    for rows, width, k, spread in KMEANS[:5]:
        source = blobs(rows, width, k, spread)
        yield Race(
            "predict",
            f"kmeans, {size(rows)} x {width}, k = {k}",
            source,
            "predict(model, source)",
            {
                library: functools.partial(predict, library, k, source)
                for library in ("scikit-learn", "intelex", "faiss")
            },
            total_distance,
            lambda ours, theirs: abs(ours / theirs - 1) < 1e-3,
            setup=_model(k),
        )

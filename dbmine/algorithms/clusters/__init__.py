"""Clustering: k-means, Gaussian mixtures, and the choice of their size."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from dbmine.engine.plan import Pages, Plan
from dbmine.engine.source import Source
from dbmine.errors import DbmineError
from dbmine.models.declare import ROWS, Imputes, Roles, Seed, SpreadTrainer, Standardize
from dbmine.models.reports import Report
from dbmine.spec import Param

if TYPE_CHECKING:
    from dbmine.engine.threads import Threads
    from dbmine.engine.work import Work
    from dbmine.models.dataset import Spread
    from dbmine.models.reports import Columns
    from dbmine.models.scoring import Scorer
    from dbmine.models.stored import Fit, StoredModel

MAX_K = 10_000
Form = Literal["full", "tied", "diag", "spherical"]
Covariance = Annotated[
    Form,
    Param("A matrix for each component, one for all, a variance for each feature, or one variance for each component."),
]
Restarts = Annotated[
    int | None, Param("How many starts to choose the best from. By default more for a smaller table.", ge=1, le=10_000)
]
MaxIterations = Annotated[int, Param("Fail if converging takes more steps than this.", ge=1, le=1_000_000)]
Iterations = Annotated[int | None, Param("Take at most this many steps, converged or not.", ge=0, le=1_000_000)]
_SHOPS = (
    "WITH shops(visits, spend) AS (VALUES (1, 20), (2, 24), (3, 19), (2, 21), (9, 80), (11, 95), (10, 84), (12, 88), "
    "(1, 23))"
)


class KMeans(SpreadTrainer, Imputes, name="kmeans"):
    """Splits the rows into k clusters, so that their squared distances to the centres add up to little."""

    example = f"{_SHOPS}, model AS (FROM kmeans(shops, k := 2)) FROM predict(model, shops)"
    task = "clustering"
    outputs = ("prediction", "distance")

    k: Annotated[int | None, Param("The number of clusters. Required, unless `init` shows it.", ge=1, le=MAX_K)] = None
    restarts: Restarts = None
    max_iterations: MaxIterations = 300
    tolerance: Annotated[
        float | None,
        Param(
            "Stop once a step lowers the inertia by at most this share. By default a millionth for each step so far, "
            "or 0 with `iterations`.",
            ge=0,
        ),
    ] = None
    iterations: Iterations = None
    init: Annotated[list[list[float]] | None, Param("The starting centres, in the features' order and units.")] = None
    standardize: Standardize = True

    def roles(self, sources: Mapping[str, Source]) -> Roles:
        if self.k is None and self.init is None:
            raise DbmineError("k is required: give the number of clusters, which choose_k can suggest")
        if self.init is not None and (len(self.init) != (self.k or len(self.init)) or not 0 < len(self.init) <= MAX_K):
            raise DbmineError(f"init lists {len(self.init)} centres, but must list k of them, and at most {MAX_K:_}")
        if self.init is not None and self.restarts not in (None, 1):
            raise DbmineError("restarts would all begin at init. Give one of the two")
        return super().roles(sources)

    def fit_spread(self, data: Spread, threads: Threads) -> Fit:
        from dbmine.algorithms.clusters import kmeans

        return kmeans.fit(self, data, threads)

    @classmethod
    def scorer(cls, models: Sequence[StoredModel]) -> Scorer:
        from dbmine.algorithms.clusters.scorers import KMeansScorer

        return KMeansScorer(models)


class GaussianMixture(SpreadTrainer, Imputes, name="gaussian_mixture"):
    """Fits k overlapping Gaussian clusters by EM, which gives each row a probability of being in each."""

    example = f"{_SHOPS}, model AS (FROM gaussian_mixture(shops, k := 2)) FROM predict(model, shops)"
    task = "clustering"
    outputs = ("prediction", "probability", "probabilities")

    k: Annotated[int, Param("The number of components.", ge=1, le=MAX_K)]
    covariance: Covariance = "full"
    restarts: Restarts = None
    max_iterations: MaxIterations = 1000
    tolerance: Annotated[
        float | None,
        Param(
            "Stop once a step raises the mean log-likelihood by at most this. By default less for a smaller table, "
            "or 0 with `iterations`.",
            ge=0,
        ),
    ] = None
    iterations: Iterations = None
    standardize: Annotated[
        bool, Param("Scale each number to unit variance first. Only the spherical form depends on scale.")
    ] = False

    def fit_spread(self, data: Spread, threads: Threads) -> Fit:
        from dbmine.algorithms.clusters import mixture

        return mixture.fit(self, data, threads)

    @classmethod
    def scorer(cls, models: Sequence[StoredModel]) -> Scorer:
        from dbmine.algorithms.clusters.scorers import MixtureScorer

        return MixtureScorer(models)


class ChooseK(Imputes, name="choose_k"):
    """Scores each number of clusters from 1 to max_k, and marks the best."""

    example = f"{_SHOPS} FROM choose_k(shops, max_k := 3) ORDER BY k"
    task = "clustering"
    columns: ClassVar = {
        "k": "The number of clusters.",
        "gap": "k-means: how much tighter the clusters are than those of uniform data, as a log ratio.",
        "silhouette": "k-means: from -1 to 1, how much nearer rows are to their own cluster than to the next.",
        "bic": "Mixtures: the Bayesian information criterion. Lower is better.",
        "p_value": "Mixtures: the chance that k components would fit this much better, if there were only k - 1.",
        "best": "True for the suggested k.",
        "gap_error": "k-means: the standard error of `gap`.",
        "inertia": "k-means: the sum of squared distances to the centres.",
    }

    method: Annotated[Literal["kmeans", "gaussian_mixture"], Param("The trainer to choose for.")] = "kmeans"
    max_k: Annotated[int, Param("The most clusters to try.", ge=1, le=1000)] = 10
    covariance: Covariance = "full"
    standardize: Annotated[bool | None, Param("As for that trainer, and by default as it does.")] = None
    sample: Annotated[
        int, Param("`gap`, `silhouette` and `p_value` use at most this many rows.", ge=10, le=1_000_000)
    ] = 5000
    seed: Seed = 0

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        output = dict.fromkeys(self.columns, "DOUBLE") | {"k": "BIGINT", "best": "BOOLEAN"}
        return Plan({ROWS: self.rows_input(sources["source"], self.roles(sources), None)}, output)

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.clusters import choose_k

        return choose_k.run(self, work)


class Clusters(Report, name="clusters"):
    """Each cluster's size and centre, in the data's own units."""

    example = f"{_SHOPS}, model AS (FROM kmeans(shops, k := 2)) FROM clusters(model) ORDER BY ALL"
    columns: ClassVar = {
        "cluster": "Its number, from 0, largest first.",
        "count": "The training rows that it holds.",
        "feature": "A number, such as `age`, or a category's level, such as `sex=male`.",
        "center": "The number's mean, or the level's share.",
        "variance": "The variance about that.",
        "share": "The cluster's share of all weight. For a mixture, the component's prior probability.",
    }
    types = ("BIGINT", "BIGINT", "VARCHAR", "DOUBLE", "DOUBLE", "DOUBLE")
    tasks = ("clustering",)

    def report(self, model: StoredModel) -> Columns:
        from dbmine.algorithms.clusters.scorers import describe_clusters

        return describe_clusters(model)

"""Nearest neighbours."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from dbmine.models.declare import Classifier, Imputes, Regressor, RowTrainer, Standardize
from dbmine.spec import Param

if TYPE_CHECKING:
    from dbmine.engine.threads import Threads
    from dbmine.models.dataset import Dataset
    from dbmine.models.scoring import Scorer
    from dbmine.models.stored import Fit, StoredModel

MAX_K = 10_000
Weights = Literal["uniform", "distance"]
Metric = Literal["euclidean", "manhattan", "chebyshev", "cosine"]
_FLATS = (
    "WITH flats(area, storey, lift, rent) AS (VALUES (30, 1, false, 500), (35, 2, false, 540), (42, 1, false, 610), "
    "(70, 6, true, 1100), (85, 8, true, 1400), (90, 5, true, 1350))"
)


class Neighbours(RowTrainer, Imputes):
    memory_factor = 4

    k: Annotated[
        int, Param("The number of neighbours. Rows that tie for the last places share them.", ge=1, le=MAX_K)
    ] = 5
    weights: Annotated[Weights, Param("Whether neighbours count alike, or by the inverse of their distance.")] = (
        "uniform"
    )
    metric: Annotated[Metric, Param("How distance is measured.")] = "euclidean"
    standardize: Standardize = True

    def fit(self, data: Dataset, threads: Threads) -> Fit:
        from dbmine.algorithms.neighbours import knn

        return knn.fit(self, data, threads)

    @classmethod
    def scorer(cls, models: Sequence[StoredModel]) -> Scorer:
        from dbmine.algorithms.neighbours.knn import NeighbourScorer

        return NeighbourScorer(models)


class Knn(Neighbours, Classifier, name="knn"):
    """Classifies a row by a vote of the k nearest training rows. The model holds those rows."""

    example = f"{_FLATS}, model AS (FROM knn(flats, 'lift', k := 3)) FROM predict(model, flats)"
    regression_twin = "knn_regression"


class KnnRegression(Neighbours, Regressor, name="knn_regression"):
    """Predicts the mean target of the k nearest training rows. The model holds those rows."""

    example = f"{_FLATS}, model AS (FROM knn_regression(flats, 'rent', k := 2)) FROM predict(model, flats)"

"""Rows that are unlike the rest, and the times at which a series changes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar

from dbmine.algorithms.clusters import MAX_K
from dbmine.engine.ids import Domain
from dbmine.engine.plan import Input, Pages, Plan
from dbmine.engine.source import FLOATS, Column, Source
from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError
from dbmine.models.columns import family
from dbmine.models.declare import Detector, Imputes, RowTrainer, Standardize
from dbmine.spec import Miner, Param

if TYPE_CHECKING:
    from dbmine.engine.threads import Threads
    from dbmine.engine.work import Work
    from dbmine.models.dataset import Dataset
    from dbmine.models.scoring import Scorer
    from dbmine.models.stored import Fit, StoredModel

Contamination = Annotated[float, Param("The share of the training rows to take for anomalies.", ge=0, le=0.5)]
_READINGS = "WITH readings AS (SELECT range % 10 AS load, if(range = 42, 9, 50 + load * 3) AS heat FROM range(100))"
_SPANS = ("TIME", "INTERVAL")
# As ids these types would travel as text. Each goes as a count instead, by the first SQL, and comes back by the second.
_COUNTED = {
    "DATE": ("{} - DATE '1970-01-01'", "DATE '1970-01-01' + time::INTEGER"),
    "TIMESTAMP_NS": ("epoch_ns({})", "make_timestamp_ns(time)"),
    "TIMESTAMP WITH TIME ZONE": ("epoch_us({})", "make_timestamptz(time)"),
    **{
        kind: ("epoch_us({})", f"make_timestamp(time)::{kind}") for kind in ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS")
    },
}


class GaussianAnomaly(RowTrainer, Imputes, Detector, name="gaussian_anomaly"):
    """Takes for anomalies the rows that are least likely under a Gaussian with a full covariance."""

    example = f"{_READINGS}, model AS (FROM gaussian_anomaly(readings)) FROM predict(model, readings) WHERE prediction"
    least_shared = 1 << 15

    contamination: Contamination = 0.01
    k: Annotated[int, Param("The number of Gaussians, for rows of several usual kinds.", ge=1, le=MAX_K)] = 1

    def fit(self, data: Dataset, threads: Threads) -> Fit:
        from dbmine.algorithms.anomalies import detectors

        return detectors.fit_gaussians(self, data, threads)

    @classmethod
    def scorer(cls, models: Sequence[StoredModel]) -> Scorer:
        from dbmine.algorithms.anomalies.scorers import DensityScorer

        return DensityScorer(models)


class ClusterAnomaly(RowTrainer, Imputes, Detector, name="cluster_anomaly"):
    """Takes for anomalies the rows that are furthest from any sizeable k-means cluster."""

    example = (
        f"{_READINGS}, model AS (FROM cluster_anomaly(readings, k := 3)) FROM predict(model, readings) WHERE prediction"
    )

    contamination: Contamination = 0.01
    k: Annotated[
        int | None, Param("The number of clusters. By default 8, or fewer for a small table.", ge=1, le=MAX_K)
    ] = None
    standardize: Standardize = True

    def fit(self, data: Dataset, threads: Threads) -> Fit:
        from dbmine.algorithms.anomalies import detectors

        return detectors.fit_clusters(self, data, threads)

    @classmethod
    def scorer(cls, models: Sequence[StoredModel]) -> Scorer:
        from dbmine.algorithms.anomalies.scorers import DistanceScorer

        return DistanceScorer(models)


class ChangePoints(Miner, name="change_points"):
    """The times at which a series' mean shifts: exactly those with the least squared error plus a penalty for each."""

    memory_factor = 4
    example = (
        "WITH sales AS (SELECT DATE '2024-01-01' + range::INTEGER AS day, 50 + range // 20 * 30 + range % 3 AS sold "
        "FROM range(40)) FROM change_points(sales, time := 'day', value := 'sold')"
    )
    columns: ClassVar = {
        "time": "The first time of the new segment.",
        "mean_before": "The mean of the segment that ends.",
        "mean_after": "The mean of the new one.",
        "count_before": "The rows of the segment that ends.",
        "count_after": "The rows of the new one.",
        "penalty": "The penalty that this series had.",
    }

    time: Annotated[str, Param("The column that orders the rows.")] = "time"
    value: Annotated[str, Param("The column of numbers.", holds_ids=False)] = "value"
    penalty: Annotated[
        float | None,
        Param("What a change must save in squared error. By default, one that suits the series' noise.", gt=0),
    ] = None
    min_size: Annotated[int, Param("The fewest times in a segment.", ge=1, le=1_000_000_000)] = 1

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        source = sources["source"]
        time, value = source.column("time", self.time), source.column("value", self.value)
        if not value.is_number and value.type != "BOOLEAN":
            raise DbmineError(
                f"value: column {literal(value.name)} is {value.type}, and not a number. "
                "If it is from a file, look for decimal commas or stray text. Cast it"
            )
        if time.type == "UUID" or not (family(time) in ("number", "date", "text") or time.type.startswith(_SPANS)):
            raise DbmineError(f"time: column {literal(time.name)} is {time.type}. Give numbers, dates or timestamps")
        sent, back, known = time.sql, "time", f"{time.sql} IS NOT NULL"
        if time.type in _COUNTED:
            sent, back, known = _COUNTED[time.type][0].format(sent), _COUNTED[time.type][1], f"isfinite({sent})"
            time = Column(time.name, "BIGINT")
        elif time.type in FLOATS:
            known = f"isfinite({sent})"
        times, fragments = Domain(time), {"time": sent, "value": value.sql, "known": known}
        rows = Input("anomalies/series", source, fragments, {"time": times, "value": "DOUBLE"})
        types: list[Domain | str] = [times, "DOUBLE", "DOUBLE", "BIGINT", "BIGINT", "DOUBLE"]
        return Plan({"series": rows}, dict(zip(self.columns, types, strict=True)), "anomalies/changes", {"time": back})

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.anomalies import changes

        return changes.run(self, work)

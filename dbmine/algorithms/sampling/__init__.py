"""Functions that return the source's own rows: marked for testing, or with the classes balanced."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from dbmine.algorithms.sampling import query
from dbmine.algorithms.sampling.query import Fields
from dbmine.engine.ids import Domain
from dbmine.engine.plan import Pages, Plan
from dbmine.engine.source import Source
from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError
from dbmine.models.columns import FeatureColumn, has_synthetic_marks, held_out_marks, label_sql
from dbmine.models.declare import ROWS, ReadsFeatures, Roles, Seed, Standardize
from dbmine.spec import Miner, Param

if TYPE_CHECKING:
    from dbmine.engine.work import Work

UNIT, MOMENT, STRATUM, SYNTHETIC = "unit", "moment", "stratum", "is_new"
"""The fields for `keep_together`, `time` and `stratify`, and for the mark that `resample` leaves."""
RESAMPLED = "the source holds synthetic rows, so held-out rows have near copies among the others"
Method = Literal["over", "under", "cluster", "smote", "msmote", "condense", "edit"]
AT_RANDOM, GROWING, BETWEEN = ("over", "under"), ("over", "smote", "msmote"), ("smote", "msmote")
Ratio = Annotated[float, Param("The rows of a small class for each of a large one, after resampling.", gt=0, le=1)]
NeighbourCount = Annotated[int, Param("The neighbours that 'smote', 'msmote' and 'edit' look at.", ge=1, le=10_000)]
_CLAIMS = "WITH claims AS (SELECT range * 37 % 100 AS amount, range % 7 AS day, amount > 84 AS fraud FROM range(100))"


class Apart(Miner, shared=True):
    """For functions that hold rows out."""

    keep_together: Annotated[
        str | None, Param("A column, such as a customer's id. Rows that share its value stay on one side.")
    ] = None
    time: Annotated[
        str | None, Param("A column of dates, times or numbers. Held-out rows are later than those learned from.")
    ] = None

    def apart_fields(self, source: Source) -> Fields:
        is_marked = has_synthetic_marks(source)
        return self._fold_fields(source) | ({SYNTHETIC: ("coalesce(synthetic, false)", "BIGINT")} if is_marked else {})

    @staticmethod
    def is_resampled(work: Work) -> bool:
        return work.has(ROWS, SYNTHETIC) and any(block.any() for block in work.take(ROWS, SYNTHETIC))

    def _fold_fields(self, source: Source) -> Fields:
        if self.keep_together is not None and self.time is not None:
            raise DbmineError("keep_together and time are two ways to choose the held-out rows. Give one of the two")
        if self.keep_together is not None:
            column = source.column("keep_together", self.keep_together)
            return {UNIT: (column.sql, Domain(column, "stable"))}
        if self.time is None:
            return {}
        time = FeatureColumn(source.column("time", self.time), "number")
        if time.family not in ("number", "date", "time"):
            raise DbmineError(f"time: column {literal(time.name)} is {time.column.type}. Cast it to a date or a number")
        return {MOMENT: (time.sql, "DOUBLE")}


class TrainTestSplit(Apart, name="train_test_split"):
    """The source's rows, with an exact share of them marked for testing."""

    memory_factor = 4
    example = (
        f"{_CLAIMS} SELECT is_test, fraud, count(*) FROM train_test_split(claims, stratify := 'fraud') GROUP BY ALL"
    )
    columns: ClassVar = {"is_test": "Whether the row is held out."}
    keeps_source = True

    test: Annotated[float, Param("The share of the rows to hold out.", gt=0, lt=1)] = 0.2
    stratify: Annotated[str | None, Param("A column whose every value gets that share.")] = None
    seed: Seed = 0

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        source = sources["source"]
        if (taken := source.find("is_test")) is not None:
            raise DbmineError(f"the source already has a column {literal(taken.name)}. Drop or rename it in a CTE")
        fields = self.apart_fields(source)
        if self.stratify is not None:
            if self.time is not None:
                raise DbmineError("time holds out the latest rows, whatever their class. Leave out stratify")
            column = source.column("stratify", self.stratify)
            fields[STRATUM] = column.sql, Domain(column, "stable")
        return query.split_plan(source, self.group_columns(sources), fields, self.skips_failed_groups)

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.sampling import rows

        return rows.split(self, work)


class Resample(ReadsFeatures, name="resample"):
    """The source's rows, with some added to the small classes or dropped from the large ones."""

    memory_factor = 5
    example = f"{_CLAIMS} SELECT fraud, synthetic, count(*) FROM resample(claims, 'fraud', 'smote') GROUP BY ALL"
    columns: ClassVar = {"synthetic": "Whether the row was added."}
    keeps_source = True

    target: Annotated[str, Param("The column of classes.")]
    method: Annotated[Method, Param("How rows are added or dropped.")] = "smote"
    ratio: Ratio = 1.0
    k: NeighbourCount = 5
    standardize: Standardize = True
    seed: Seed = 0

    def roles(self, sources: Mapping[str, Source]) -> Roles:
        if self.method not in AT_RANDOM:
            return super().roles(sources)._replace(held_out=None)
        source = sources["source"]
        for parameter in ("features", "exclude", "categorical"):
            for name in getattr(self, parameter) or ():
                source.column(parameter, name)
        return Roles([], source.column("target", self.target), {}, None, self.group_columns(sources))

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        source, roles = sources["source"], self.roles(sources)
        assert roles.target is not None
        label = label_sql(roles.target)
        # No new row may come from one that is held out.
        if (held_out := held_out_marks(source)) is not None and held_out != roles.target:
            label = f"if({held_out.sql}::BOOLEAN, NULL, {label})"
        rows = query.with_fields(self.rows_input(source, roles, None), {"target": (label, Domain(roles.target))})
        moved = [feature for feature in roles.features if feature.kind != "category" and self.method in BETWEEN]
        is_growing = self.method in GROWING
        return query.resample_plan(rows, roles.groups, moved, is_growing, self.skips_failed_groups or not is_growing)

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.sampling import rows

        return rows.resample(self, work)

"""Support vector machines: for classes, for numbers, and for anomalies."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from dbmine.models.declare import Classifier, Detector, Imputes, Regressor, RowTrainer, Standardize
from dbmine.spec import Param

if TYPE_CHECKING:
    from dbmine.engine.threads import Threads
    from dbmine.models.dataset import Dataset
    from dbmine.models.scoring import Scorer
    from dbmine.models.stored import Fit, StoredModel

MAX_DEGREE = 10
KernelName = Literal["rbf", "linear", "poly"]
Multiclass = Literal["ovo", "ovr"]
Cost = Annotated[
    float, Param("The cost of a row's error. A greater one follows the rows more closely.", ge=1e-12, le=1e12)
]
_PARTS = (
    "WITH parts(width, depth, fits) AS (VALUES (10, 5, true), (11, 6, true), (9, 5, true), (10, 6, true), "
    "(4, 5, false), (17, 6, false), (10, 12, false))"
)


class SupportVectors(RowTrainer, Imputes, shared=True):
    kernel: Annotated[KernelName, Param("exp(-gamma |x - y|²), x . y, or (gamma x . y + coef0)^degree.")] = "rbf"
    gamma: Annotated[
        float | None,
        Param("The kernel's scale. By default 1 over the number of columns times their variance.", gt=0, le=1e100),
    ] = None
    degree: Annotated[int, Param("The polynomial's degree.", ge=1, le=MAX_DEGREE)] = 3
    coef0: Annotated[float, Param("The polynomial's constant.", ge=0, le=1e12)] = 0.0
    solver: Annotated[
        Literal["exact", "approximate"],
        Param("'approximate' takes time in proportion to the rows. The linear kernel does so anyway, and is exact."),
    ] = "exact"
    tolerance: Annotated[
        float, Param("Stop once no row's margin is further than this from optimal.", ge=1e-9, le=0.1)
    ] = 1e-3
    max_minutes: Annotated[
        float, Param("Refuse an exact fit that is forecast to take one core longer than this.", gt=0, le=1e6)
    ] = 5.0
    standardize: Standardize = True


class Svm(SupportVectors, Classifier, name="svm"):
    """A classifier that parts the classes by the widest margin, along a plane or a kernel's curved surface."""

    example = f"{_PARTS}, model AS (FROM svm(parts, 'fits', c := 10)) FROM predict(model, parts)"
    regression_twin = "svm_regression"

    c: Cost = 1.0
    multiclass: Annotated[Multiclass, Param("A machine for each pair of classes, or each against the rest.")] = "ovo"

    def fit(self, data: Dataset, threads: Threads) -> Fit:
        from dbmine.algorithms.svm import training

        return training.classify(self, data, threads)

    @classmethod
    def scorer(cls, models: Sequence[StoredModel]) -> Scorer:
        from dbmine.algorithms.svm.scorers import ClassScorer

        return ClassScorer(models)


class SvmRegression(SupportVectors, Regressor, name="svm_regression"):
    """Predicts a number by the flattest function that keeps most rows within epsilon."""

    example = f"{_PARTS}, model AS (FROM svm_regression(parts, 'depth')) FROM predict(model, parts)"

    c: Cost = 1.0
    epsilon: Annotated[float | None, Param("An error up to this costs nothing. By default 0.1.", ge=0, le=1e100)] = None
    scale_target: Annotated[
        bool | None,
        Param(
            "Measure the target in standard deviations, for `c` and `epsilon`. By default, unless `epsilon` is given."
        ),
    ] = None

    def fit(self, data: Dataset, threads: Threads) -> Fit:
        from dbmine.algorithms.svm import training

        return training.regress(self, data, threads)

    @classmethod
    def scorer(cls, models: Sequence[StoredModel]) -> Scorer:
        from dbmine.algorithms.svm.scorers import NumberScorer

        return NumberScorer(models)


class OneClassSvm(SupportVectors, Detector, name="one_class_svm"):
    """Draws a boundary of any shape around most rows, and takes those outside it for anomalies."""

    example = (
        f"{_PARTS}, model AS (FROM one_class_svm(parts, exclude := ['fits'], nu := 0.5)) FROM predict(model, parts)"
    )

    nu: Annotated[float, Param("At most this share of the rows is left outside.", ge=1e-9, lt=1)] = 0.05

    def fit(self, data: Dataset, threads: Threads) -> Fit:
        from dbmine.algorithms.svm import training

        return training.enclose(self, data, threads)

    @classmethod
    def scorer(cls, models: Sequence[StoredModel]) -> Scorer:
        from dbmine.algorithms.svm.scorers import BoundaryScorer

        return BoundaryScorer(models)

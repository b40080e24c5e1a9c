"""Naive Bayes, whose counting DuckDB does."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar

from dbmine.algorithms.bayes.query import counts_input
from dbmine.engine.ids import Domain
from dbmine.engine.plan import Input, Pages, Plan
from dbmine.engine.source import Source
from dbmine.models.declare import ROWS, Classifier, ReadsFeatures, Roles, RowTrainer, Target
from dbmine.spec import Param

if TYPE_CHECKING:
    from dbmine.engine.threads import Threads
    from dbmine.engine.work import Work
    from dbmine.models.dataset import Dataset
    from dbmine.models.scoring import Scorer
    from dbmine.models.stored import Fit, StoredModel

Texts = Annotated[
    list[str] | None, Param("Columns of text to count as words, or VARCHAR[] of words as they are.", holds_ids=False)
]
_MAIL = (
    "WITH mail(label, links, body) AS (VALUES ('spam', 5, 'Win a prize'), ('spam', 3, 'Claim your prize'), "
    "('ham', 0, 'See you at lunch'), ('ham', 1, 'Lunch is at one'))"
)


class NaiveBayes(RowTrainer, Classifier, name="naive_bayes"):
    """A classifier that takes features as independent within a class: categories, Gaussian numbers and words."""

    example = f"{_MAIL}, model AS (FROM naive_bayes(mail, 'label', text := ['body'])) FROM predict(model, mail)"
    regression_twin = "cart_regression"
    least_shared = 1 << 15

    smoothing: Annotated[float, Param("Added to the count of each category, word and bin.", ge=0, le=10**18)] = 1.0
    text: Texts = None
    bins: Annotated[
        int | None,
        Param("Count each number in this many bins of about equal weight, and not as a Gaussian.", ge=2, le=1000),
    ] = None

    def rows_input(self, source: Source, roles: Roles, classes: Domain | None) -> Input:
        assert classes is not None
        return counts_input(source, roles, classes, binned=self.bins is not None)

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.bayes import estimates

        return estimates.run(self, work)

    def fit(self, data: Dataset, threads: Threads) -> Fit:
        from dbmine.algorithms.bayes import estimates

        return estimates.fit(self, data)

    @classmethod
    def scorer(cls, models: Sequence[StoredModel]) -> Scorer:
        from dbmine.algorithms.bayes.scorer import BayesScorer

        return BayesScorer(models)


class NaiveBayesCounts(ReadsFeatures, name="naive_bayes_counts"):
    """What naive Bayes learns from: each class's counts of categories and words, and the moments of its numbers."""

    example = f"{_MAIL} FROM naive_bayes_counts(mail, 'label', text := ['body']) ORDER BY ALL"
    columns: ClassVar = {
        "class": "The target's value.",
        "feature": "The column, or NULL in the row that counts the class itself.",
        "value": "The category or word, or NULL for a number.",
        "count": "The class's rows that have this category or any number, or the times that the word occurs.",
        "mean": "The mean of a number.",
        "variance": "Its variance, with `count` as the divisor.",
    }

    target: Target
    text: Texts = None

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        roles = self.roles(sources)
        assert roles.target is not None
        classes = Domain(roles.target)
        return Plan(
            {ROWS: counts_input(sources["source"], roles, classes, binned=False)},
            {
                "class": classes,
                "feature": "VARCHAR",
                "value": "VARCHAR",
                "count": "BIGINT",
                "mean": "DOUBLE",
                "variance": "DOUBLE",
            },
        )

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.bayes.counts import count_pages

        return count_pages(self, work)

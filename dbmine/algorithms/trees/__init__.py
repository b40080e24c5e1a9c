"""Decision trees and their ensembles."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from dbmine.engine.ids import Domain
from dbmine.engine.plan import Pages, Plan
from dbmine.engine.source import Source
from dbmine.errors import DbmineError
from dbmine.models.declare import ROWS, Classifier, ReadsFeatures, Regressor, Roles, RowTrainer, Target
from dbmine.models.reports import MODELS, UsesModel, models_input
from dbmine.spec import Param, TableFunction

if TYPE_CHECKING:
    from dbmine.engine.source import Column
    from dbmine.engine.threads import Threads
    from dbmine.engine.work import Work
    from dbmine.models.dataset import Dataset
    from dbmine.models.scoring import Scorer
    from dbmine.models.stored import Fit, StoredModel

MAX_TREES = 100_000
Trees = Annotated[int, Param("The number of trees.", ge=1, le=MAX_TREES)]
MaxDepth = Annotated[int | None, Param("The most splits from the root to a leaf.", ge=0, le=10**9)]
MinLeaf = Annotated[int, Param("The fewest rows in a leaf.", ge=1, le=10**18)]
MinSplit = Annotated[int, Param("The fewest rows in a node that is split.", ge=2, le=10**18)]
Impurity = Annotated[Literal["gini", "entropy"], Param("The impurity that a split lowers most.")]
SquaredError = Annotated[Literal["squared_error"], Param("What a split lowers most.")]
_WALKS = (
    "WITH days AS (SELECT ['sun', 'rain', 'cloud'][range % 3 + 1] AS sky, range * 7 % 30 AS heat, "
    "sky <> 'rain' AND heat > 9 AS walk, 2 + 8 * walk::INT + range % 2 AS km FROM range(60))"
)


def _example(trainer: str, use: str) -> str:
    target = "'km', exclude := ['walk']" if "regression" in trainer else "'walk', exclude := ['km']"
    return f"{_WALKS}, model AS (FROM {trainer}(days, {target})) FROM {use}"


class TreeTrainer(RowTrainer):
    is_multiway: ClassVar = False

    @classmethod
    def scorer(cls, models: Sequence[StoredModel]) -> Scorer:
        from dbmine.algorithms.trees.scorer import TreeScorer

        return TreeScorer(models)


class C45(TreeTrainer, Classifier, name="c45"):
    """Quinlan's C4.5 tree: a branch for each level, splits by gain ratio, and pruning by estimated errors."""

    example = _example("c45", "tree_rules(model)")
    regression_twin = "cart_regression"
    is_multiway = True

    min_leaf: Annotated[int, Param("At least two branches of a split have this many rows.", ge=1, le=10**18)] = 2
    prune: Annotated[Literal["error", "none"], Param("Whether to prune by estimated errors.")] = "error"
    prune_confidence: Annotated[float, Param("A lower one prunes more.", gt=0, le=0.5)] = 0.25
    criterion: Annotated[Literal["gain_ratio", "gain"], Param("How to choose a split. 'gain' is ID3's way.")] = (
        "gain_ratio"
    )
    trees: Annotated[int, Param("Boost up to this many trees, as C5.0 does.", ge=1, le=MAX_TREES)] = 1
    max_depth: MaxDepth = None

    def fit(self, data: Dataset, threads: Threads) -> Fit:
        from dbmine.algorithms.trees import c45

        return c45.fit(self, data, threads)


class CartTrainer(TreeTrainer):
    memory_factor = 5

    max_depth: MaxDepth = None
    min_leaf: MinLeaf = 1
    min_split: MinSplit = 2
    prune: Annotated[
        Literal["cv", "none"], Param("Whether cross-validation chooses how far to prune, if there is no `cp`.")
    ] = "cv"
    cp: Annotated[
        float | None, Param("Keep only splits that each save more than this share of the root's errors.", ge=0, le=1)
    ] = None
    folds: Annotated[int, Param("The folds of that cross-validation.", ge=2, le=100)] = 10

    def roles(self, sources: Mapping[str, Source]) -> Roles:
        if self.cp is not None and self.prune == "none":
            raise DbmineError("cp says how far to prune, and prune := 'none' says not to. Give one of the two")
        return super().roles(sources)

    def fit(self, data: Dataset, threads: Threads) -> Fit:
        from dbmine.algorithms.trees import cart

        return cart.fit(self, data, threads)


class Cart(CartTrainer, Classifier, name="cart"):
    """A classification tree of binary splits, pruned by cost and complexity."""

    example = _example("cart", "tree_text(model)")
    regression_twin = "cart_regression"

    criterion: Impurity = "gini"


class CartRegression(CartTrainer, Regressor, name="cart_regression"):
    """A regression tree of binary splits, pruned by cost and complexity."""

    example = _example("cart_regression", "tree_rules(model)")

    criterion: SquaredError = "squared_error"


class CartSurvival(CartTrainer, name="cart_survival"):
    """A tree that predicts the rate of an event, from times that may end before it happens."""

    example = f"{_WALKS}, model AS (FROM cart_survival(days, 'km', 'walk', cp := 0.01)) FROM tree_rules(model)"
    task = "survival"
    outputs = ("prediction",)

    time: Annotated[str, Param("The column of times until the event, or until observation ended.")]
    event: Annotated[str, Param("The column that is true or 1 if the event happened.")]
    min_leaf: MinLeaf = 7
    criterion: Annotated[Literal["poisson"], Param("The deviance that a split lowers most.")] = "poisson"


class AdaBoost(TreeTrainer, Classifier, name="adaboost"):
    """A weighted vote of small trees, each of which attends to the rows that those before it got wrong."""

    example = _example("adaboost", "evaluate(model, days)")
    regression_twin = "random_forest_regression"

    trees: Annotated[int, Param("The most trees. A perfect or useless one is the last.", ge=1, le=MAX_TREES)] = 50
    max_depth: Annotated[
        int | None, Param("Each tree's depth. By default just enough to have a leaf for each class.", ge=1, le=10**9)
    ] = None
    learning_rate: Annotated[float, Param("A factor for each tree's vote.", ge=1e-9, le=10)] = 1.0

    def fit(self, data: Dataset, threads: Threads) -> Fit:
        from dbmine.algorithms.trees import ensembles

        return ensembles.boost(self, data, threads)


class Forest(TreeTrainer):
    trees: Trees = 100
    max_depth: MaxDepth = None
    max_features: Annotated[
        int | None,
        Param("The features tried at each split. By default the root of their number, or half for regression.", ge=1),
    ] = None
    min_leaf: Annotated[
        int | None, Param("The fewest rows in a leaf. By default 1, unless the model would be huge.", ge=1, le=10**18)
    ] = None
    min_split: MinSplit = 2

    def fit(self, data: Dataset, threads: Threads) -> Fit:
        from dbmine.algorithms.trees import ensembles

        return ensembles.bag(self, data, threads)


class RandomForest(Forest, Classifier, name="random_forest"):
    """The mean of many classification trees, each grown on a bootstrap sample with random features at each split."""

    example = _example("random_forest", "feature_importance(model, days)")
    regression_twin = "random_forest_regression"

    criterion: Impurity = "gini"


class RandomForestRegression(Forest, Regressor, name="random_forest_regression"):
    """The mean of many regression trees, each grown on a bootstrap sample with random features at each split."""

    example = _example("random_forest_regression", "model_info(model)")

    min_split: MinSplit = 5
    criterion: SquaredError = "squared_error"


class FeatureScores(ReadsFeatures, name="feature_scores"):
    """How much each feature alone tells of the target: by all its levels, or by a number's best threshold."""

    example = f"{_WALKS} FROM feature_scores(days, 'walk') ORDER BY gain DESC"
    columns: ClassVar = {
        "feature": "The column, or a vector's part.",
        "gain": "The fall in entropy, in bits, times the share of rows that have a value.",
        "gain_ratio": "That, over the entropy of the branches' sizes.",
        "gini": "The fall in Gini impurity, times the same share.",
    }

    target: Target

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        roles = self.roles(sources)
        assert roles.target is not None
        output = dict.fromkeys(self.columns, "DOUBLE") | {"feature": "VARCHAR"}
        return Plan({ROWS: self.rows_input(sources["source"], roles, Domain(roles.target))}, output)

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.trees import c45

        return c45.score_features(self, work)


class TreeReport(UsesModel, TableFunction):
    tasks = ("classification", "regression", "survival")
    types: ClassVar[Sequence[str | None]]
    """None stands for the type of a prediction."""

    def group_columns(self, sources: Mapping[str, Source]) -> Sequence[Column]:
        return self.signature(sources).groups

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        signature = self.signature(sources)
        classes = Domain(signature.labels[0]) if signature.task == "classification" and None in self.types else None
        types = [kind or classes or "DOUBLE" for kind in self.types]
        return Plan({MODELS: models_input(signature, classes=classes)}, dict(zip(self.columns, types, strict=True)))

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.trees import reports

        return reports.run(self, work)


_FIGURES = {
    "prediction": "The class, mean or event rate. NULL for a forest's splits.",
    "count": "The weight of the training rows that reach it.",
    "errors": "The weight of those in other classes, their squared error, or their deviance. NULL in a forest.",
}


class TreeNodes(TreeReport, name="tree_nodes"):
    """Each node of a model's trees."""

    example = _example("cart", "tree_nodes(model) ORDER BY node")
    columns: ClassVar = {
        "tree": "The tree, from 0.",
        "node": "Its number in the tree, breadth first from 0.",
        "parent": "NULL for the root.",
        "depth": "The splits above it.",
        "condition": "SQL for the branch that leads to it from its parent.",
        "is_leaf": "Whether it is not split.",
        "feature": "What it is split by.",
        "threshold": "If that is a number, the most that its first branch takes.",
        **_FIGURES,
    }
    types = (*["BIGINT"] * 4, "VARCHAR", "BOOLEAN", "VARCHAR", "DOUBLE", None, "DOUBLE", "DOUBLE")


class TreeText(TreeReport, name="tree_text"):
    """Each of a model's trees, as text."""

    example = _example("c45", "tree_text(model)")
    columns: ClassVar = {
        "text": "An indented line for each branch. A leaf's ends in its prediction, count and any errors.",
        "tree": "The tree, from 0.",
    }
    types = ("VARCHAR", "BIGINT")


class TreeRules(TreeReport, name="tree_rules"):
    """Each leaf of a model's trees, as a condition in SQL."""

    example = _example("cart", "tree_rules(model) ORDER BY count DESC")
    columns: ClassVar = {
        "condition": "Each row with no missing value meets exactly one of a tree's conditions.",
        **_FIGURES,
        "prediction": "The class, mean or event rate.",
        "tree": "The tree, from 0.",
        "node": "The leaf's number in `tree_nodes`.",
    }
    types = ("VARCHAR", None, "DOUBLE", "DOUBLE", "BIGINT", "BIGINT")

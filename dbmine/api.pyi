"""Written by docs/make_stubs.py from the declarations in the code."""
from collections.abc import Mapping, Sequence
from typing import Any, Literal
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from dbmine.model import Model

def adaboost(data: Any, target: str, trees: int = 50, max_depth: int | None = None, learning_rate: float = 1.0, class_weight: Literal['balanced'] | Mapping[Any, float] | None = None, positive: Any = None, weight: str | None = None, seed: int = 0, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """A weighted vote of small trees, each of which attends to the rows that those before it got wrong.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    trees: The most trees. A perfect or useless one is the last.
    max_depth: Each tree's depth. By default just enough to have a leaf for each class.
    learning_rate: A factor for each tree's vote.
    class_weight: A factor for the weight of each class's rows. 'balanced' gives the classes equal weight.
    positive: Of two classes, the one whose probability is reported. By default the greater label.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def apriori(data: Any, basket: str | None = 'basket', item: str = 'item', min_support: float | None = None, min_count: int | None = None, max_size: int | None = None, max_results: int = 50000000, kind: Literal['all', 'closed', 'maximal'] = 'all', group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', taxonomy: Any = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """The sets of items that often share a basket, found one size at a time.

    data: The table, view, CTE, data frame or file to read.
    basket: The column that says which basket a row belongs to. NULL if each row is a whole basket.
    item: The column of items, or of lists of items.
    min_support: The least share of baskets that hold a set. 0.01 if neither limit is given.
    min_count: The least number of baskets that hold a set. 2 if neither limit is given.
    max_size: The most items in a set, or in both sides of a rule.
    max_results: The most rows to return. A larger result is an error.
    kind: Every frequent set, those with no superset of equal count, or those with no frequent superset.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    taxonomy: A table with columns `item` and `parent`. Baskets then hold their items' ancestors too.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def association_rules(data: Any, basket: str | None = 'basket', item: str = 'item', min_support: float | None = None, min_count: int | None = None, max_size: int | None = None, max_results: int = 50000000, min_confidence: float = 0.5, min_lift: float | None = None, max_consequent: int | None = 1, antecedent_has: Any = None, consequent_in: Any = None, non_redundant: bool = False, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', taxonomy: Any = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """Rules of the form "baskets with these items tend to hold those too", with measures of their strength. With
    `taxonomy`, a last column `has_category` says whether the rule holds one.

    data: The table, view, CTE, data frame or file to read.
    basket: The column that says which basket a row belongs to. NULL if each row is a whole basket.
    item: The column of items, or of lists of items.
    min_support: The least share of baskets that hold a set. 0.01 if neither limit is given.
    min_count: The least number of baskets that hold a set. 2 if neither limit is given.
    max_size: The most items in a set, or in both sides of a rule.
    max_results: The most rows to return. A larger result is an error.
    min_confidence: The least confidence of a rule.
    min_lift: The least lift of a rule.
    max_consequent: The most items in a consequent. NULL for any number.
    antecedent_has: Keep rules whose antecedent holds all of these items.
    consequent_in: Keep rules whose consequent holds only items of this list.
    non_redundant: Drop a rule if part of its antecedent gives the same consequent with at least its confidence.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    taxonomy: A table with columns `item` and `parent`. Baskets then hold their items' ancestors too.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def bayesian_regression(data: Any, target: str, prior_precision: float | None = None, noise_precision: float | None = None, standardize: bool = True, weight: str | None = None, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Regression with a Gaussian prior on the coefficients, which gives each prediction a standard deviation.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    prior_precision: 1 over the prior's variance. By default the likeliest.
    noise_precision: 1 over the noise's variance. By default the likeliest.
    standardize: Scale each number to unit variance first, so that none swamps the others.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def c45(data: Any, target: str, min_leaf: int = 2, prune: Literal['error', 'none'] = 'error', prune_confidence: float = 0.25, criterion: Literal['gain_ratio', 'gain'] = 'gain_ratio', trees: int = 1, max_depth: int | None = None, class_weight: Literal['balanced'] | Mapping[Any, float] | None = None, positive: Any = None, weight: str | None = None, seed: int = 0, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Quinlan's C4.5 tree: a branch for each level, splits by gain ratio, and pruning by estimated errors.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    min_leaf: At least two branches of a split have this many rows.
    prune: Whether to prune by estimated errors.
    prune_confidence: A lower one prunes more.
    criterion: How to choose a split. 'gain' is ID3's way.
    trees: Boost up to this many trees, as C5.0 does.
    max_depth: The most splits from the root to a leaf.
    class_weight: A factor for the weight of each class's rows. 'balanced' gives the classes equal weight.
    positive: Of two classes, the one whose probability is reported. By default the greater label.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def cart(data: Any, target: str, max_depth: int | None = None, min_leaf: int = 1, min_split: int = 2, prune: Literal['cv', 'none'] = 'cv', cp: float | None = None, folds: int = 10, criterion: Literal['gini', 'entropy'] = 'gini', class_weight: Literal['balanced'] | Mapping[Any, float] | None = None, positive: Any = None, weight: str | None = None, seed: int = 0, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """A classification tree of binary splits, pruned by cost and complexity.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    max_depth: The most splits from the root to a leaf.
    min_leaf: The fewest rows in a leaf.
    min_split: The fewest rows in a node that is split.
    prune: Whether cross-validation chooses how far to prune, if there is no `cp`.
    cp: Keep only splits that each save more than this share of the root's errors.
    folds: The folds of that cross-validation.
    criterion: The impurity that a split lowers most.
    class_weight: A factor for the weight of each class's rows. 'balanced' gives the classes equal weight.
    positive: Of two classes, the one whose probability is reported. By default the greater label.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def cart_regression(data: Any, target: str, max_depth: int | None = None, min_leaf: int = 1, min_split: int = 2, prune: Literal['cv', 'none'] = 'cv', cp: float | None = None, folds: int = 10, criterion: Literal['squared_error'] = 'squared_error', weight: str | None = None, seed: int = 0, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """A regression tree of binary splits, pruned by cost and complexity.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    max_depth: The most splits from the root to a leaf.
    min_leaf: The fewest rows in a leaf.
    min_split: The fewest rows in a node that is split.
    prune: Whether cross-validation chooses how far to prune, if there is no `cp`.
    cp: Keep only splits that each save more than this share of the root's errors.
    folds: The folds of that cross-validation.
    criterion: What a split lowers most.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def cart_survival(data: Any, time: str, event: str, max_depth: int | None = None, min_leaf: int = 7, min_split: int = 2, prune: Literal['cv', 'none'] = 'cv', cp: float | None = None, folds: int = 10, criterion: Literal['poisson'] = 'poisson', weight: str | None = None, seed: int = 0, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """A tree that predicts the rate of an event, from times that may end before it happens.

    data: The table, view, CTE, data frame or file to read.
    time: The column of times until the event, or until observation ended.
    event: The column that is true or 1 if the event happened.
    max_depth: The most splits from the root to a leaf.
    min_leaf: The fewest rows in a leaf.
    min_split: The fewest rows in a node that is split.
    prune: Whether cross-validation chooses how far to prune, if there is no `cp`.
    cp: Keep only splits that each save more than this share of the root's errors.
    folds: The folds of that cross-validation.
    criterion: The deviance that a split lowers most.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def change_points(data: Any, time: str = 'time', value: str = 'value', penalty: float | None = None, min_size: int = 1, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """The times at which a series' mean shifts: exactly those with the least squared error plus a penalty for
    each.

    data: The table, view, CTE, data frame or file to read.
    time: The column that orders the rows.
    value: The column of numbers.
    penalty: What a change must save in squared error. By default, one that suits the series' noise.
    min_size: The fewest times in a segment.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def choose_k(data: Any, method: Literal['kmeans', 'gaussian_mixture'] = 'kmeans', max_k: int = 10, covariance: Literal['full', 'tied', 'diag', 'spherical'] = 'full', standardize: bool | None = None, sample: int = 5000, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """Scores each number of clusters from 1 to max_k, and marks the best.

    data: The table, view, CTE, data frame or file to read.
    method: The trainer to choose for.
    max_k: The most clusters to try.
    covariance: A matrix for each component, one for all, a variance for each feature, or one variance for each
    component.
    standardize: As for that trainer, and by default as it does.
    sample: `gap`, `silhouette` and `p_value` use at most this many rows.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def cluster_anomaly(data: Any, contamination: float = 0.01, k: int | None = None, standardize: bool = True, nulls: Literal['impute', 'skip', 'error'] = 'impute', target: str | None = None, weight: str | None = None, seed: int = 0, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Takes for anomalies the rows that are furthest from any sizeable k-means cluster.

    data: The table, view, CTE, data frame or file to read.
    contamination: The share of the training rows to take for anomalies.
    k: The number of clusters. By default 8, or fewer for a small table.
    standardize: Scale each number to unit variance first, so that none swamps the others.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    target: A column with true or 1 for each known anomaly. It is no feature: only `evaluate` reads it.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def clusters(model: Any, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """Each cluster's size and centre, in the data's own units.

    model: A trainer's result: a table, view, CTE or Parquet file.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def coefficients(model: Any, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """A linear model's equations, in the data's own units.

    model: A trainer's result: a table, view, CTE or Parquet file.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def confusion_matrix(model: Any, data: Any, threshold: float = 0.5, target: str | None = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """How often a classifier or detector gives each prediction to rows of each class.

    model: A trainer's result: a table, view, CTE or Parquet file.
    data: The rows to score. Features are matched by name.
    threshold: Of two classes, predict the positive one if its probability is at least this.
    target: The column of true labels, numbers or times. By default the one trained on.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def cross_validate(data: Any, target: str, trainer: Any, grid: Any = None, folds: int = 5, params: Any = None, resample: Literal['over', 'under', 'cluster', 'smote', 'msmote', 'condense', 'edit'] | None = None, resample_ratio: float = 1.0, resample_k: int = 5, weight: str | None = None, seed: int = 0, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, keep_together: str | None = None, time: str | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """Trains on all folds but one and evaluates on that one, in turn, for each combination of some settings.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict. For a survival tree, the times.
    trainer: The name of a classifier, a regression or a survival tree.
    grid: Values to try in every combination, as in `{k: [1, 5]}`.
    folds: How many times rows are held out. Classes are spread evenly.
    params: The trainer's own arguments, as in `{max_depth: 3}`.
    resample: A method of `resample`, for the training rows of each fold.
    resample_ratio: The rows of a small class for each of a large one, after resampling.
    resample_k: The neighbours that 'smote', 'msmote' and 'edit' look at.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    keep_together: A column, such as a customer's id. Rows that share its value stay on one side.
    time: A column of dates, times or numbers. Held-out rows are later than those learned from.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def evaluate(model: Any, data: Any, threshold: float = 0.5, target: str | None = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """How well a model fits some rows, by each metric that suits it.

    model: A trainer's result: a table, view, CTE or Parquet file.
    data: The rows to score. Features are matched by name.
    threshold: Of two classes, predict the positive one if its probability is at least this.
    target: The column of true labels, numbers or times. By default the one trained on.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def evaluate_rules(rules: Any, data: Any, basket: str | None = 'basket', item: str = 'item', prefix: str = 'new_', max_results: int = 50000000, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', taxonomy: Any = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """Every rule with all its columns, and then its measures on other baskets, such as those of a later period.

    rules: A table of rules, with the lists `antecedent` and `consequent`.
    data: The table, view, CTE, data frame or file to read.
    basket: The column that says which basket a row belongs to. NULL if each row is a whole basket.
    item: The column of items, or of lists of items.
    prefix: What the new columns' names begin with.
    max_results: The most rows to return. A larger result is an error.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    taxonomy: A table with columns `item` and `parent`. Baskets then hold their items' ancestors too.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def feature_importance(model: Any, data: Any, repeats: int = 5, seed: int = 0, target: str | None = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """How much worse any model does on some rows when each column in turn is shuffled among them.

    model: A trainer's result: a table, view, CTE or Parquet file.
    data: The rows to score. Features are matched by name.
    repeats: How many times to shuffle each column.
    seed: Another seed gives other random draws.
    target: The column of true labels, numbers or times. By default the one trained on.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def feature_scores(data: Any, target: str, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """How much each feature alone tells of the target: by all its levels, or by a number's best threshold.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def fpgrowth(data: Any, basket: str | None = 'basket', item: str = 'item', min_support: float | None = None, min_count: int | None = None, max_size: int | None = None, max_results: int = 50000000, kind: Literal['all', 'closed', 'maximal'] = 'all', group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', taxonomy: Any = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """The sets of items that often share a basket, found by pattern growth.

    data: The table, view, CTE, data frame or file to read.
    basket: The column that says which basket a row belongs to. NULL if each row is a whole basket.
    item: The column of items, or of lists of items.
    min_support: The least share of baskets that hold a set. 0.01 if neither limit is given.
    min_count: The least number of baskets that hold a set. 2 if neither limit is given.
    max_size: The most items in a set, or in both sides of a rule.
    max_results: The most rows to return. A larger result is an error.
    kind: Every frequent set, those with no superset of equal count, or those with no frequent superset.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    taxonomy: A table with columns `item` and `parent`. Baskets then hold their items' ancestors too.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def gaussian_anomaly(data: Any, contamination: float = 0.01, k: int = 1, nulls: Literal['impute', 'skip', 'error'] = 'impute', target: str | None = None, weight: str | None = None, seed: int = 0, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Takes for anomalies the rows that are least likely under a Gaussian with a full covariance.

    data: The table, view, CTE, data frame or file to read.
    contamination: The share of the training rows to take for anomalies.
    k: The number of Gaussians, for rows of several usual kinds.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    target: A column with true or 1 for each known anomaly. It is no feature: only `evaluate` reads it.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def gaussian_mixture(data: Any, k: int, covariance: Literal['full', 'tied', 'diag', 'spherical'] = 'full', restarts: int | None = None, max_iterations: int = 1000, tolerance: float | None = None, iterations: int | None = None, standardize: bool = False, weight: str | None = None, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Fits k overlapping Gaussian clusters by EM, which gives each row a probability of being in each.

    data: The table, view, CTE, data frame or file to read.
    k: The number of components.
    covariance: A matrix for each component, one for all, a variance for each feature, or one variance for each
    component.
    restarts: How many starts to choose the best from. By default more for a smaller table.
    max_iterations: Fail if converging takes more steps than this.
    tolerance: Stop once a step raises the mean log-likelihood by at most this. By default less for a smaller
    table, or 0 with `iterations`.
    iterations: Take at most this many steps, converged or not.
    standardize: Scale each number to unit variance first. Only the spherical form depends on scale.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def kmeans(data: Any, k: int | None = None, restarts: int | None = None, max_iterations: int = 300, tolerance: float | None = None, iterations: int | None = None, init: Any = None, standardize: bool = True, weight: str | None = None, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Splits the rows into k clusters, so that their squared distances to the centres add up to little.

    data: The table, view, CTE, data frame or file to read.
    k: The number of clusters. Required, unless `init` shows it.
    restarts: How many starts to choose the best from. By default more for a smaller table.
    max_iterations: Fail if converging takes more steps than this.
    tolerance: Stop once a step lowers the inertia by at most this share. By default a millionth for each step
    so far, or 0 with `iterations`.
    iterations: Take at most this many steps, converged or not.
    init: The starting centres, in the features' order and units.
    standardize: Scale each number to unit variance first, so that none swamps the others.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def knn(data: Any, target: str, k: int = 5, weights: Literal['uniform', 'distance'] = 'uniform', metric: Literal['euclidean', 'manhattan', 'chebyshev', 'cosine'] = 'euclidean', standardize: bool = True, class_weight: Literal['balanced'] | Mapping[Any, float] | None = None, positive: Any = None, weight: str | None = None, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Classifies a row by a vote of the k nearest training rows. The model holds those rows.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    k: The number of neighbours. Rows that tie for the last places share them.
    weights: Whether neighbours count alike, or by the inverse of their distance.
    metric: How distance is measured.
    standardize: Scale each number to unit variance first, so that none swamps the others.
    class_weight: A factor for the weight of each class's rows. 'balanced' gives the classes equal weight.
    positive: Of two classes, the one whose probability is reported. By default the greater label.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def knn_regression(data: Any, target: str, k: int = 5, weights: Literal['uniform', 'distance'] = 'uniform', metric: Literal['euclidean', 'manhattan', 'chebyshev', 'cosine'] = 'euclidean', standardize: bool = True, weight: str | None = None, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Predicts the mean target of the k nearest training rows. The model holds those rows.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    k: The number of neighbours. Rows that tie for the last places share them.
    weights: Whether neighbours count alike, or by the inverse of their distance.
    metric: How distance is measured.
    standardize: Scale each number to unit variance first, so that none swamps the others.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def lasso_regression(data: Any, target: str, alpha: float | None = None, l1_ratio: float = 1.0, standardize: bool = True, weight: str | None = None, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Half the mean squared error plus alpha times the absolute coefficients, which sets some to exactly 0.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    alpha: The strength of the penalty. By default it is cross-validated.
    l1_ratio: The penalty's share that is on absolute values, and not on squares.
    standardize: Scale each number to unit variance first, so that none swamps the others.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def learning_curve(data: Any, target: str, trainer: Any, sizes: Any = None, metric: Any = None, folds: int = 5, params: Any = None, resample: Literal['over', 'under', 'cluster', 'smote', 'msmote', 'condense', 'edit'] | None = None, resample_ratio: float = 1.0, resample_k: int = 5, weight: str | None = None, seed: int = 0, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, keep_together: str | None = None, time: str | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """How well a trainer does on its training rows and on held-out ones, as it is given more rows.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict. For a survival tree, the times.
    trainer: The name of a classifier, a regression or a survival tree.
    sizes: Numbers of rows; or if none is above 1, shares of the most. By default 0.1, 0.25, 0.5, 0.75 and 1.
    metric: One of `evaluate`'s. By default accuracy, r2 or concordance.
    folds: How many times rows are held out. Classes are spread evenly.
    params: The trainer's own arguments, as in `{max_depth: 3}`.
    resample: A method of `resample`, for the training rows of each fold.
    resample_ratio: The rows of a small class for each of a large one, after resampling.
    resample_k: The neighbours that 'smote', 'msmote' and 'edit' look at.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    keep_together: A column, such as a customer's id. Rows that share its value stay on one side.
    time: A column of dates, times or numbers. Held-out rows are later than those learned from.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def linear_regression(data: Any, target: str, intercept: bool = True, weight: str | None = None, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Ordinary least squares, with standard errors and p-values.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    intercept: Whether the equation has a constant term.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def logistic_regression(data: Any, target: str, c: float = 1.0, l1_ratio: float = 0.0, multiclass: Literal['multinomial', 'ovr'] = 'multinomial', standardize: bool = True, max_iterations: int = 2000, class_weight: Literal['balanced'] | Mapping[Any, float] | None = None, positive: Any = None, weight: str | None = None, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """A classifier whose log odds are linear in the features.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    c: The weight of the loss against the penalty. Less shrinks more.
    l1_ratio: The penalty's share that is on absolute values, and not on squares.
    multiclass: Fit all classes at once, or each against the rest.
    standardize: Scale each number to unit variance first, so that none swamps the others.
    max_iterations: Fail if converging takes more steps than this.
    class_weight: A factor for the weight of each class's rows. 'balanced' gives the classes equal weight.
    positive: Of two classes, the one whose probability is reported. By default the greater label.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def model_info(model: Any, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """A model's settings, and what training used, left out, skipped, imputed or pooled.

    model: A trainer's result: a table, view, CTE or Parquet file.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def naive_bayes(data: Any, target: str, smoothing: float = 1.0, text: str | Sequence[str] | None = None, bins: int | None = None, class_weight: Literal['balanced'] | Mapping[Any, float] | None = None, positive: Any = None, weight: str | None = None, seed: int = 0, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """A classifier that takes features as independent within a class: categories, Gaussian numbers and words.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    smoothing: Added to the count of each category, word and bin.
    text: Columns of text to count as words, or VARCHAR[] of words as they are.
    bins: Count each number in this many bins of about equal weight, and not as a Gaussian.
    class_weight: A factor for the weight of each class's rows. 'balanced' gives the classes equal weight.
    positive: Of two classes, the one whose probability is reported. By default the greater label.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def naive_bayes_counts(data: Any, target: str, text: str | Sequence[str] | None = None, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """What naive Bayes learns from: each class's counts of categories and words, and the moments of its numbers.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    text: Columns of text to count as words, or VARCHAR[] of words as they are.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def one_class_svm(data: Any, nu: float = 0.05, kernel: Literal['rbf', 'linear', 'poly'] = 'rbf', gamma: float | None = None, degree: int = 3, coef0: float = 0.0, solver: Literal['exact', 'approximate'] = 'exact', tolerance: float = 0.001, max_minutes: float = 5.0, standardize: bool = True, target: str | None = None, weight: str | None = None, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Draws a boundary of any shape around most rows, and takes those outside it for anomalies.

    data: The table, view, CTE, data frame or file to read.
    nu: At most this share of the rows is left outside.
    kernel: exp(-gamma |x - y|²), x . y, or (gamma x . y + coef0)^degree.
    gamma: The kernel's scale. By default 1 over the number of columns times their variance.
    degree: The polynomial's degree.
    coef0: The polynomial's constant.
    solver: 'approximate' takes time in proportion to the rows. The linear kernel does so anyway, and is exact.
    tolerance: Stop once no row's margin is further than this from optimal.
    max_minutes: Refuse an exact fit that is forecast to take one core longer than this.
    standardize: Scale each number to unit variance first, so that none swamps the others.
    target: A column with true or 1 for each known anomaly. It is no feature: only `evaluate` reads it.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def pagerank(data: Any, src: str = 'src', dst: str = 'dst', weight: str | bool | None = None, directed: bool = True, damping: float = 0.85, tolerance: float = 1e-09, max_iterations: int = 1000, iterations: int | None = None, personalize: Any = None, nodes: Any = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """Each node's share of the time of a walker who follows links at random, and sometimes jumps.

    data: The table, view, CTE, data frame or file to read.
    src: The column of the nodes that edges leave.
    dst: The column of the nodes that edges reach.
    weight: The column of edge weights, or false for none. By default `weight`, if it exists.
    directed: If false, each edge also leads back.
    damping: The chance of following a link, and not jumping.
    tolerance: Stop once a step changes the ranks by at most this, in sum.
    max_iterations: Fail if that takes more steps than this.
    iterations: Take exactly this many plain steps from equal ranks, converged or not.
    personalize: Jump only to these nodes.
    nodes: A table whose first column adds nodes, such as those with no edges.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def pca(data: Any, components: int | None = None, standardize: bool = True, weight: str | None = None, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Principal components: the directions along which the rows vary most.

    data: The table, view, CTE, data frame or file to read.
    components: How many to keep. By default all along which the rows vary.
    standardize: Scale each number to unit variance first, so that none swamps the others.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def predict(model: Any, data: Any, threshold: float = 0.5, prefix: str = '', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """The source's rows in their order, each with what its model says of it.

    model: A trainer's result: a table, view, CTE or Parquet file.
    data: The rows to score. Features are matched by name.
    threshold: Of two classes, predict the positive one if its probability is at least this.
    prefix: Put before the name of each new column.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def random_forest(data: Any, target: str, trees: int = 100, max_depth: int | None = None, max_features: int | None = None, min_leaf: int | None = None, min_split: int = 2, criterion: Literal['gini', 'entropy'] = 'gini', class_weight: Literal['balanced'] | Mapping[Any, float] | None = None, positive: Any = None, weight: str | None = None, seed: int = 0, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """The mean of many classification trees, each grown on a bootstrap sample with random features at each split.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    trees: The number of trees.
    max_depth: The most splits from the root to a leaf.
    max_features: The features tried at each split. By default the root of their number, or half for regression.
    min_leaf: The fewest rows in a leaf. By default 1, unless the model would be huge.
    min_split: The fewest rows in a node that is split.
    criterion: The impurity that a split lowers most.
    class_weight: A factor for the weight of each class's rows. 'balanced' gives the classes equal weight.
    positive: Of two classes, the one whose probability is reported. By default the greater label.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def random_forest_regression(data: Any, target: str, trees: int = 100, max_depth: int | None = None, max_features: int | None = None, min_leaf: int | None = None, min_split: int = 5, criterion: Literal['squared_error'] = 'squared_error', weight: str | None = None, seed: int = 0, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """The mean of many regression trees, each grown on a bootstrap sample with random features at each split.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    trees: The number of trees.
    max_depth: The most splits from the root to a leaf.
    max_features: The features tried at each split. By default the root of their number, or half for regression.
    min_leaf: The fewest rows in a leaf. By default 1, unless the model would be huge.
    min_split: The fewest rows in a node that is split.
    criterion: What a split lowers most.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def recommend(rules: Any, data: Any, basket: str | None = 'basket', item: str = 'item', top: int | None = 5, rank_by: Literal['confidence', 'lift'] = 'confidence', max_results: int = 50000000, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', taxonomy: Any = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """For each basket, the items that the strongest rules add to it.

    rules: A table of rules, with the lists `antecedent` and `consequent`.
    data: The table, view, CTE, data frame or file to read.
    basket: The column that says which basket a row belongs to. NULL if each row is a whole basket.
    item: The column of items, or of lists of items.
    top: The most items for a basket. NULL for all.
    rank_by: What makes a rule the stronger. The other measure breaks ties.
    max_results: The most rows to return. A larger result is an error.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    taxonomy: A table with columns `item` and `parent`. Baskets then hold their items' ancestors too.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def resample(data: Any, target: str, method: Literal['over', 'under', 'cluster', 'smote', 'msmote', 'condense', 'edit'] = 'smote', ratio: float = 1.0, k: int = 5, standardize: bool = True, seed: int = 0, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """The source's rows, with some added to the small classes or dropped from the large ones.

    data: The table, view, CTE, data frame or file to read.
    target: The column of classes.
    method: How rows are added or dropped.
    ratio: The rows of a small class for each of a large one, after resampling.
    k: The neighbours that 'smote', 'msmote' and 'edit' look at.
    standardize: Scale each number to unit variance first, so that none swamps the others.
    seed: Another seed gives other random draws.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def ridge_regression(data: Any, target: str, alpha: float | None = None, standardize: bool = True, weight: str | None = None, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Least squares plus alpha times the squared coefficients, which steadies those of correlated features.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    alpha: The strength of the penalty. By default it is cross-validated.
    standardize: Scale each number to unit variance first, so that none swamps the others.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def sequential_patterns(data: Any, sequence: str = 'sequence', time: str = 'time', item: str = 'item', min_support: float | None = None, min_count: int | None = None, max_size: int | None = None, max_gap: Any = None, max_results: int = 50000000, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """The series of steps that many sequences go through in order, found by PrefixSpan.

    data: The table, view, CTE, data frame or file to read.
    sequence: The column that says whose event a row is, such as a customer.
    time: The column that orders the events: a number, date or timestamp.
    item: The column of items, or of lists of items.
    min_support: The least share of sequences with a pattern. 0.01 if neither is given.
    min_count: The least number of sequences with it. 2 if neither is given.
    max_size: The most items in a pattern, over all its steps.
    max_gap: The longest time from one step of a pattern to the next: a number, or an INTERVAL.
    max_results: The most rows to return. A larger result is an error.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def svm(data: Any, target: str, c: float = 1.0, multiclass: Literal['ovo', 'ovr'] = 'ovo', kernel: Literal['rbf', 'linear', 'poly'] = 'rbf', gamma: float | None = None, degree: int = 3, coef0: float = 0.0, solver: Literal['exact', 'approximate'] = 'exact', tolerance: float = 0.001, max_minutes: float = 5.0, standardize: bool = True, class_weight: Literal['balanced'] | Mapping[Any, float] | None = None, positive: Any = None, weight: str | None = None, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """A classifier that parts the classes by the widest margin, along a plane or a kernel's curved surface.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    c: The cost of a row's error. A greater one follows the rows more closely.
    multiclass: A machine for each pair of classes, or each against the rest.
    kernel: exp(-gamma |x - y|²), x . y, or (gamma x . y + coef0)^degree.
    gamma: The kernel's scale. By default 1 over the number of columns times their variance.
    degree: The polynomial's degree.
    coef0: The polynomial's constant.
    solver: 'approximate' takes time in proportion to the rows. The linear kernel does so anyway, and is exact.
    tolerance: Stop once no row's margin is further than this from optimal.
    max_minutes: Refuse an exact fit that is forecast to take one core longer than this.
    standardize: Scale each number to unit variance first, so that none swamps the others.
    class_weight: A factor for the weight of each class's rows. 'balanced' gives the classes equal weight.
    positive: Of two classes, the one whose probability is reported. By default the greater label.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def svm_regression(data: Any, target: str, c: float = 1.0, epsilon: float | None = None, scale_target: bool | None = None, kernel: Literal['rbf', 'linear', 'poly'] = 'rbf', gamma: float | None = None, degree: int = 3, coef0: float = 0.0, solver: Literal['exact', 'approximate'] = 'exact', tolerance: float = 0.001, max_minutes: float = 5.0, standardize: bool = True, weight: str | None = None, seed: int = 0, nulls: Literal['impute', 'skip', 'error'] = 'impute', features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, categorical: str | Sequence[str] | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> Model:
    """Predicts a number by the flattest function that keeps most rows within epsilon.

    data: The table, view, CTE, data frame or file to read.
    target: The column to predict.
    c: The cost of a row's error. A greater one follows the rows more closely.
    epsilon: An error up to this costs nothing. By default 0.1.
    scale_target: Measure the target in standard deviations, for `c` and `epsilon`. By default, unless `epsilon`
    is given.
    kernel: exp(-gamma |x - y|²), x . y, or (gamma x . y + coef0)^degree.
    gamma: The kernel's scale. By default 1 over the number of columns times their variance.
    degree: The polynomial's degree.
    coef0: The polynomial's constant.
    solver: 'approximate' takes time in proportion to the rows. The linear kernel does so anyway, and is exact.
    tolerance: Stop once no row's margin is further than this from optimal.
    max_minutes: Refuse an exact fit that is forecast to take one core longer than this.
    standardize: Scale each number to unit variance first, so that none swamps the others.
    weight: A column that says how many rows each row counts as.
    seed: Another seed gives other random draws.
    nulls: Fill a missing value with the mean or a level of its own, skip its row, or fail.
    features: The columns to learn from. By default all that have no other role.
    exclude: Columns to leave out.
    categorical: Columns that are categories, though they hold or spell numbers.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def threshold_curve(model: Any, data: Any, target: str | None = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """What a detector or a classifier of two classes gets right at each threshold, for ROC and precision curves.

    model: A trainer's result: a table, view, CTE or Parquet file.
    data: The rows to score. Features are matched by name.
    target: The column of true labels, numbers or times. By default the one trained on.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def to_baskets(data: Any, id: str | None = None, features: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None, bins: int = 4, categorical: str | Sequence[str] | None = None, max_results: int = 50000000, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """Each row of a table as a basket of items such as `colour=red` and `age=[30,45)`, from which to mine rules.

    data: The table, view, CTE, data frame or file to read.
    id: The column that identifies a row. By default `id`, if it exists and is not a feature.
    features: The columns to make items of. By default all with no other role.
    exclude: Columns to leave out.
    bins: The most ranges for a column, with about equally many rows.
    categorical: Numbers, dates or flags that give an item for each value.
    max_results: The most rows to return. A larger result is an error.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def to_sql(model: Any, threshold: float = 0.5, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """A model as one SQL expression, which gives `predict`'s prediction in any DuckDB, with no dbmine.

    model: A trainer's result: a table, view, CTE or Parquet file.
    threshold: Of two classes, predict the positive one if its probability is at least this.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def train_test_split(data: Any, test: float = 0.2, stratify: str | None = None, seed: int = 0, keep_together: str | None = None, time: str | None = None, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """The source's rows, with an exact share of them marked for testing.

    data: The table, view, CTE, data frame or file to read.
    test: The share of the rows to hold out.
    stratify: A column whose every value gets that share.
    seed: Another seed gives other random draws.
    keep_together: A column, such as a customer's id. Rows that share its value stay on one side.
    time: A column of dates, times or numbers. Held-out rows are later than those learned from.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def training_history(model: Any, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """The objective after each step of training on all rows. A model that takes no steps has none.

    model: A trainer's result: a table, view, CTE or Parquet file.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def tree_nodes(model: Any, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """Each node of a model's trees.

    model: A trainer's result: a table, view, CTE or Parquet file.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def tree_rules(model: Any, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """Each leaf of a model's trees, as a condition in SQL.

    model: A trainer's result: a table, view, CTE or Parquet file.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def tree_text(model: Any, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """Each of a model's trees, as text.

    model: A trainer's result: a table, view, CTE or Parquet file.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

def utility_itemsets(data: Any, basket: str | None = 'basket', item: str = 'item', utility: str = 'utility', min_utility: float | None = None, min_share: float | None = None, min_count: int = 1, max_size: int | None = None, max_results: int = 50000000, group_by: str | Sequence[str] | None = None, on_group_error: Literal['error', 'skip'] = 'error', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
    """The sets of items that bring in the most when they share a basket, such as revenue or profit, found by EFIM.

    data: The table, view, CTE, data frame or file to read.
    basket: The column that says which basket a row belongs to. NULL if each row is a whole basket.
    item: The column of items, or of lists of items.
    utility: The column of each row's worth, such as quantity times price. A list if `item` is.
    min_utility: The least utility of a set. Give this or `min_share`.
    min_share: The least utility of a set, as a share of that of all rows.
    min_count: The least number of baskets that hold a set.
    max_size: The most items in a set.
    max_results: The most rows to return. A larger result is an error.
    group_by: Run once for each combination of these columns.
    on_group_error: Whether a group that fails stops the call, or is left out with a warning.
    con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

class Methods:
    def clusters(self, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """Each cluster's size and centre, in the data's own units.

        con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

    def coefficients(self, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """A linear model's equations, in the data's own units.

        con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

    def confusion_matrix(self, data: Any, threshold: float = 0.5, target: str | None = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """How often a classifier or detector gives each prediction to rows of each class.

        data: The rows to score. Features are matched by name.
        threshold: Of two classes, predict the positive one if its probability is at least this.
        target: The column of true labels, numbers or times. By default the one trained on.
        con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

    def evaluate(self, data: Any, threshold: float = 0.5, target: str | None = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """How well a model fits some rows, by each metric that suits it.

        data: The rows to score. Features are matched by name.
        threshold: Of two classes, predict the positive one if its probability is at least this.
        target: The column of true labels, numbers or times. By default the one trained on.
        con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

    def feature_importance(self, data: Any, repeats: int = 5, seed: int = 0, target: str | None = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """How much worse any model does on some rows when each column in turn is shuffled among them.

        data: The rows to score. Features are matched by name.
        repeats: How many times to shuffle each column.
        seed: Another seed gives other random draws.
        target: The column of true labels, numbers or times. By default the one trained on.
        con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

    def model_info(self, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """A model's settings, and what training used, left out, skipped, imputed or pooled.

        con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

    def predict(self, data: Any, threshold: float = 0.5, prefix: str = '', *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """The source's rows in their order, each with what its model says of it.

        data: The rows to score. Features are matched by name.
        threshold: Of two classes, predict the positive one if its probability is at least this.
        prefix: Put before the name of each new column.
        con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

    def threshold_curve(self, data: Any, target: str | None = None, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """What a detector or a classifier of two classes gets right at each threshold, for ROC and precision curves.

        data: The rows to score. Features are matched by name.
        target: The column of true labels, numbers or times. By default the one trained on.
        con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

    def to_sql(self, threshold: float = 0.5, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """A model as one SQL expression, which gives `predict`'s prediction in any DuckDB, with no dbmine.

        threshold: Of two classes, predict the positive one if its probability is at least this.
        con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

    def training_history(self, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """The objective after each step of training on all rows. A model that takes no steps has none.

        con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

    def tree_nodes(self, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """Each node of a model's trees.

        con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

    def tree_rules(self, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """Each leaf of a model's trees, as a condition in SQL.

        con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

    def tree_text(self, *, con: DuckDBPyConnection | None = None) -> DuckDBPyRelation:
        """Each of a model's trees, as text.

        con: The connection to run on. By default a relation's own, or else DuckDB's default connection."""

"""A small source for every function, on which the contract suite calls it."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Sample:
    rows: str
    """A query with a few hundred rows, and a column `store` that splits them into groups."""
    columns: dict[str, str]
    """The parameters that name columns, each with the column it is given."""
    ids: tuple[str, ...] = ()
    """The columns of ids that come back in the output, holding integers from 0 to 9."""
    output_ids: str = ""
    """An expression over the output that lists some of those ids."""
    options: str = ""
    model: str = ""
    """For a function that scores rows, the call that makes its model from the table `sample`."""


_SALES = Sample(
    rows="""SELECT basket % 3 AS store, basket, item FROM range(90) b(basket), range(10) i(item)
        WHERE hash(basket * 10 + item) % 100 < 70 - 6 * item""",
    columns={"basket": "basket", "item": "item"},
    ids=("item",),
    output_ids="items",
    options="min_support := 0.1",
)

_PEOPLE = """SELECT range % 3 AS store, (hash(range) % 10)::BIGINT AS label, label < 4 AS young,
    (label // 4 * 9 + hash(-range) % 64 / 16)::DOUBLE AS age FROM range(300)"""
_LABELLED = Sample(_PEOPLE, {"target": "label", "features": "age"}, ids=("label",))
_CLASSIFIER = dataclasses.replace(_LABELLED, output_ids="dbmine_model.classes")
_NUMBERED = dataclasses.replace(_LABELLED, ids=())
_TREE = Sample(f"WITH people AS ({_PEOPLE}) FROM cart(people, 'label', features := 'age')", {})
_POINTS = Sample(_PEOPLE, {"features": "age"}, options="k := 3")
_SCORED = Sample(_PEOPLE, {}, model="naive_bayes(sample, 'young', features := 'age')")
_MODEL = Sample(f"WITH people AS ({_PEOPLE}) FROM kmeans(people, k := 4, features := 'age')", {})

SAMPLES = {
    "naive_bayes": _CLASSIFIER,
    "naive_bayes_counts": dataclasses.replace(_LABELLED, output_ids="[class]"),
    **dict.fromkeys(["c45", "cart"], _CLASSIFIER),
    **dict.fromkeys(["adaboost", "random_forest"], dataclasses.replace(_CLASSIFIER, options="trees := 3")),
    "cart_regression": _NUMBERED,
    "random_forest_regression": dataclasses.replace(_NUMBERED, options="trees := 3"),
    "cart_survival": Sample(
        f"SELECT *, label + 1 AS years FROM ({_PEOPLE})", {"time": "years", "event": "young", "features": "age"}
    ),
    "feature_scores": _NUMBERED,
    **dict.fromkeys(["tree_nodes", "tree_text", "tree_rules"], _TREE),
    "kmeans": _POINTS,
    "gaussian_mixture": _POINTS,
    "choose_k": dataclasses.replace(_POINTS, options="max_k := 3"),
    **dict.fromkeys(["predict", "evaluate", "confusion_matrix", "threshold_curve", "feature_importance"], _SCORED),
    **dict.fromkeys(["model_info", "training_history", "clusters"], _MODEL),
    "fpgrowth": _SALES,
    "apriori": _SALES,
    "association_rules": dataclasses.replace(_SALES, output_ids="antecedent"),
    "pagerank": Sample(
        rows="""SELECT range % 3 AS store, (hash(range) % 8)::BIGINT AS src, (hash(-range) % 10)::BIGINT AS dst
            FROM range(60)""",
        columns={"src": "src", "dst": "dst"},
        ids=("src", "dst"),
        output_ids="[node]",
    ),
}

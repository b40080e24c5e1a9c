import dataclasses

from samples import Sample

PEOPLE = """SELECT range % 3 AS store, (hash(range) % 10)::BIGINT AS label, label < 4 AS young,
    (label // 4 * 9 + hash(-range) % 64 / 16)::DOUBLE AS age FROM range(300)"""
LABELLED = Sample(PEOPLE, {"target": "label", "features": "age"}, ids=("label",))
CLASSIFIER = dataclasses.replace(LABELLED, output_ids="dbmine_model.classes")
NUMBERED = dataclasses.replace(LABELLED, ids=())
_TREE = Sample(f"WITH people AS ({PEOPLE}) FROM cart(people, 'label', features := 'age')", {})
POINTS = Sample(PEOPLE, {"features": "age"}, options="k := 3")
_SCORED = Sample(PEOPLE, {}, model="naive_bayes(sample, 'young', features := 'age')")
_MODEL = Sample(f"WITH people AS ({PEOPLE}) FROM kmeans(people, k := 4, features := 'age')", {})

SAMPLES = {
    "naive_bayes": CLASSIFIER,
    "naive_bayes_counts": dataclasses.replace(LABELLED, output_ids="[class]"),
    **dict.fromkeys(["c45", "cart"], CLASSIFIER),
    **dict.fromkeys(["adaboost", "random_forest"], dataclasses.replace(CLASSIFIER, options="trees := 3")),
    "cart_regression": NUMBERED,
    "random_forest_regression": dataclasses.replace(NUMBERED, options="trees := 3"),
    "cart_survival": Sample(
        f"SELECT *, label + 1 AS years FROM ({PEOPLE})", {"time": "years", "event": "young", "features": "age"}
    ),
    "feature_scores": NUMBERED,
    **dict.fromkeys(["tree_nodes", "tree_text", "tree_rules"], _TREE),
    "kmeans": POINTS,
    "gaussian_mixture": POINTS,
    "choose_k": dataclasses.replace(POINTS, options="max_k := 3"),
    **dict.fromkeys(["predict", "evaluate", "confusion_matrix", "threshold_curve", "feature_importance"], _SCORED),
    **dict.fromkeys(["model_info", "training_history", "clusters"], _MODEL),
}

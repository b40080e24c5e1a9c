import dataclasses

from samples import Sample
from samples.models import CLASSIFIER, NUMBERED

_FLOCK = """SELECT range % 3 AS store, [0, 0, 0, 0, 0, 1, 1, 2][(hash(range) % 8)::INT + 1]::BIGINT AS label,
    (1 + label * 2 + hash(-range) % 640 / 128)::DOUBLE AS age FROM range(300)"""
_UNEVEN = Sample(_FLOCK, {"target": "label", "features": "age"})

SAMPLES = {
    "knn": CLASSIFIER,
    "knn_regression": NUMBERED,
    "resample": dataclasses.replace(_UNEVEN, options="k := 2", ids=("label",), output_ids="[label]"),
    "train_test_split": Sample(_UNEVEN.rows, {"stratify": "label"}, ids=("label",), output_ids="[label]"),
    "cross_validate": dataclasses.replace(_UNEVEN, options="trainer := 'knn'; grid := {k: [1, 3]}; folds := 3"),
    "learning_curve": dataclasses.replace(_UNEVEN, options="trainer := 'naive_bayes'; sizes := [20, 40]; folds := 3"),
}

from samples import Sample
from samples.models import CLASSIFIER, NUMBERED, PEOPLE

SAMPLES = {
    **dict.fromkeys(["linear_regression", "ridge_regression", "lasso_regression", "bayesian_regression"], NUMBERED),
    "logistic_regression": CLASSIFIER,
    "pca": Sample(PEOPLE, {"features": "age"}),
    **dict.fromkeys(
        ["coefficients", "to_sql"],
        Sample(f"WITH people AS ({PEOPLE}) FROM linear_regression(people, 'label', features := 'age')", {}),
    ),
}

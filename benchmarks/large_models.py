"""The trainers that need no more memory than they are given, on one large table."""

from benchmarks.spooling import Large
from benchmarks.tables import uniform

_COLUMNS = ", ".join(f"3 * (hash(blob, {x}) % 4) + {uniform(f'n * 1009 + {x}')} * 4 AS x{x}" for x in range(15))
SOURCE = f"""
    SELECT * EXCLUDE (n, blob), x0 - x1 + 9 * {uniform("-n")} AS y, y > 4 AS label,
        n % 1000 AS part, 'v' || blob % 3 AS kind
    FROM (SELECT n, blob, {_COLUMNS} FROM (SELECT n, hash(n) % 8 AS blob FROM range(26000000) t(n)))"""
_NUMBERS = "features := [" + ", ".join(f"'x{x}'" for x in range(15)) + "]"
_ESTIMATES = "SELECT sum(abs(estimate)) FROM coefficients(result)"
_CENTRES = "SELECT sum(abs(center)) FROM clusters(result)"

LARGE = [
    Large(call, f"26M x 15{more}", SOURCE, summary)
    for call, more, summary in [
        (
            f"naive_bayes(source, 'label', {_NUMBERS})",
            "",
            "SELECT value::DOUBLE FROM model_info(result) WHERE key = 'rows'",
        ),
        (f"linear_regression(source, 'y', {_NUMBERS})", "", _ESTIMATES),
        (f"linear_regression(source, 'y', {_NUMBERS}, group_by := ['part'])", " in 1,000 groups", _ESTIMATES),
        (f"lasso_regression(source, 'y', {_NUMBERS})", "", _ESTIMATES),
        ("logistic_regression(source, 'label', exclude := ['y', 'part'])", " and a category", _ESTIMATES),
        (f"kmeans(source, k := 8, {_NUMBERS})", ", k = 8", _CENTRES),
        (f"gaussian_mixture(source, k := 4, {_NUMBERS})", ", k = 4", _CENTRES),
    ]
]

import dataclasses

from samples import Sample

_SALES = Sample(
    rows="""SELECT basket % 3 AS store, basket, item FROM range(90) b(basket), range(10) i(item)
        WHERE hash(basket * 10 + item) % 100 < 70 - 6 * item""",
    columns={"basket": "basket", "item": "item"},
    ids=("item",),
    output_ids="items",
    options="min_support := 0.1",
)

_RULES = "association_rules(sample, min_support := 0.1)"
_USED = dataclasses.replace(_SALES, options="", output_ids="antecedent")

SAMPLES = {
    "fpgrowth": _SALES,
    "apriori": _SALES,
    "association_rules": dataclasses.replace(_SALES, output_ids="antecedent"),
    "utility_itemsets": dataclasses.replace(
        _SALES,
        rows=f"SELECT *, (basket % 7 + item) / 4 AS worth FROM ({_SALES.rows})",
        columns={**_SALES.columns, "utility": "worth"},
        options="min_utility := 12",
    ),
    "sequential_patterns": Sample(
        f"SELECT store, basket % 30 AS customer, basket // 30 AS visit, item FROM ({_SALES.rows})",
        {"sequence": "customer", "time": "visit", "item": "item"},
        ids=("item",),
        output_ids="pattern[-1]",
        options="min_support := 0.6",
    ),
    "to_baskets": Sample(
        "SELECT range % 3 AS store, range // 9 AS person, range % 4 = 0 AS member FROM range(90)",
        {"id": "person", "features": "member"},
        ids=("person",),
        output_ids="[basket]",
    ),
    # With every item kept, the order of the ids cannot matter.
    "recommend": dataclasses.replace(_USED, options="top := 10", output_ids="[item]", model=_RULES),
    "evaluate_rules": dataclasses.replace(_USED, model=f"(SELECT antecedent, consequent FROM {_RULES})"),
}

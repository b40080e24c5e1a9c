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

SAMPLES = {
    "fpgrowth": _SALES,
    "apriori": _SALES,
    "association_rules": dataclasses.replace(_SALES, output_ids="antecedent"),
}

"""Writes the aggregation in sql/bayes/ for a source's columns."""

from dbmine.engine.ids import Domain
from dbmine.engine.plan import Input
from dbmine.engine.source import Column, Source
from dbmine.engine.sqltext import render
from dbmine.models.columns import LARGEST, MAX_WEIGHT, FeatureColumn, category_sql, label_sql, weight_sql
from dbmine.models.declare import Roles

HASHES_KEPT = 4096


def counts_input(source: Source, roles: Roles, classes: Domain, binned: bool) -> Input:
    assert roles.target is not None
    keys = ", ".join([*(f"group_{position}" for position in range(len(roles.groups))), "target", "status"])
    features = {f"f{position}": feature for position, feature in enumerate(roles.features)}
    weight = roles.weight and weight_sql(roles.weight)
    fragments = {
        "keys": keys,
        "filter": roles.filter_sql,
        "hashes_kept": str(HASHES_KEPT),
        "target": label_sql(roles.target),
        "weight": f"if({weight} BETWEEN 0 AND {MAX_WEIGHT}, {weight}, 0)" if weight else "1",
        "status": f"CASE WHEN {weight} = 0 THEN 1 WHEN {weight} BETWEEN 0 AND {MAX_WEIGHT} THEN 0 ELSE 2 END"
        if weight
        else "0",
        "features": ", ".join(_columns(name, feature) for name, feature in features.items()),
        "aggregations": "\nUNION ALL BY NAME\n".join(_aggregations(features, keys, bool(weight), binned)),
    }
    fields: dict[str, Domain | str] = {"target": classes, "text": Domain(Column("", "VARCHAR"), "loose")}
    fields |= dict.fromkeys(["status", "feature", "position", "rows"], "BIGINT")
    fields |= dict.fromkeys(["number", "mass", "mean", "variance"], "DOUBLE")
    return Input("bayes/counts", source, fragments, fields, merge="bayes/merge")


def has_sketch(feature: FeatureColumn) -> bool:
    """Whether sql/bayes/ids.sql tells if it is a key. Otherwise its levels do."""
    return feature.may_be_key and (feature.kind == "number" or feature.is_resampled)


def _columns(name: str, feature: FeatureColumn) -> str:
    value = feature.sql
    if feature.kind == "category":
        # Bytes, since a collation must not merge levels. Simple types are spelled only once they are grouped.
        value = feature.column.sql if _is_simple(feature.column) else f"encode({value})"
    key = feature.column.sql if feature.kind == "number" else value
    key = f"if(synthetic, NULL, {key})" if feature.is_resampled else key
    if feature.kind == "number":
        value = render("bayes/bounded", value=value, largest=LARGEST)
    return f"{value} AS {name}" + f", {key} AS {name}_id" * has_sketch(feature)


def _centred(rows: str, keys: str, numbers: list[str]) -> str:
    """The rows, with what the weighted moments of these numbers need."""
    centres = ", ".join(f"sum(weight * {x}) / sum(weight + 0 * {x}) AS {x}_centre" for x in numbers)
    same = " AND ".join(f"own.{key} IS NOT DISTINCT FROM centres.{key}" for key in keys.split(", "))
    return render("bayes/centred", rows=rows, keys=keys, centres=centres, same=same) if numbers else rows


def _is_simple(column: Column) -> bool:
    return (
        column.is_number
        or column.type in ("BOOLEAN", "DATE", "UUID")
        or (column.type.startswith("ENUM(") and not column.is_list)
    )


def _aggregations(features: dict[str, FeatureColumn], keys: str, weighted: bool, binned: bool) -> list[str]:
    shared = {"keys": keys, "mass": "sum(weight)" if weighted else "count(*)::DOUBLE"}
    moments = "bayes/weighted_moments" if weighted else "bayes/moments"
    numbers = [name for name, feature in features.items() if feature.kind == "number"]
    gaussian = [] if binned else numbers
    aggregations = [
        render(
            "bayes/numbers",
            **shared,
            rows=_centred("__dbmine_features", keys, gaussian * weighted),
            features=", ".join(name[1:] for name in gaussian),
            moments=", ".join(render(moments, x=name) for name in gaussian),
        )
    ]
    texts = {
        name: category_sql(feature.column, name) if _is_simple(feature.column) else f"decode({name})"
        for name, feature in features.items()
        if feature.kind == "category"
    }
    if counted := texts | {name: name for name in numbers if binned}:
        aggregations.append(
            render(
                "bayes/levels",
                **shared,
                which=" ".join(f"WHEN {value} IS NOT NULL THEN {name[1:]}" for name, value in counted.items()),
                texts=", ".join([*texts.values(), "NULL"]),
                numbers=", ".join([*(numbers if binned else []), "NULL"]),
                sets=", ".join(f"({keys}, {name})" for name in counted),
            )
        )
    for name, feature in features.items():
        own = {**shared, "feature": name[1:]}
        if feature.kind == "words":
            aggregations.append(render("bayes/words", **own, words=name))
        elif feature.kind == "vector":
            bounded = render("bayes/bounded", value="element", largest=LARGEST)
            rows = _centred("__dbmine_elements", f"{keys}, position, number", ["x"] * weighted)
            aggregations.append(
                render("bayes/vectors", **own, vector=name, bounded=bounded, rows=rows, moments=render(moments, x="x"))
            )
        elif has_sketch(feature):
            aggregations.append(render("bayes/ids", **own, id=f"{name}_id", size=HASHES_KEPT))
    return aggregations

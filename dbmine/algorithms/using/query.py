"""Writes the SQL that brings a model and a source together."""

import dataclasses
from collections.abc import Sequence

from dbmine.engine.ids import Domain
from dbmine.engine.plan import Input, RowPlan
from dbmine.engine.source import Source
from dbmine.engine.sqltext import identifier, literal, render
from dbmine.errors import DbmineError
from dbmine.models.columns import OUTCOMES, cast_sql, comparable, feature_fields, held_out_marks, label_sql, outcome_sql
from dbmine.models.declare import ROW_HASH, ROWS, fields_input
from dbmine.models.reports import MODELS, models_input
from dbmine.models.signature import MODEL_COLUMN, Key, Signature

_SCORED = "__dbmine_scored"


def predict_plan(signature: Signature, source: Source, prefix: str) -> RowPlan:
    outputs = _outputs(signature)
    for name in outputs:
        if (taken := source.find(prefix + name)) is not None:
            raise DbmineError(
                f"the source already has a column {literal(taken.name)}. "
                f"Rename the new ones with prefix := {literal(prefix + 'p_')}"
            )
    carried = ["handle"]
    if signature.task == "classification":
        carried += ["labels", "labels_by_model"] if signature.groups else ["labels"]
    fragments = _scoring(signature, source) | {
        "loaded": f"SELECT {', '.join(f'{name} AS __dbmine_{name}' for name in carried)} FROM __dbmine_models",
        "carried": ", ".join(f"__dbmine_{name}" for name in carried),
        "outputs": ", ".join(f"{sql} AS {identifier(prefix + name)}" for name, sql in outputs.items()),
    }
    return RowPlan("models/predict", fragments)


def _scoring(signature: Signature, source: Source) -> dict[str, str]:
    """The query of the models, and the source with the fields that dbmine_map takes from it."""
    keys = signature.keys(source)
    given = [
        render(
            "models/spelling", key=key.given, known=f"keys_{n}", collated=render("engine/collated", column=key.given)
        )
        if key.common.type == "VARCHAR"
        else key.given
        for n, key in enumerate(keys)
    ]
    fields = [sql for sql, _ in feature_fields(signature.features(source)).values()]
    shared = {"labels": signature.labels[1], "key": _key_text([key.stored for key in keys], keys)}
    models = render(
        "models/group_models" if keys else "models/one_model",
        models=render("models/to_load", column=MODEL_COLUMN, **shared),
        model=signature.table.sql,
        keys=", ".join(f"k{n}: {key.stored}" for n, key in enumerate(keys)),
        each_key=", ".join(f"[m.k{n} FOR m IN facts] AS keys_{n}" for n in range(len(keys))),
        **shared,
    )
    fields = [_key_text(given, keys)] * bool(keys) + fields or ["NULL"]
    return {"models": models, "source": source.sql, "fields": ", ".join(fields)}


def _key_text(values: Sequence[str], keys: Sequence[Key]) -> str:
    """A group's keys as one text. Adding zero makes -0.0 spell as 0.0 does."""
    values = [
        f"({value} + 0)" if key.common.is_number else f"({value})" for value, key in zip(values, keys, strict=True)
    ]
    return (f"row({', '.join(values)})" if len(values) > 1 else "".join(values) or "NULL") + "::VARCHAR"


def _outputs(signature: Signature) -> dict[str, str]:
    is_labelled, shares = signature.task == "classification", f'{_SCORED}."values"'
    if not is_labelled:
        choices = f"range(len({shares}))::INTEGER[]"
    elif signature.groups:
        choices = f"__dbmine_labels_by_model[{_SCORED}.part + 1]"
    else:
        choices = "__dbmine_labels"
    unlabelled = f"{_SCORED}.value" if signature.task in OUTCOMES else f"{_SCORED}.code"
    unlabelled += " = 1" * (signature.task == "anomaly")
    known = {
        "prediction": f"__dbmine_labels[{_SCORED}.code + 1]" if is_labelled else unlabelled,
        "probability": f"{_SCORED}.value",
        "probabilities": f"map({choices}, {shares})",
        "distance": f"{_SCORED}.value",
        "score": f"{_SCORED}.value",
        "std": f"{shares}[1]",
        "components": shares,
    }
    if not signature.outputs or not known.keys() >= set(signature.outputs):
        raise DbmineError("model: it gives columns that this dbmine does not know. Upgrade dbmine")
    return {name: known[name] for name in signature.outputs}


def not_flags(name: str) -> DbmineError:
    return DbmineError(
        f"target: column {literal(name)} must hold true or 1 for an anomaly, and false or 0 for any other row. "
        "Make one with a comparison, such as label = 'fraud'"
    )


def assessment_inputs(
    signature: Signature, source: Source, target: str | None, needs_shares: bool
) -> tuple[dict[str, Input], str, Domain | None]:
    """The rows' scores and the models' labels, the CTEs that they come from, and the Domain in which labels meet."""
    keys, (truths, classes, cast) = signature.keys(source), _truths(signature, source, target)
    names = [f"key_{n}" for n in range(len(keys))]
    kept = {name: key.given for name, key in zip(names, keys, strict=True)} | {n: sql for n, (sql, _) in truths.items()}
    ctes = render(
        "models/assess",
        kept="".join(f"{sql} AS {n}, " for n, sql in kept.items()),
        filter=held_out_filter(signature, source, target),
        **_scoring(signature, source),
    )
    fields = {name: (name, kind) for name, (_, kind) in truths.items()}
    fields |= {"code": ("coalesce(scored.code, -1)", "INTEGER"), "value": ("scored.value", "DOUBLE")}
    if needs_shares:
        fields["shares"] = 'scored."values"', "DOUBLE[]"
    listing: dict[str, Domain | str] = dict.fromkeys(["loaded", "number", "position"], "BIGINT")
    fragments = {"labels": "labels" + cast, "keys": "".join(f"unnest(keys_{n}) AS key_{n}, " for n in range(len(keys)))}
    # The source goes first, since ids are compared as the first input has them.
    inputs = {
        ROWS: dataclasses.replace(fields_input(source, fields, 0, names), template="models/assessed_rows"),
        MODELS: Input(
            "models/assessed_models",
            signature.table,
            fragments,
            listing | ({"label": classes} if classes else {}),
            keys=names,
        ),
    }
    return inputs, ctes, classes


def importance_inputs(signature: Signature, source: Source, target: str | None) -> dict[str, Input]:
    """The source's rows with a hash of each, and the models."""
    keys, features = signature.keys(source), signature.features(source)
    truths, classes, cast = _truths(signature, source, target)
    fields, filter_sql = {**feature_fields(features), **truths}, held_out_filter(signature, source, target)
    fields[ROW_HASH] = f"(hash({', '.join(['0', *(sql for sql, _ in fields.values())])}) >> 1)", "BIGINT"
    return {
        ROWS: fields_input(source, fields, len(features), [key.given for key in keys], filter_sql),
        MODELS: models_input(signature, [key.stored for key in keys], classes, signature.labels[1] + cast),
    }


def held_out_filter(signature: Signature, source: Source, target: str | None) -> str:
    """The clause that passes over a split's training rows, unless the model reads the split's column."""
    read = [*(feature.column.name for feature in signature.features(source)), *signature.marked("groups")]
    read += [signature.outcome(role, target) for role in ("target", *signature.outcome_roles(target))]
    marks = held_out_marks(source)
    return "" if marks is None or marks in map(source.find, read) else render("models/held_out", marks=marks.sql)


def _truths(
    signature: Signature, source: Source, target: str | None
) -> tuple[dict[str, tuple[str, Domain | str]], Domain | None, str]:
    """The fields that predictions are compared with; and for labels, their Domain and the cast of a model's list."""
    fields: dict[str, tuple[str, Domain | str]] = {}
    if signature.task == "classification":
        given, stored = source.column("target", signature.outcome("target", target)), signature.labels[0]
        classes = Domain(common := comparable("target", stored, given))
        fields["target"] = cast_sql(label_sql(given), given, common), classes
        return fields, classes, f"::{common.type}[]" * (stored.type != common.type)
    for role in signature.outcome_roles(target):
        given = source.column(role, signature.outcome(role, target))
        if signature.task == "anomaly" and not given.is_number and given.type != "BOOLEAN":
            raise not_flags(given.name)
        fields[role] = outcome_sql(role, given), "DOUBLE"
    return fields, None, ""

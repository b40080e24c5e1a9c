"""Models that add up a term for each feature, as SQL: linear ones, k-means and naive Bayes."""

import itertools

import numpy as np

from dbmine.algorithms.bayes.scorer import BayesScorer
from dbmine.algorithms.clusters.scorers import KMeansScorer
from dbmine.algorithms.compiled.terms import Slot, Verdict, best, bounded, case, check_size, number, slots, total
from dbmine.algorithms.linear.scorers import LinearScorer
from dbmine.algorithms.svm.scorers import ClassScorer, NumberScorer
from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Floats, Int32s
from dbmine.models.design import Designer
from dbmine.models.stored import StoredModel

_SHORTEST_TERM = 8


def linear(model: StoredModel, scorer: LinearScorer, verdict: Verdict) -> str:
    equations = _equations(model, scorer.designer, scorer.planes.effects)
    if not verdict.labels:
        return _with_nulls(model, equations[0])
    if verdict.is_binary:
        return _with_nulls(model, verdict.by_log_odds(equations[0] if verdict.positive else f"-({equations[0]})"))
    return _with_nulls(model, best(equations, verdict.labels))


def planes(model: StoredModel, scorer: NumberScorer | ClassScorer, verdict: Verdict) -> str:
    """A support vector machine with the linear kernel."""
    if len(verdict.labels) == 1:
        return _with_nulls(model, verdict.labels[0])
    if scorer.planes is None:
        raise DbmineError(f"model: {model.trainer.name} has a form in SQL only with kernel := 'linear'")
    values = _equations(model, scorer.designer, scorer.planes.effects)
    if isinstance(scorer, NumberScorer):
        return _with_nulls(model, values[0])
    sharpness = scorer.sharpness[0]
    if verdict.is_binary:
        return _with_nulls(
            model, verdict.by_log_odds(f"({values[0]}) * {number(sharpness if verdict.positive else -sharpness)}")
        )
    return _with_nulls(
        model, _duels(values, sharpness, verdict.labels) if scorer.is_paired else best(values, verdict.labels)
    )


def _duels(values: list[str], sharpness: float, labels: list[str]) -> str:
    """The class with most wins, and then the mildest worst defeat. One with no defeat to speak of ties with it."""
    margins: list[list[str]] = [[] for _ in labels]
    wins: list[list[str]] = [[] for _ in labels]
    for pair, (first, second) in enumerate(itertools.combinations(range(len(labels)), 2), 1):
        for own, sign, test in ((first, "-", "<"), (second, "", ">=")):
            margins[own].append(f"{sign}__v[{pair}]")
            wins[own].append(f"(__v[{pair}] {test} 0)::INTEGER")
    worst = [f"least(0e0, {', '.join(own)})" for own in margins]
    records = [f"{{w: {total(wins[own])}, m: {worst[own]}, n: {-own - 1}}}" for own in range(len(labels))]
    unbeaten = [(f"exp({own} * {number(sharpness)}) = 1", str(place)) for place, own in enumerate(worst, 1)]
    place = f"least(-(greatest({', '.join(records)})).n, {case(unbeaten, str(len(labels)))})"
    return bounded(f"[{', '.join(labels)}][list_transform([[{', '.join(values)}]], lambda __v: {place})[1]]")


def _equations(model: StoredModel, designer: Designer, effects: Floats) -> list[str]:
    check_size(effects.size * _SHORTEST_TERM)
    return [_equation(slots(model), designer, own) for own in effects[0].T]


def _equation(own: list[Slot], designer: Designer, effects: Floats) -> str:
    """Rows with every number take a shorter way, with no test for each."""
    plain, careful, numbers = [number(effects[-1])], [number(effects[-1])], []
    for place, (slot, (columns, mean, _)) in enumerate(zip(own, designer.slots(0), strict=True)):
        values = list(map(number, effects[np.where(columns < 0, designer.width + place, columns)]))
        if slot.levels:
            plain.append(slot.by_level(dict(enumerate(values[1:])), values[0]))
            careful.append(plain[-1])
        elif effects[columns[0]]:
            plain.append(f"({slot.value} - {number(mean)}) * {values[0]}")
            careful.append(case([(slot.is_there, plain[-1])], "0e0"))
            numbers.append(slot.value)
    return case([(f"isfinite({total(numbers)})", total(plain))], total(careful))


def kmeans(model: StoredModel, scorer: KMeansScorer, _verdict: Verdict) -> str:
    check_size(scorer.centres.size * _SHORTEST_TERM)
    own = list(zip(slots(model), scorer.designer.slots(0), strict=True))
    scores = [f"-{total([_gap(slot, *layout, centre) for slot, layout in own])}" for centre in scorer.centres[0]]
    return _with_nulls(model, best(scores, list(map(str, scorer.numbers[0]))))


def _gap(slot: Slot, columns: Int32s, mean: float, scale: float, centre: Floats) -> str:
    """A slot's part of the squared distance."""
    if not slot.levels:
        value = case([(slot.is_there, f"({slot.value} - {number(mean)}) / {number(scale)}")], "0e0")
        return f"pow({value} - {number(centre[columns[0]])}, 2)"
    used = np.unique(columns[columns >= 0])
    gaps = {column: number(np.square((used == column) - centre[used]).sum()) for column in {*used.tolist(), -1}}
    return slot.by_level({code: gaps[column] for code, column in enumerate(columns[1:].tolist())}, gaps[columns[0]])


def bayes(model: StoredModel, scorer: BayesScorer, verdict: Verdict) -> str:
    own, tables = slots(model), scorer.tables
    check_size((tables.gaussians.size // 3 + tables.log_likelihoods.size) * _SHORTEST_TERM)

    def score(choice: int) -> str:
        gaussians, levels = [number(tables.log_priors[0, choice])], []
        for place, slot in enumerate(own):
            mean, factor, peak = map(number, tables.gaussians[0, choice, place])
            if tables.gaussians[0, choice, place, 1]:
                gap = f"({slot.value} - {mean})"
                gaussians.append(case([(slot.is_there, f"{gap} * {factor} * {gap} + {peak}")], "0e0"))
            if (start := tables.level_starts[0, place]) >= 0:
                edges = tables.edges[slice(*tables.edge_starts[0, place : place + 2])]
                values = list(map(number, tables.log_likelihoods[start:, choice][: len(slot.levels) or len(edges) + 1]))
                tests = [*(f"{slot.value} <= {number(edge)}" for edge in edges), slot.is_there]
                levels.append(
                    slot.by_level(dict(enumerate(values)), "0e0")
                    if slot.levels
                    else case(list(zip(tests, values, strict=True)), "0e0")
                )
        return f"({total(gaussians)} + {total(levels)})"

    scores = list(map(score, range(len(verdict.labels))))
    if verdict.is_binary:
        return verdict.by_log_odds(" - ".join(scores[::-1] if verdict.positive else scores))
    return best(scores, verdict.labels)


def _with_nulls(model: StoredModel, prediction: str) -> str:
    if (nulls := model.settings["nulls"]) == "impute":
        return prediction
    refusal = f"error({literal('a row has a missing value or an unseen category, which the model does not take')})"
    complete = " AND ".join(slot.is_there for slot in slots(model))
    return case([(complete, prediction)], "NULL" if nulls == "skip" else refusal)

"""The pieces of SQL from which every model's expression is made."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dbmine.engine.source import Column
from dbmine.engine.sqltext import identifier, literal
from dbmine.errors import DbmineError
from dbmine.models.columns import FeatureColumn, category_sql
from dbmine.models.features import Feature
from dbmine.models.stored import StoredModel

MAX_CHARACTERS = 4_000_000
_LONGEST_CHAIN = 200
"""DuckDB limits an expression's depth, and each + adds one."""
_TYPES = {"number": "DOUBLE", "date": "TIMESTAMP", "time": "TIME"}


class Slot(NamedTuple):
    name: str
    value: str
    """A DOUBLE, or a category's level as text."""
    levels: tuple[str, ...]

    @property
    def is_there(self) -> str:
        """True, or else false or NULL."""
        return self.among(range(len(self.levels))) if self.levels else f"isfinite({self.value})"

    def among(self, codes: Sequence[int]) -> str:
        return f"{self.value} IN ({', '.join(literal(self.levels[code]) for code in codes)})"

    def by_level(self, values: Mapping[int, str], otherwise: str) -> str:
        codes: dict[str, list[int]] = {}
        for code, value in values.items():
            codes.setdefault(value, []).append(code)
        return case([(self.among(own), value) for value, own in codes.items() if value != otherwise], otherwise)


class Verdict(NamedTuple):
    """How a classifier's scores become a label."""

    labels: list[str]
    positive: int | None
    threshold: float

    @property
    def is_binary(self) -> bool:
        return len(self.labels) == 2 and self.positive in (0, 1)

    def either(self, is_positive: str) -> str:
        assert self.positive is not None
        return case([(is_positive, self.labels[self.positive])], self.labels[1 - self.positive])

    def by_log_odds(self, log_odds: str) -> str:
        """The threshold is lowered by a rounding, so that a row whose probability is the threshold meets it."""
        if self.threshold in (0, 0.5):
            return self.either(f"{log_odds} >= 0" if self.threshold else "true")
        bound = math.log(self.threshold) - math.log(1 - self.threshold + 1.2e-16)
        return self.either(f"{log_odds} >= {number(bound - 1e-13 * (1 + abs(bound)))}")


def slots(model: StoredModel) -> list[Slot]:
    return [slot for feature in model.features for slot in _slots(feature)]


def _slots(feature: Feature) -> list[Slot]:
    name = identifier(feature.name)
    if feature.kind == "words":
        raise DbmineError(f"model: it counts the words of {literal(feature.name)}, which only predict can do")
    if feature.kind == "vector":
        return [Slot(own, f"{name}[{part + 1}]::DOUBLE", ()) for part, own in enumerate(feature.slot_names)]
    column = Column(feature.name, _TYPES.get(feature.family, "VARCHAR"))
    if feature.kind == "number":
        return [Slot(feature.name, f"({FeatureColumn(column, 'number').sql})", ())]
    return [Slot(feature.name, f"({category_sql(column, name)}) COLLATE {identifier('binary')}", feature.levels)]


def number(value: float) -> str:
    """An exponent makes DuckDB read it as this very DOUBLE."""
    if not math.isfinite(value):
        raise DbmineError("model: it holds a number that is too large to write")
    text = repr(float(value))
    return text if "e" in text else text.removesuffix(".0") + "e0"


def case(branches: Sequence[tuple[str, str]], otherwise: str) -> str:
    if all(value == otherwise for _, value in branches):
        return otherwise
    whens = "".join(f"WHEN {condition} THEN {value} " for condition, value in branches)
    return bounded(f"CASE {whens}" + (otherwise[5:] if otherwise.startswith("CASE WHEN ") else f"ELSE {otherwise} END"))


def total(terms: Sequence[str]) -> str:
    """Added from left to right, as the kernels do."""
    if len(terms) > _LONGEST_CHAIN:
        return bounded(f"list_reduce([{', '.join(terms)}], lambda a, b: a + b)")
    return bounded(f"({' + '.join(terms)})") if terms else "0e0"


def best(scores: Sequence[str], choices: Sequence[str]) -> str:
    """The choice with the greatest score, the first of equals."""
    if len(choices) == 1:
        return choices[0]
    pairs = ", ".join(f"{{s: {score}, n: {-place}}}" for place, score in enumerate(scores, 1))
    return bounded(f"[{', '.join(choices)}][-(greatest({pairs})).n]")


def bounded(text: str) -> str:
    check_size(len(text))
    return text


def check_size(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise DbmineError(
            f"model: its expression would have over {MAX_CHARACTERS:_} characters. Use predict, or train a smaller one"
        )

"""A classifier's target: its labels, the positive one, and their weights."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.engine.sqltext import literal
from dbmine.engine.work import Work
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Floats, Int32s, Int64s
from dbmine.models.declare import ROWS, Classifier, ReadsFeatures

MAX_CLASSES = 10_000
_MANY_NUMBERS = 1000
_FEW_NUMBERS = 20
_LABELS_LISTED = 10


class Classes:
    """The labels of the whole source, by code. Whether there are two is decided here, and not group by group, so that
    `probability` means the same on every row."""

    def __init__(self, function: ReadsFeatures, work: Work, rows: Int64s) -> None:
        """`rows` counts the usable rows of each code."""
        domain = work.domain(ROWS, "target")
        values, self._present = work.values[domain], np.flatnonzero(rows)
        self._name, self._function = literal(domain.column.name), function
        if domain.column.is_number:
            self._check_not_continuous(np.asarray(values.take(self._present).cast(pa.float64(), safe=False)), rows)
        if len(self._present) > MAX_CLASSES:
            raise DbmineError(f"target: column {self._name} has over {MAX_CLASSES:_} classes. Merge or drop some")
        texts = pc.cast(values.cast(pa.bool_()) if domain.column.type == "BOOLEAN" else values, pa.string())
        self.texts: list[str] = texts.to_pylist()
        self.positive: int | None = int(self._present[1]) if len(self._present) == 2 else None
        self._factors = np.ones(len(rows))
        self._is_balanced = self.are_weighted = False
        if isinstance(function, Classifier):
            self._follow_arguments(function, work)

    def factors(self, codes: Int64s, masses: Floats, mean_masses: Floats | float) -> Floats:
        """What to multiply these classes' weights by, given their own and the mean over their group's classes."""
        return mean_masses / masses if self._is_balanced else self._factors[codes]

    def own_factors(self, codes: Int64s, masses: Floats) -> Floats:
        """The same, given all the classes of one group."""
        return self.factors(codes, masses, masses.mean())

    def with_weights(self, class_weight: str | Mapping[Any, float] | None, codes: Mapping[str, int]) -> Classes:
        """The same classes under another `class_weight`, given the codes of the labels that it names."""
        other = copy.copy(self)
        other._weigh(class_weight, codes)
        return other

    def check_several(self) -> None:
        if len(self._present) == 1:
            raise DbmineError(
                f"target: column {self._name} has one class only, {self._listed()}. Give rows of at least two classes"
            )

    def _follow_arguments(self, function: Classifier, work: Work) -> None:
        self.check_several()
        given = {name: self.given(work, name, texts) for name, texts in function.given_labels().items() if texts}
        if "positive" in given:
            if self.positive is None:
                raise DbmineError(f"positive needs two classes, but column {self._name} has {len(self._present)}")
            [self.positive] = given["positive"].values()
        self._weigh(function.class_weight, given.get("class_weight", {}))

    def _weigh(self, class_weight: str | Mapping[Any, float] | None, codes: Mapping[str, int]) -> None:
        self._is_balanced, self._factors = class_weight == "balanced", np.ones(len(self._factors))
        if isinstance(class_weight, Mapping):
            self._factors[[codes[label] for label in class_weight]] = list(class_weight.values())
        self.are_weighted = self._is_balanced or bool((self._factors != 1).any())

    def given(self, work: Work, parameter: str, texts: list[str]) -> dict[str, int]:
        """The code of each label that an argument names."""
        codes: list[int] = work.given(parameter).tolist()
        for text, is_class in zip(texts, np.isin(codes, self._present), strict=True):
            if not is_class:
                raise DbmineError(
                    f"{parameter}: column {self._name} has no class {literal(text)}. Its classes are {self._listed()}"
                )
        return dict(zip(texts, codes, strict=True))

    def _listed(self) -> str:
        shown = [literal(self.texts[code]) for code in self._present[:_LABELS_LISTED]]
        return ", ".join(shown) + ", ..." * (len(self._present) > _LABELS_LISTED)

    def _check_not_continuous(self, numbers: Floats, rows: Int64s) -> None:
        if np.isinf(numbers).any():
            raise DbmineError(f"target: column {self._name} holds infinity. Filter those rows out")
        has_fractions = len(numbers) > 2 and (numbers != np.floor(numbers)).any()
        if has_fractions or len(numbers) > min(_MANY_NUMBERS, max(_FEW_NUMBERS, rows.sum() / 2)):
            twin = getattr(self._function, "regression_twin", None)
            raise DbmineError(
                f"target: column {self._name} is continuous, with {len(numbers):_} different numbers, but this is a "
                f"classifier. {f'To predict a number, use {twin}. ' if twin else ''}"
                "If they are labels, cast them to VARCHAR"
            )


def weighed(weights: Floats, factors: Floats, targets: Int32s) -> Floats:
    """The weights of some rows, times their classes' factors."""
    return factors[targets] * weights if len(weights) else factors[targets]

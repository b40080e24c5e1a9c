"""From a trainer's name, some options and a grid to checked calls of that trainer."""

import dataclasses
import difflib
import itertools
import json
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError
from dbmine.models.declare import Classifier, RowTrainer
from dbmine.spec import CATALOGUE, Options, Parameter

MAX_SETTINGS = 10_000
_TARGETS = {"classification": "target", "regression": "target", "survival": "time"}
# The rows are read once, for all settings.
_READING = ("features", "exclude", "categorical", "text", "weight", "event", "positive", "nulls")


class Setting(NamedTuple):
    text: str
    trainer: RowTrainer

    @property
    def reader(self) -> RowTrainer:
        """The call that reads the rows. Classes are weighed later, fold by fold."""
        is_classifier = isinstance(self.trainer, Classifier)
        unweighted: Options = {"class_weight": None} if is_classifier else {}
        return dataclasses.replace(self.trainer, **unweighted)


def settings_of(
    name: str, target: str, fixed: Options, options: Options, grid: Options, apart: Sequence[str]
) -> list[Setting]:
    """`fixed` holds the arguments that the user may not give, and `apart` the columns that only choose the folds."""
    known = {name: kind for name, kind in CATALOGUE.items() if issubclass(kind, RowTrainer) and kind.task in _TARGETS}
    if (kind := known.get(name.lower())) is None:
        raise DbmineError(f"trainer: there is no supervised trainer {literal(name)}. {choices(name, known)}")
    fixed = fixed | {_TARGETS[kind.task]: target}
    parameters = {parameter.name: parameter for parameter in kind.parameters() if parameter.name not in fixed}
    for owner, names in (("params", options), ("grid", grid)):
        for option in sorted(names.keys() - parameters.keys()):
            raise DbmineError(
                f"{owner}: {kind.name} has no option {literal(option)} here. {choices(option, parameters)}"
            )
    for option in sorted(grid.keys() & _READING):
        raise DbmineError(f"grid: {option} changes how the rows are read. Put it in params, in a call for each value")
    for option in sorted(grid.keys() & options.keys() - {"seed"}):
        raise DbmineError(f"{option} is in both params and grid. Give it once")
    required = {option: None for option, parameter in parameters.items() if parameter.required and option not in grid}
    given = {option: _checked("params", parameters[option], value) for option, value in (required | options).items()}
    if apart and given.get("features") is None:
        given["exclude"] = [*(given.get("exclude") or ()), *apart]
    axes = [_axis(parameters[option], values) for option, values in grid.items()]
    if (count := math.prod(map(len, axes))) > MAX_SETTINGS:
        raise DbmineError(f"grid has {count:_} combinations, but may have {MAX_SETTINGS:_}. Try fewer values")
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]
    return [Setting(json.dumps(point, ensure_ascii=False), kind(**fixed | given | point)) for point in points]


def choices(given: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(given.lower(), known, n=1)
    return "".join(f"Did you mean {literal(name)}? " for name in close) + f"There are {', '.join(sorted(known))}"


def _axis(parameter: Parameter, values: Any) -> list[Any]:
    if values == []:
        raise DbmineError(f"grid: the list for {parameter.name} is empty. Give the values to try")
    checked = [_checked("grid", parameter, value) for value in (values if isinstance(values, list) else [values])]
    return list({repr(value): value for value in checked}.values())


def _checked(owner: str, parameter: Parameter, value: object) -> Any:
    try:
        return parameter.check_option(value)
    except DbmineError as error:
        raise DbmineError(f"{owner}: {error}") from None

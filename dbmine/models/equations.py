"""A linear model's equations in the data's own units, as `coefficients` shows them."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dbmine.kernels.jit import Bools, Floats

if TYPE_CHECKING:
    from dbmine.models.design import Designer

INTERCEPT = "(intercept)"


class Equations(NamedTuple):
    terms: list[str]
    estimates: Floats
    """Equations by terms. NaN stands for NULL, here and below."""
    classes: Sequence[int] = (-1,)
    """For each equation, the position of the class that it speaks for, or its own number, or -1."""
    versus: Sequence[int] | None = None
    """The class that it speaks against, if that is one of several."""
    std_errors: Floats | None = None
    p_values: Floats | None = None

    def only(self, kept: Bools) -> Equations:
        """With some of its terms."""
        errors, p_values = (None if own is None else own[:, kept] for own in (self.std_errors, self.p_values))
        terms = list(itertools.compress(self.terms, kept))
        return Equations(terms, self.estimates[:, kept], self.classes, self.versus, errors, p_values)


@np.errstate(over="ignore", invalid="ignore")
def in_data_units(designer: Designer, model: int, intercepts: Floats, slopes: Floats) -> Equations:
    """From an intercept and a row of slopes for each equation, which apply to the design matrix."""
    means, scales = designer.units(model)
    slopes = slopes / scales
    return Equations([INTERCEPT, *designer.names(model)], np.column_stack([intercepts - slopes @ means, slopes]))

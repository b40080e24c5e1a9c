"""Scoring with linear equations, with no design matrix made."""

import numpy as np

from dbmine.kernels import planes
from dbmine.kernels.jit import Floats, Int64s
from dbmine.models.design import Designer
from dbmine.models.scoring import overflow
from dbmine.models.stored import damaged


class Planes:
    def __init__(self, designer: Designer, intercepts: Floats, slopes: Floats, centres: Floats) -> None:
        with np.errstate(all="ignore"):
            self.effects = designer.effects(intercepts, slopes, centres)
        if not np.isfinite(self.effects).all():
            raise damaged("its array slopes holds a value out of range")
        starts, columns = designer.starts, designer.all_columns
        slots = (np.searchsorted(starts.ravel(), np.arange(len(columns)), "right") - 1) % starts.shape[1]
        terms = np.where(columns < 0, designer.width + slots, columns).astype(np.int32)
        by_equation = self.effects.transpose(0, 2, 1).copy()
        self.arrays = planes.Planes(designer.is_category, starts, terms, designer.means, by_equation)

    def totals(self, columns: Floats, cuts: Int64s, owners: Int64s) -> Floats:
        """By equation, for the rows from the first cut to the last."""
        totals = np.empty((self.effects.shape[2], cuts[-1] - cuts[0]))
        if not planes.combine(columns, cuts, owners, self.arrays, totals):
            raise overflow()
        return totals

"""The last step of scorers that work out one number for each row."""

import numpy as np

from dbmine.kernels.jit import Bools, Floats, Int32s
from dbmine.models.scoring import Rows, Scores


def by_row(by_model: Floats, rows: Rows) -> Floats:
    """Each row's model's figure, or one that broadcasts."""
    own = by_model[rows.owners]
    return own if len(own) == 1 else np.repeat(own, np.diff(rows.cuts), axis=0)


def coded(codes: Int32s, values: Floats, skipped: Bools | None) -> Scores:
    if skipped is not None:
        codes[skipped] = -1
    return {"code": codes, "value": values}


def verdicts(scores: Floats, thresholds: Floats, rows: Rows, skipped: Bools | None) -> Scores:
    """A row is an anomaly if its score is above its model's threshold."""
    return coded((scores > by_row(thresholds, rows)).astype(np.int32), scores, skipped)

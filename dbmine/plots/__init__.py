"""Pictures of results. Each takes a relation or a data frame, draws on `ax` or new axes, and returns those."""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("dbmine draws with Matplotlib: pip install matplotlib", name=error.name) from None

from dbmine.plots.patterns import rule_network, support_confidence, top_nodes
from dbmine.plots.scores import choose_k, confusion_matrix, learning_curve, threshold_curve

__all__ = [
    "choose_k",
    "confusion_matrix",
    "learning_curve",
    "rule_network",
    "support_confidence",
    "threshold_curve",
    "top_nodes",
]

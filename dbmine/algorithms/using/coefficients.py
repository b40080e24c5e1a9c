"""Lists the equations of linear models."""

import numpy as np

from dbmine.engine.plan import Pages
from dbmine.engine.work import Work
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Int32s
from dbmine.models.reports import Columns, report_pages
from dbmine.models.stored import StoredModel, damaged, take_models


def run(work: Work) -> Pages:
    models, labels = take_models(work)
    return report_pages(work, {group: _listed(model, labels.get(group)) for group, model in models.items()})


def _listed(model: StoredModel, labels: Int32s | None) -> Columns:
    found = model.trainer.scorer([model]).linear(0)
    if found is None:
        raise DbmineError(f"model: this {model.trainer.name} model is not linear. Try feature_importance")
    if any(own is not None and np.isinf(own).any() for own in (found.estimates, found.std_errors)):
        raise damaged("its coefficients are out of range")
    count, width = found.estimates.shape
    # -1 picks what stands for NULL.
    names = np.append(np.arange(count + 1), np.nan) if labels is None else np.append(labels, np.int32(-1))
    classes, versus = (np.repeat(names[list(own)], width) for own in (found.classes, found.versus or [-1] * count))
    errors, p_values = (
        np.full(count * width, np.nan) if own is None else own.ravel() for own in (found.std_errors, found.p_values)
    )
    return found.terms * count, classes, found.estimates.ravel(), errors, p_values, versus

"""Scoring with stored naive Bayes models."""

from collections.abc import Sequence

import numpy as np

from dbmine.kernels import bayes
from dbmine.models.scoring import Rows, Scorer, Scores
from dbmine.models.stored import StoredModel, damaged, stacked

_MAX_EDGES = 1 << 20


class BayesScorer(Scorer):
    by_column = True

    def __init__(self, models: Sequence[StoredModel]) -> None:
        features, self.choices = models[0].features, len(models[0].labels)
        by_slot = np.repeat(np.arange(len(features)), [feature.slots for feature in features])
        words = [position for position, feature in enumerate(features) if feature.kind == "words"]
        means, variances = (stacked(models, name, self.choices, len(by_slot)) for name in ("means", "variances"))
        is_used = variances > 0
        variances = np.maximum(variances, 1e-300)
        gaussians = np.stack([means, -0.5 / variances, -0.5 * np.log(variances)], axis=-1) * is_used[..., None]
        edge_counts, edges = np.zeros((len(models), len(features)), np.int64), [np.zeros(0)]
        if models[0].setting("binned", bool):
            for model, own in zip(models, edge_counts, strict=True):
                own[:] = model.integers("edge_counts", len(features), within=range(_MAX_EDGES))
                edges.append(model.floats("edges", int(own.sum())))
            if edge_counts[:, [feature.kind != "number" for feature in features]].any():
                raise damaged("it has bins for a feature that is not a number")
        sizes = np.array([[len(feature.levels) for feature in model.features] for model in models])
        sizes += edge_counts + (edge_counts > 0)
        starts = np.where(sizes > 0, np.cumsum(sizes).reshape(sizes.shape) - sizes, -1)
        likelihoods = np.concatenate(
            [
                model.shaped("log_likelihoods", "d", (size, self.choices))
                for model, size in zip(models, sizes.sum(axis=1).tolist(), strict=True)
            ]
        )
        if not np.isfinite(likelihoods).all():
            raise damaged("its array log_likelihoods holds a value out of range")
        edge_counts = np.pad(edge_counts[:, by_slot], [(0, 0), (1, 0)])
        self.tables = bayes.Tables(
            stacked(models, "log_priors", self.choices),
            gaussians,
            np.ascontiguousarray(starts[:, [*by_slot, *words]]),
            np.cumsum(edge_counts).reshape(edge_counts.shape),
            likelihoods,
            np.concatenate(edges),
        )

    def __call__(self, rows: Rows) -> Scores:
        shares = np.zeros((len(rows.values), self.choices))
        for place, words in enumerate(rows.words, rows.values.shape[1]):
            bayes.add_words(words.offsets, words.codes, rows.cuts, rows.owners, self.tables, place, shares)
        bayes.posteriors(rows.columns, rows.cuts, rows.owners, self.tables, shares)
        return {"shares": shares}

"""What `predict` and the assessments do with each vector of rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dbmine.algorithms.using.sheets import Sheets
from dbmine.engine.fields import addresses_of, as_block
from dbmine.engine.source import Source
from dbmine.engine.threads import Threads
from dbmine.kernels.jit import Int32s
from dbmine.models.columns import LARGEST, NUMBERS_FIELD, OUTCOMES, feature_fields
from dbmine.models.scoring import Panel, Scores
from dbmine.models.signature import Signature
from dbmine.models.stored import several_models, stored_rows, unpack
from dbmine.models.vocabulary import look_up


class Predictor:
    def __init__(
        self, lists: Sequence[pa.Array], signature: Signature, source: Source, threshold: float, threads: Threads
    ) -> None:
        """`lists` are the models, and their keys in the order in which the query numbers them."""
        (models, keys), features = lists, signature.features(source)
        rows = {row["key"]: row for row in stored_rows(pa.Table.from_struct_array(models))}
        if len(rows) < len(models):
            raise several_models()
        self._owners = {key: number for number, key in enumerate(keys.to_pylist()) if key in rows}
        self.panel = Panel([unpack(rows[key]) for key in self._owners], signature, features, threshold, threads)
        self._is_grouped = bool(signature.groups)
        self._fields = {name: kind for name, (_, kind) in feature_fields(features).items()}
        widths = np.array([*(self.panel.scorer(n)[0].choices for n in range(len(rows))), 0], np.int32)
        self._sheets = self._new_sheets(signature, widths)
        self._shortcut = None if self._is_grouped else self.panel.shortcut()

    def _new_sheets(self, signature: Signature, widths: Int32s) -> Sheets:
        first_labels = np.cumsum([0, *(len(model.labels) for model in self.panel.models)], dtype=np.int32)
        wanted = {"code": signature.task not in OUTCOMES, "part": self._is_grouped, "values": widths.any()}
        return Sheets([name for name, is_wanted in wanted.items() if is_wanted], first_labels, widths)

    def __call__(self, *arrays: pa.Array) -> pa.Table:
        if self._shortcut is not None:
            table = self._sheets.fill(len(arrays[0]), self._shortcut, addresses_of(arrays[:1]), LARGEST)
            if table is not None:
                return table
        owners = look_up(arrays[0], self._owners) if self._is_grouped else None
        fields = {
            name: array if name == NUMBERS_FIELD else as_block(array, kind)
            for (name, kind), array in zip(self._fields.items(), arrays[self._is_grouped :], strict=True)
        }
        return self._sheets.write(self._given(self.panel.score(fields, len(arrays[0]), owners)), owners)

    def _given(self, scores: Scores) -> Scores:
        return scores


class Measurer(Predictor):
    """Gives only what metrics need. Each model numbers its classes from 0."""

    def __init__(
        self,
        lists: Sequence[pa.Array],
        signature: Signature,
        source: Source,
        threshold: float,
        threads: Threads,
        needs_shares: bool,
    ) -> None:
        self._needs_shares = needs_shares
        super().__init__(lists, signature, source, threshold, threads)

    def _new_sheets(self, signature: Signature, widths: Int32s) -> Sheets:
        return Sheets(["code", *["values"] * self._needs_shares], np.zeros_like(widths), widths)

    def _given(self, scores: Scores) -> Scores:
        return scores | {"value": self.panel.scorer(0)[0].measures(scores)}

"""All that ranking some groups takes, other than their edges. It can travel to a worker."""

import dataclasses
from typing import Any

import numpy as np

from dbmine.algorithms.graphs import PageRank
from dbmine.kernels.jit import Bools, Int32s

_BYTES_PER_NODE = 100


@dataclasses.dataclass(frozen=True)
class Scope:
    options: PageRank
    code_count: int
    id_bytes: int
    """What the distinct ids take, which stay in memory."""
    is_weighted: bool
    is_grouped: bool
    failed: Bools
    """For each group, whether it is already left out."""
    wanted: Int32s
    """The codes of `personalize`."""
    listed: Int32s
    """The codes of `nodes`."""
    listed_groups: Int32s | None
    """Ascending, or None if they are in every group."""

    @property
    def group_count(self) -> int:
        return len(self.failed)

    @property
    def row_bytes(self) -> int:
        return 8 + 4 * self.is_grouped + 8 * self.is_weighted

    def listed_counts(self) -> Any:
        if self.listed_groups is None:
            return np.full(self.group_count, len(self.listed))
        return np.bincount(self.listed_groups, minlength=self.group_count)

    def listed_by_group(self) -> tuple[Int32s, Int32s]:
        if self.listed_groups is not None:
            return self.listed, self.listed_groups
        groups = np.arange(self.group_count, dtype=np.int32)
        return np.tile(self.listed, self.group_count), groups.repeat(len(self.listed))

    def need(self, rows: Any, listed: Any, groups: int = 1) -> Any:
        """The most bytes that ranking so many rows and listed nodes in memory can take."""
        tiled = (4 + 8 * self.is_weighted) * (1 if self.options.directed else 2)
        nodes = np.minimum(2 * rows + listed, groups * self.code_count)
        return rows * (self.row_bytes + 8 * self.is_grouped + tiled) + nodes * _BYTES_PER_NODE

    def within(self, first: int, last: int) -> Scope:
        """These groups, numbered from 0."""
        if self.listed_groups is None:
            return dataclasses.replace(self, failed=self.failed[first:last])
        own = slice(*np.searchsorted(self.listed_groups, np.array([first, last], np.int32)))
        groups = self.listed_groups[own] - np.int32(first)
        return dataclasses.replace(self, failed=self.failed[first:last], listed=self.listed[own], listed_groups=groups)

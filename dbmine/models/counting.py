"""Counts that are taken block by block, and add up with `+` to the same whatever the blocks."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dbmine.engine.encoder import hash_texts
from dbmine.kernels.jit import Floats, Int32s, Int64s

_SAMPLED = 1 << 16
_TEXTS_PER_SAMPLE = 256


class Tally:
    """How often each code below `size` occurs. While the codes are fewer than that, it is cheaper to list them."""

    def __init__(self, size: int, codes: NDArray[Any], counts: Int64s | None = None) -> None:
        self._size, self._codes, self._counts = size, codes, counts
        if len(codes) >= size:
            self._codes, self._counts = codes[:0].copy(), self.counts()
        elif codes.base is not None:
            self._codes = codes.copy()

    def __add__(self, other: Tally) -> Tally:
        counted = [tally._counts for tally in (self, other) if tally._counts is not None]
        codes = np.concatenate([self._codes, other._codes])
        return Tally(self._size, codes, sum(counted[1:], counted[0]) if counted else None)

    def counts(self) -> Int64s:
        counts = np.bincount(self._codes, minlength=self._size)
        return counts if self._counts is None else counts + self._counts


@dataclasses.dataclass(frozen=True)
class Distinct:
    """How many numbers there are, and how many differ: exactly up to 65,536, and past that to within about 1%.

    It keeps the hashes that start with enough zeros to be few.
    """

    values: int = 0
    zeros: int = 0
    hashes: Int64s = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(cls, numbers: Floats) -> Distinct:
        return cls.of_words((numbers[~np.isnan(numbers)] + 0.0).view(np.int64))

    @classmethod
    def of_words(cls, words: Int64s) -> Distinct:
        hashes = words.view(np.uint64)
        for factor in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
            hashes = (hashes ^ hashes >> np.uint64(32)) * np.uint64(factor)
        return cls(len(hashes), 0, (hashes >> np.uint64(1)).view(np.int64))

    def __add__(self, other: Distinct) -> Distinct:
        zeros = max(self.zeros, other.zeros)
        hashes = [own.hashes if own.zeros == zeros else _starting_with(zeros, own.hashes) for own in (self, other)]
        both = Distinct(self.values + other.values, zeros, np.concatenate(hashes))
        return both._thinned() if len(both.hashes) > 2 * _SAMPLED else both

    @property
    def estimate(self) -> int:
        thinned = self._thinned()
        return len(thinned.hashes) << thinned.zeros

    def _thinned(self) -> Distinct:
        hashes, zeros = np.sort(self.hashes), self.zeros
        hashes = hashes[np.diff(hashes, prepend=-1) != 0]
        while len(hashes) > _SAMPLED:
            zeros += 1
            hashes = _starting_with(zeros, hashes)
        return Distinct(self.values, zeros, hashes)


@dataclasses.dataclass(frozen=True)
class TextSketch:
    """Of texts that are too many to keep: how many differ, and some that their hashes choose."""

    distinct: Distinct = dataclasses.field(default_factory=Distinct)
    samples: tuple[pa.Array, ...] = ()

    @classmethod
    def of(cls, texts: pa.Array, rows: int) -> TextSketch:
        """Given texts that are not NULL, and the rows that they stand for."""
        hashes = hash_texts(texts)
        distinct = dataclasses.replace(Distinct.of_words(hashes), values=rows)
        return cls(distinct, (texts.filter(hashes % _TEXTS_PER_SAMPLE == 0),))

    def __add__(self, other: TextSketch) -> TextSketch:
        return TextSketch(self.distinct + other.distinct, self.samples + other.samples)


def occurring(codes: NDArray[Any]) -> Int64s:
    """The distinct codes, none of which is negative."""
    if codes.max(initial=0) <= 8 * len(codes):
        return np.bincount(codes).nonzero()[0]
    # np.unique hashes, which is many times slower.
    ordered = np.sort(codes).astype(np.int64, copy=False)
    return ordered.compress(np.append(True, ordered[1:] != ordered[:-1]))


def positions_among(known: Int64s, codes: NDArray[Any]) -> Int32s:
    if not len(known) or known[-1] < len(known):
        return codes.astype(np.int32, copy=False)
    if known[-1] > 8 * len(codes):
        return np.searchsorted(known, codes).astype(np.int32)
    positions = np.empty(known[-1] + 1, np.int32)
    positions[known] = np.arange(len(known))
    return positions.take(codes)


def renumbered(codes: NDArray[Any]) -> tuple[Int64s, Int32s]:
    """The distinct codes, and each one's position among them."""
    known = occurring(codes)
    return known, positions_among(known, codes)


def levels_met(column: Floats, has_missing: bool) -> Int64s:
    return occurring((column[~np.isnan(column)] if has_missing else column).astype(np.int64))


def renumber_levels(column: Floats, levels: Int64s) -> None:
    """Replace a category's codes by their positions among the levels."""
    there = ~np.isnan(column)
    column[there] = positions_among(levels, column[there].astype(np.int64))


def _starting_with(zeros: int, hashes: Int64s) -> Int64s:
    return hashes.compress(hashes >> (63 - zeros) == 0)

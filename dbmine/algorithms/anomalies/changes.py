"""Puts each series in order, pools the rows of equal times, and segments it."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.algorithms.anomalies import ChangePoints
from dbmine.algorithms.anomalies.penalty import segment_by_default
from dbmine.algorithms.anomalies.series import Series
from dbmine.engine.plan import GROUP, PAGE_ROWS, Page, Pages
from dbmine.engine.sqltext import literal
from dbmine.engine.work import Work, joined
from dbmine.errors import DbmineError
from dbmine.kernels import segments
from dbmine.kernels.jit import Floats, Int64s
from dbmine.models.columns import LARGEST

_ISO_TEXT = r"^\d{4}[-/\d :.+TZWQ]*$"


def run(function: ChangePoints, work: Work) -> Pages:
    domain = work.domain("series", "time")
    count, keys = len(work.values[domain]), joined(work.take("series", "time"), np.int64)
    if not len(keys):
        return []
    if domain.column.type in ("VARCHAR", "JSON"):
        _check_sorts_as_time(domain.column.name, work.values[domain])
    if work.has("series", GROUP):
        keys += joined(work.take("series", GROUP), np.int64) * count
    keys, values = _in_order(keys, joined(work.take("series", "value"), np.float64))
    failed = dict.fromkeys((keys[np.abs(values) > LARGEST] // count).tolist(), _out_of_range(function))
    firsts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
    keys, (masses, means, scatters) = keys[firsts[:-1]], np.empty((3, len(firsts) - 1))
    segments.pool(values, firsts, masses, means, scatters)
    series = Series(masses, means, np.searchsorted(keys, np.arange(work.group_count + 1) * count))
    penalties = np.full(work.group_count, function.penalty or 0.0)
    penalties[list(failed)] = np.inf
    if function.penalty is None:
        found = segment_by_default(series, scatters, penalties, function.min_size, work.threads)
    else:
        found = series.segment(penalties, function.min_size, work.threads)
    too_smooth = DbmineError(
        "the series drifts too smoothly to segment with this penalty. Lower it, or remove the trend"
    )
    failed |= dict.fromkeys(np.flatnonzero(penalties == segments.TOO_SMOOTH).tolist(), too_smooth)
    for group in sorted(failed):
        work.fail_group(group, failed[group])
    starts = np.flatnonzero(found[0])
    changes = np.flatnonzero(np.diff(keys[starts] // count) == 0)

    def page(first: int) -> Page:
        before, after = (starts[changes[first : first + PAGE_ROWS] + step] for step in (0, 1))
        groups, times = np.divmod(keys[after], count)
        return {
            GROUP: groups,
            "time": times.astype(np.int32),
            "mean_before": found[1, before],
            "mean_after": found[1, after],
            "count_before": found[0, before].astype(np.int64),
            "count_after": found[0, after].astype(np.int64),
            "penalty": penalties[groups],
        }

    return [functools.partial(page, first) for first in range(0, len(changes), PAGE_ROWS)]


def _in_order(keys: Int64s, values: Floats) -> tuple[Int64s, Floats]:
    """By key, and then by value, so that sums do not depend on the order in which the rows came."""
    if (keys[1:] > keys[:-1]).all():
        return keys, values
    order = np.argsort(keys)
    keys, values = keys[order], values[order]
    if (is_new := keys[1:] != keys[:-1]).all():
        return keys, values
    order, ranks = np.argsort(values), np.append(0, np.cumsum(is_new))
    return keys, values[order[np.sort(ranks[order] * len(keys) + np.arange(len(keys))) % len(keys)]]


def _check_sorts_as_time(name: str, texts: pa.Array) -> None:
    shapes = pc.replace_substring_regex(texts, r"\d", "0").unique()
    if len(shapes) > 1 or not pc.all(pc.match_substring_regex(shapes, _ISO_TEXT)).as_py():
        raise DbmineError(
            f"time: column {literal(name)} is text, such as {literal(texts[0].as_py())}, which may not sort as time "
            "does. Cast it, or read it with strptime"
        )


def _out_of_range(function: ChangePoints) -> DbmineError:
    return DbmineError(
        f"value: column {literal(function.value)} holds infinity, or a number beyond 1e100. Filter it out"
    )

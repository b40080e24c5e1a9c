"""The default penalty of `change_points`. It follows the noise, which may be uneven, or have spikes."""

import functools
from collections.abc import Callable

import numpy as np

from dbmine.algorithms.anomalies.series import Series
from dbmine.engine.threads import Threads
from dbmine.kernels import noise, spikes
from dbmine.kernels.jit import Floats, Int64s

_PER_LOG_ROW = 3
# Under Gaussian noise, a block's roughness has a variance of about 0.4.
_ROUGHNESS_PER_LOG_BLOCK = 1.5
_NOISIER = 1.2
# A variance that is many times the rebound comes from steps, and not from noise.
_MOST_REBOUNDS = 3
# The two cuts around a bump share one saving.
_SHARE_OF_SAVING = 0.45


def segment_by_default(series: Series, scatters: Floats, penalties: Floats, min_size: int, threads: Threads) -> Floats:
    """As `Series.segment`. Fills in the penalties that are 0, and leaves the other series uncut."""
    is_wanted, (rows, variances, _) = penalties == 0, _measure(series, scatters, series.bounds, threads)
    penalties[is_wanted] = (_PER_LOG_ROW * variances * np.log(np.maximum(rows, 2)))[is_wanted]
    steadied = _steadied(series, scatters, np.where(is_wanted, variances, 0), threads)
    segment = functools.partial(Series.segment, min_size=min_size, threads=threads)
    found = segment(steadied, penalties)
    _allow_for_spikes(steadied, penalties, found, segment)
    if steadied is not series:
        # Rows count alike in what is reported.
        starts = np.flatnonzero(found[0])
        masses = series.sums(series.masses, starts)
        found[:, starts] = masses, series.sums(series.masses * series.means, starts) / masses
    return found


def _measure(series: Series, scatters: Floats, bounds: Int64s, threads: Threads) -> Floats:
    found, moments = np.empty((len(bounds) - 1, 3)), (series.masses, series.means, scatters)
    threads.map(
        lambda some: noise.measure(*moments, bounds[some.start : some.stop + 1], found[some]),
        threads.slices(len(bounds) - 1),
    )
    return found.T.copy()


def _steadied(series: Series, scatters: Floats, variances: Floats, threads: Threads) -> Series:
    """A stretch that is noisier than its series, as counts are at a higher level, gets that much less mass.

    The stretches are the segments of the series' roughness.
    """
    counts = (np.diff(series.bounds) - 1) // noise.BLOCK * (variances > 0)
    rough = Series(np.ones(counts.sum()), np.empty(counts.sum()), np.append(0, np.cumsum(counts)))
    noise.roughen(*series, variances, rough.bounds, rough.means)
    blocks = np.flatnonzero(rough.segment(_ROUGHNESS_PER_LOG_BLOCK * np.log(np.maximum(counts, 8)), 2, threads)[0])
    owners = rough.owners(blocks)
    bounds = np.union1d(series.bounds, series.bounds[owners] + noise.BLOCK * (blocks - rough.bounds[owners]))
    if len(bounds) == len(np.unique(series.bounds)):
        return series
    owners = series.owners(bounds[:-1])
    _, own, rebounds = _measure(series, scatters, bounds, threads)
    own, usual = np.minimum(own, _MOST_REBOUNDS * rebounds), variances[owners]
    shares = np.divide(usual, own, out=np.ones(len(own)), where=(usual > 0) & (own > _NOISIER * usual))
    weights = np.repeat(shares, np.diff(bounds))
    # A stretch's ends are known only to a block.
    for step in range(-noise.BLOCK, noise.BLOCK + 1):
        for ends in (bounds[:-1], bounds[1:] - 1):
            np.minimum.at(weights, np.clip(ends + step, series.bounds[owners], series.bounds[owners + 1] - 1), shares)
    return series._replace(masses=np.multiply(weights, series.masses, out=weights))


def _allow_for_spikes(
    series: Series, penalties: Floats, found: Floats, segment: Callable[[Series, Floats], Floats]
) -> None:
    """Cut again, with a greater penalty, the series whose noise has spikes, as rare counts and heavy tails do.

    The penalty stops short of any change that is still there once the spikes are flattened.
    """
    masses, means, bounds = series
    if not (cuts := _count_cuts(found, bounds)).any():
        return
    wanted, flattened = np.zeros(len(penalties)), means.copy()
    spikes.flatten(masses, means, bounds, np.where(cuts > 0, penalties, 0), flattened, wanted)
    if not (is_spiky := wanted > np.maximum(penalties, 0)).any():
        return
    calm = segment(series._replace(means=flattened), np.where(is_spiky, penalties, np.inf))
    lasting, savings = _count_cuts(calm, bounds), _least_savings(calm, masses * (means - flattened), series)
    wanted = np.minimum(wanted, _SHARE_OF_SAVING * savings)
    is_raised = is_spiky & (lasting < cuts) & (wanted > penalties)
    wanted[~is_raised] = np.inf
    again = segment(series, wanted)
    # Where most spikes are still cut out, a greater penalty would only draw the true cuts towards them.
    is_raised &= (wanted > 0) & (2 * _count_cuts(again, bounds) <= cuts + lasting)
    np.copyto(found, again, where=np.repeat(is_raised, np.diff(bounds)))
    penalties[is_raised] = wanted[is_raised]


def _count_cuts(found: Floats, bounds: Int64s) -> Int64s:
    cuts: Int64s = np.maximum(np.diff(np.searchsorted(np.flatnonzero(found[0]), bounds)) - 1, 0)
    return cuts


def _least_savings(found: Floats, left_out: Floats, series: Series) -> Floats:
    """For each series, the least squared error that one of its cuts saves, once each time has what was `left_out`."""
    starts, least = np.flatnonzero(found[0]), np.full(len(series.bounds) - 1, np.inf)
    owners, (masses, means) = series.owners(starts), found[:, starts]
    means += series.sums(left_out, starts) / masses
    is_cut, savings = owners[1:] == owners[:-1], np.diff(means) ** 2 / (1 / masses[1:] + 1 / masses[:-1])
    np.minimum.at(least, owners[1:][is_cut], savings[is_cut])
    return least

"""PageRank through the spool and on a cluster, against the same call in memory."""

import os
import signal
from unittest import mock

import numpy as np
import places
import pytest
from helpers import refused, rows
from places import in_memory, limited, on_cluster, spooled, write_files

import dbmine
from dbmine.algorithms.graphs import PageRank, large, sweeps
from dbmine.algorithms.graphs.packing import pack
from dbmine.engine.cluster import ClusterParts

NODES = 140_000
# Most edges reach the first block of nodes. Two groups are large, one is middling, and 300 are small.
EDGES = f"""SELECT (hash(n) % {NODES})::BIGINT AS src, floor({NODES} * pow(hash(-n - 1) / 2 ** 64, 12))::BIGINT AS dst,
    hash(n * 3) % 4 AS weight, 'page/' || src AS page, 'page/' || dst AS link, src << 40 AS far, dst << 40 AS away,
    CASE WHEN n % 10 < 8 THEN 100 + n % 2 WHEN n % 10 = 8 THEN 7 ELSE n // 10 % 300 END AS g,
    CASE WHEN n IN (0, 19) THEN -1 ELSE weight END AS faulty, weight * 1e307 * 5 AS huge,
    weight * [1, 1e-320, 1e300][src % 3 + 1] AS extreme
    FROM range(400000) t(n)"""
LISTED = "WITH listed AS (FROM (VALUES (-5), (0))), own(id, g) AS (VALUES (-5, 101::BIGINT), (-6, 3), (0, 999))"


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("links"), EDGES)


@pytest.fixture(autouse=True)
def _small_blocks_and_quick_results(monkeypatch):
    monkeypatch.setattr(places, "rows", table)
    monkeypatch.setattr(ClusterParts, "capacity", 1 << 21)


@pytest.fixture
def staged(monkeypatch):
    """The groups that were ranked in pieces."""
    groups, rank = [], large.rank

    def recorded(rows, scope, group, *others):
        groups.append(group)
        return rank(rows, scope, group, *others)

    monkeypatch.setattr(large, "rank", recorded)
    return groups


def query(links, options):
    return f"{LISTED} FROM pagerank({links}, {options})"


def table(con, sql):
    """In place of `helpers.rows`, for so many."""
    found = con.sql(sql).to_arrow_table()
    return found.sort_by([(name, "ascending") for name in found.column_names[:-1]])


def in_spool(sql, directory):
    with mock.patch.object(PageRank, "most_resident", 1 << 20):
        return spooled(sql, directory)


def assert_same(found, expected):
    assert found.drop_columns("rank").equals(expected.drop_columns("rank"))
    np.testing.assert_allclose(found["rank"], expected["rank"], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "large_groups"),
    [
        ("directed := false, personalize := [0, 1], nodes := listed", 1),
        ("src := 'page', dst := 'link', weight := 'extreme', iterations := 3", 1),
        ("src := 'away', dst := 'far', weight := false", 1),
        ("group_by := ['g'], nodes := own", 2),
        ("group_by := ['g'], nodes := listed, personalize := [-5], weight := false, directed := false", 2),
    ],
)
def test_the_spool_gives_the_ranks_of_memory(links, tmp_path, staged, options, large_groups):
    assert_same(in_spool(query(links, options), tmp_path), in_memory(query(links, options)))
    assert len(staged) == large_groups


@pytest.mark.parametrize(
    ("options", "large_groups"),
    [
        ("directed := false, personalize := [0, 1], nodes := listed, tolerance := 0.3", 1),
        ("src := 'page', dst := 'link', weight := 'extreme', group_by := ['g'], iterations := 2", 2),
    ],
)
def test_a_cluster_gives_the_ranks_of_memory(links, cluster, staged, monkeypatch, options, large_groups):
    monkeypatch.setattr(sweeps, "SHARED_EDGES", 200_000)
    # Three strips, so that workers add up sums.
    monkeypatch.setattr(cluster, "nthreads", lambda: {"workers": 3})
    assert_same(on_cluster(query(links, options), cluster), in_memory(query(links, options)))
    assert len(staged) == large_groups


def test_a_small_graph_goes_whole_to_one_worker(tmp_path, cluster, staged):
    sql = query(write_files(tmp_path, f"{EDGES} LIMIT 1000"), "personalize := [0], nodes := listed")
    assert_same(on_cluster(sql, cluster), in_memory(sql))
    assert not staged


def test_the_ranks_outlive_a_worker(links, own_cluster, monkeypatch):
    sql, sweep = query(links, "weight := false, iterations := 2"), sweeps.Sweeps._sweep
    expected, doomed = in_memory(sql), list(own_cluster.run(os.getpid).values())[:1]

    def sweep_then_kill(*arguments):
        sums = sweep(*arguments)
        if doomed:
            os.kill(doomed.pop(), signal.SIGKILL)
        return sums

    monkeypatch.setattr(sweeps.Sweeps, "_sweep", sweep_then_kill)
    assert_same(on_cluster(sql, own_cluster), expected)
    assert not doomed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("weight := 'faulty'", "weight must be .* has -1.0"),
        ("weight := 'huge'", "weight: .* more than a DOUBLE holds"),
        ("personalize := [-7]", "personalize lists '-7'"),
        ("max_iterations := 1", "the ranks did not converge"),
    ],
)
def test_a_spooled_graph_names_its_fault(links, tmp_path, options, message):
    with refused(f"pagerank: {message}"):
        in_spool(query(links, options), tmp_path)


def test_failing_groups_are_skipped_whatever_their_size(links, tmp_path):
    sql = query(links, "weight := 'faulty', personalize := [1], group_by := ['g'], on_group_error := 'skip'")
    with pytest.warns(dbmine.DbmineWarning, match="left out the groups g = 1; g = 100; g = ") as warned:
        assert_same(in_spool(sql, tmp_path), in_memory(sql))
    assert str(warned[0].message) == str(warned[1].message)


@pytest.mark.parametrize(
    ("edges", "what"),
    [
        ("range(750000) t(n)", "1,500,000 nodes would take about 48 MB"),
        ("range(0) t(n)", "nodes would take about 162 MB"),
    ],
)
def test_too_many_nodes_are_refused_with_their_size(tmp_path, edges, what):
    sql = f"""WITH links AS (SELECT 2 * n AS src, 2 * n + 1 AS dst FROM {edges}), pages AS (FROM range(1500000))
        FROM pagerank(links, nodes := pages)"""
    with limited(tmp_path) as con, refused(f"pagerank: the graph's {what} of memory"):
        rows(con, sql)


def test_packing_gives_each_row_a_block_that_has_its_key():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        sizes = rng.choice([0, 1, 3, 9, 10, 11, 45], rng.integers(1, 12))
        breaks, keys = rng.random(len(sizes)) < 0.2, np.arange(len(sizes)).repeat(sizes)
        packing = pack(sizes, 10, breaks, True)
        blocks, ranges = packing.route(keys), packing.ranges()
        assert all(key in ranges[block] for key, block in zip(keys, blocks, strict=True))
        assert np.bincount(blocks, minlength=1).max() < 20
        assert not any(breaks[own.start + 1 : own.stop].any() for own in ranges)

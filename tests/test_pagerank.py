import random

import igraph
import numpy as np
import pyarrow as pa
import pytest
from helpers import close, refused, rows, value

import dbmine
from dbmine.algorithms.graphs import sweeps

GRAPHS = [
    "wiki_vote",
    "p2p_gnutella31",
    "soc_slashdot0902",
    "openflights_routes",
    "ldbc_pr_directed",
    "ldbc_pr_undirected",
    "ldbc_example_directed",
    "ldbc_example_undirected",
]


@pytest.fixture(params=["one thread a graph", "threads share a graph"])
def either_way(request, monkeypatch):
    if request.param == "threads share a graph":
        monkeypatch.setattr(sweeps, "SHARED_EDGES", 0)


def ranks(con, options="", source="links"):
    found = rows(con, f"FROM pagerank({source}{options and ', ' + options})")
    assert len(dict(found)) == len(found)
    return dict(found)


def load(con, values, columns="src, dst"):
    con.execute(f"CREATE OR REPLACE TABLE links({columns}) AS VALUES {values}")


def distance(found, expected):
    assert found.keys() == expected.keys()
    return sum(abs(found[node] - rank) for node, rank in expected.items())


def over(denominator, **numerators):
    return {node: numerator / denominator for node, numerator in numerators.items()}


def dense_step(edges, nodes, directed, damping, targets):
    """The matrix of one plain step."""
    position = {node: number for number, node in enumerate(nodes)}
    weights = np.zeros((len(nodes), len(nodes)))
    for source, target, weight in edges:
        weights[position[target], position[source]] += weight
    weights = weights if directed else weights + weights.T
    jump = np.isin(nodes, targets or nodes)[:, None] / len(set(targets or nodes))
    totals = weights.sum(axis=0)
    return damping * np.where(totals > 0, weights / np.where(totals > 0, totals, 1), jump) + (1 - damping) * jump


def random_edges(rng):
    size = rng.choice([1, 2, 5, 40, 300])
    target = rng.choice(
        [
            lambda node: rng.randrange(size),
            lambda node: (node + 1) % size,
            lambda node: rng.randint(0, node),
            lambda node: node // 7 * 7 + rng.randrange(7),
        ]
    )
    sources = [rng.randrange(size) for _ in range(rng.randint(1, 5 * size))]
    return [(3 * node, 3 * target(node), rng.choice([0, 1, 1, 2.5, 1e-6, 1e6])) for node in sources]


@pytest.mark.usefixtures("either_way")
def test_agrees_with_a_dense_solve(con):
    for seed in range(100):
        rng = random.Random(seed)
        edges, isolated = random_edges(rng), rng.choice([[], [], [0, 1, 1, 5000]])
        nodes = sorted({*isolated, *(end for edge in edges for end in edge[:2])})
        options = {
            "weight": rng.choice([None, False]),
            "directed": rng.random() < 0.7,
            "damping": rng.choice([0, 0.3, 0.85, 0.85, 0.97]),
            "personalize": rng.choice([None, rng.choices(nodes, k=rng.randint(1, 3))]),
            "iterations": rng.choice([None, None, None, 0, 1, 7]),
            "nodes": pa.table({"id": pa.array(isolated, pa.int32())}) if isolated else None,
        }
        table = pa.table(dict(zip(["src", "dst", "weight"], zip(*edges, strict=True), strict=True)))
        found = dict(dbmine.pagerank(table, **options, con=con).fetchall())
        if options["weight"] is False:
            edges = [(source, target, 1) for source, target, _ in edges]
        step = dense_step(edges, nodes, options["directed"], options["damping"], options["personalize"])
        if options["iterations"] is None:
            expected = np.linalg.solve(np.eye(len(nodes)) - step + 1, np.ones(len(nodes)))
            vector = np.array([found[node] for node in nodes])
            assert np.abs(step @ vector - vector).sum() <= 1e-9, (seed, options)
            assert vector.min() >= 0
            allowed = 1e-9 / (1 - options["damping"])
        else:
            expected, allowed = np.linalg.matrix_power(step, options["iterations"]).mean(axis=1), 1e-13
        assert distance(found, dict(zip(nodes, expected, strict=True))) <= allowed, (seed, options)


class TestHardCases:
    def test_rank_does_not_leak_at_dead_ends(self, con):
        load(con, "('a', 'b'), ('b', 'c')")
        assert distance(ranks(con), over(2169, a=400, b=740, c=1029)) < 1e-9

    def test_tolerance_is_not_scaled_by_size(self, con):
        load(con, "(0, 1), (1, 2)")
        con.execute("CREATE TABLE pages AS FROM range(2000)")
        assert ranks(con, "nodes := pages")[2] == pytest.approx(0.001284694, abs=1e-9)

    def test_dead_ends_follow_personalisation(self, con):
        load(con, "(1, 2)")
        assert ranks(con, "personalize := [2]") == {1: 0, 2: 1}

    def test_parallel_edges_add_up(self, con):
        load(con, "('a', 'b'), ('a', 'b'), ('a', 'c'), ('b', 'a'), ('c', 'a')")
        assert distance(ranks(con), over(740, a=360, b=241, c=139)) < 1e-8

    def test_a_group_that_converges_at_once_is_kept(self, con):
        load(con, "(1, 'a', 'b'), (1, 'b', 'a'), (2, 'a', 'b'), (2, 'b', 'c')", "g, src, dst")
        expected = [(1, "a", 0.5), (1, "b", 0.5), (2, "a", 400 / 2169), (2, "b", 740 / 2169), (2, "c", 1029 / 2169)]
        assert close(rows(con, "FROM pagerank(links, group_by := ['g']) ORDER BY ALL"), expected)

    def test_an_edge_with_a_null_end_is_skipped_whole(self, con):
        load(con, "('a', 'b', 1), ('b', 'a', 1), ('c', NULL, -1), (NULL, 'a', NULL)", "src, dst, weight")
        assert ranks(con) == {"a": 0.5, "b": 0.5}

    @pytest.mark.parametrize("scale", ["1e-320", "1e300"])
    def test_only_the_ratios_of_weights_matter(self, con, scale):
        load(con, f"('a', 'b', 2 * {scale}), ('a', 'c', {scale}), ('b', 'a', 1), ('c', 'a', 1)", "src, dst, weight")
        assert distance(ranks(con), over(740, a=360, b=241, c=139)) < 1e-8


@pytest.mark.parametrize(
    ("src", "dst", "node"),
    [
        ("INTEGER", "BIGINT", "BIGINT"),
        ("TINYINT", "UTINYINT", "SMALLINT"),
        ("UBIGINT", "INTEGER", "HUGEINT"),
        ("ENUM('1')", "ENUM('2')", "VARCHAR"),
        ("BOOLEAN", "BOOLEAN", "BOOLEAN"),
    ],
)
def test_the_ends_may_differ_in_width(con, src, dst, node):
    load(con, f"('1'::{src}, '{0 if node == 'BOOLEAN' else 2}'::{dst})")
    assert rows(con, "SELECT typeof(node) FROM pagerank(links)") == [(node,)] * 2


def test_the_weight_column_is_found_named_or_ignored(con):
    load(con, "('a', 'b', 2, 1), ('a', 'c', 1, 2.0), ('b', 'a', 1, 1), ('c', 'a', 1, 1)", 'src, dst, "Weight", cost')
    assert distance(ranks(con), over(740, a=360, b=241, c=139)) < 1e-8
    assert distance(ranks(con, "weight := 'cost'"), over(740, a=360, b=139, c=241)) < 1e-8
    assert distance(ranks(con, "weight := false"), over(740, a=360, b=190, c=190)) < 1e-8


class TestNodes:
    def test_with_no_edges_they_share_the_rank(self, con):
        con.execute("CREATE TABLE links(src TEXT, dst TEXT); CREATE TABLE pages AS VALUES ('a'), ('b'), (NULL)")
        assert ranks(con, "nodes := pages") == {"a": 0.5, "b": 0.5}
        assert rows(con, "FROM pagerank(links, nodes := pages, group_by := 'src')") == []

    def test_they_join_every_group_or_the_ones_they_name(self, con):
        load(con, "(1, 'a', 'a'), (2, 'a', 'a')", "g, src, dst")
        con.execute("CREATE TABLE own(id, g) AS VALUES ('x', 1), ('y', 3); CREATE TABLE common AS SELECT 'x'")
        query = "SELECT g || node FROM pagerank(links, group_by := ['g'], nodes := %s) ORDER BY 1"
        assert rows(con, query % "own") == [("1a",), ("1x",), ("2a",), ("3y",)]
        assert rows(con, query % "common") == [("1a",), ("1x",), ("2a",), ("2x",)]


class TestErrors:
    @pytest.mark.parametrize(
        ("weight", "shown"), [("-1", "-1.0"), ("NULL", "NULL"), ("'nan'", "NULL or NaN"), ("'inf'", "inf")]
    )
    def test_a_bad_weight_shows_its_edge(self, con, weight, shown):
        load(con, f"('a', 'b', 1), ('b', 'c', {weight}::DOUBLE)", "src, dst, weight")
        with refused(f"pagerank: weight must be .* from 'b' to 'c' has {shown}.*weight := false"):
            ranks(con)

    @pytest.mark.parametrize(
        ("values", "options", "message"),
        [
            ("(1, 2, 'heavy')", "", "weight: column 'weight' is VARCHAR"),
            ("(1, 2, 1e308), (1, 3, 1e308)", "", "weight: .* more than a DOUBLE holds"),
            ("(1, 2, 1)", "personalize := [2, 7]", "personalize lists '7', which is not a node"),
            ("(1, 2, 1)", "personalize := [99999999999]", "personalize lists '99999999999', which is not a node"),
            ("('a', 'b', 1)", "personalize := ['A']", "personalize lists 'A', which is not a node"),
            ("(1, 2, 1)", "personalize := []", "personalize must list at least one node"),
            ("(1, 2, 1)", "damping := 1", "damping must be a number, at least 0 and below 1, not 1"),
            (
                "(1, 2, 1), (2, 3, 1)",
                "max_iterations := 2",
                "the ranks did not converge within max_iterations := 2.*Raise",
            ),
            ("(1, '2', 1)", "", "the ids must be of one type, but src is INTEGER, dst is VARCHAR"),
            ("(1, 2, 1)", "dst := 'src'", "src and dst both name"),
        ],
    )
    @pytest.mark.usefixtures("either_way")
    def test_the_cause_is_named(self, con, values, options, message):
        load(con, values, "src, dst, weight")
        with refused(f"pagerank: {message}"):
            ranks(con, options)

    @pytest.mark.parametrize(
        ("edges", "options"),
        [
            ("('bad', 1, 2, -1)", ""),
            ("('bad', 2, 3, 1)", "personalize := 1,"),
            ("('bad', 1, 2, 1)", "max_iterations := 1,"),
        ],
    )
    def test_a_failing_group_is_named_or_skipped(self, con, edges, options):
        load(con, f"('a', 1, 1, 1), {edges}, ('z', 1, 1, 1)", "g, src, dst, weight")
        with refused("pagerank: in the group g = 'bad'"):
            rows(con, f"FROM pagerank(links, {options} group_by := ['g'])")
        with pytest.warns(dbmine.DbmineWarning, match="g = 'bad'"):
            found = rows(con, f"FROM pagerank(links, {options} group_by := ['g'], on_group_error := 'skip') ORDER BY g")
        assert found == [("a", 1, 1.0), ("z", 1, 1.0)]


def test_a_large_graph_gets_the_same_bits_on_any_number_of_threads(con):
    con.execute(f"""CREATE TABLE links AS SELECT hash(range) % 200000 AS src, src // 50 * 50 + hash(-range) % 60 AS dst
        FROM range({sweeps.SHARED_EDGES + 1})""")
    results = []
    for threads in (1, 2, 5):
        con.execute(f"SET threads = {threads}")
        results.append(con.sql("SELECT rank FROM pagerank(links) ORDER BY node").fetchnumpy()["rank"])
    assert np.array_equal(results[0], results[1])
    assert np.array_equal(results[0], results[2])
    step = """WITH r AS (FROM pagerank(links)), degrees AS (SELECT src, count(*) AS degree FROM links GROUP BY src),
        flows AS (SELECT dst AS node, 0.85 * sum(rank / degree) AS flow
            FROM links JOIN degrees USING (src) JOIN r ON node = src GROUP BY dst)
        SELECT sum(abs(coalesce(flow, 0) + (1 - (SELECT fsum(flow) FROM flows)) / (SELECT count(*) FROM r) - rank))
        FROM r LEFT JOIN flows USING (node)"""
    assert value(con, step) <= 1e-9


@pytest.mark.usefixtures("either_way")
def test_a_hub_among_other_targets(con):
    rng = random.Random(0)
    edges = [(rng.randrange(60), rng.choice([21, rng.randrange(60)]), rng.randint(1, 5)) for _ in range(3000)]
    load(con, str(edges)[1:-1], "src, dst, weight")
    found = np.array([rank for _, rank in sorted(ranks(con).items())])
    assert np.abs(dense_step(edges, list(range(60)), True, 0.85, None) @ found - found).sum() <= 1e-9


def test_extrapolation_cuts_the_steps_on_a_slowly_mixing_graph(con):
    """The power method needs 128 steps on this tree."""
    con.execute("CREATE TABLE links AS SELECT range AS src, range // 3 AS dst FROM range(50000)")
    assert len(ranks(con, "directed := false, max_iterations := 40")) == 50000


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("pr_directed", "iterations := 14"),
        ("pr_directed", ""),
        ("pr_undirected", "iterations := 26"),
        ("pr_undirected", ""),
        ("example_directed", "iterations := 2"),
        ("example_undirected", "iterations := 2"),
    ],
)
def test_published_ranks_of_ldbc(con, public, name, options):
    expected = dict(rows(con, f"FROM {public(f'graphs/ldbc_{name}_expected')}"))
    assert ranks(con, options, public(f"graphs/ldbc_{name}")) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("variant", ["as it is", "weighted", "personalised", "undirected"])
def test_agrees_with_igraph(con, public, name, variant):
    con.execute(f"CREATE TABLE links AS FROM {public(f'graphs/{name}')}")
    if variant == "weighted":
        con.execute(
            "CREATE OR REPLACE TABLE links AS SELECT src, dst, hash(src, dst) % 100 / 7 + 0.1 AS weight FROM links"
        )
    links = con.table("links").fetchnumpy()
    nodes, codes = np.unique(np.concatenate([links["src"], links["dst"]]), return_inverse=True)
    targets = sorted(set(codes[:: len(codes) // 5].tolist())) if variant == "personalised" else None
    graph = igraph.Graph(len(nodes), codes.reshape(2, -1).T, directed=variant != "undirected")
    expected = graph.personalized_pagerank(
        reset_vertices=targets, weights=links["weight"].tolist() if "weight" in links else None
    )
    found = dbmine.pagerank("links", directed=graph.is_directed(), personalize=targets and nodes[targets], con=con)
    assert distance(dict(found.fetchall()), dict(zip(nodes.tolist(), expected, strict=True))) < 1e-7

"""PageRank against a SciPy power iteration, NetworKit and igraph.

Every contestant's ranks must change by at most 1e-9 in one more step; the peers stop as soon as theirs do.
"""

import igraph
import networkit
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from benchmarks.limits import Subject
from benchmarks.race import Race, write_back
from benchmarks.spooling import Large

DAMPING, TOLERANCE = 0.85, 1e-9


def read(con):
    """Both ends as dense int32 codes, the weights or None, and the nodes' ids."""
    table = con.table("source").to_arrow_table()
    weights = table["weight"].to_numpy().astype(float) if "weight" in table.column_names else None
    ends = pa.chunked_array(table["src"].chunks + table["dst"].chunks)
    if not pa.types.is_integer(ends.type):
        encoded = pc.dictionary_encode(ends).combine_chunks()
        codes, nodes = encoded.indices.to_numpy(), encoded.dictionary
    elif (values := ends.to_numpy()).min() >= 0 and (largest := values.max()) < 2 * len(values):
        present = np.zeros(largest + 1, np.bool_)
        present[values] = True
        nodes = np.flatnonzero(present).astype(values.dtype)
        codes = values.astype(np.int32) if present.all() else (np.cumsum(present, dtype=np.int32) - 1)[values]
    else:
        codes, nodes = pd.factorize(values)
        codes = codes.astype(np.int32)
    return codes[: len(table)], codes[len(table) :], weights, nodes


def step_matrix(sources, targets, weights, size):
    """Left as coordinates: sorting them into rows costs more than it saves, unless there are many steps."""
    totals = np.bincount(sources, weights, size)
    with np.errstate(divide="ignore"):
        shares = (DAMPING / totals)[sources]
    return sparse.coo_array((shares if weights is None else shares * weights, (targets, sources)), shape=(size, size))


def power_iteration(con, prepare):
    *graph, nodes = read(con)
    matrix = prepare(step_matrix(*graph, len(nodes)))
    ranks, change = np.full(len(nodes), 1 / len(nodes)), 1
    # The next step would change the ranks by at most DAMPING times as much as the last.
    while DAMPING * change > TOLERANCE:
        following = matrix @ ranks
        following += (1 - following.sum()) / len(nodes)
        ranks -= following
        ranks, change = following, np.abs(ranks, out=ranks).sum()
    write_back(con, {"node": nodes, "rank": ranks})


def scipy_csr(con):
    def rows(matrix):
        # Parallel edges can stay apart, which spares SciPy sorting each row.
        matrix.has_canonical_format = True
        return matrix.tocsr()

    power_iteration(con, rows)


def scipy_coo(con):
    power_iteration(con, lambda matrix: matrix)


def with_networkit(con):
    sources, targets, weights, nodes = read(con)
    ends = (sources.astype(np.uint64), targets.astype(np.uint64))
    graph = networkit.Graph(len(nodes), weighted=weights is not None, directed=True)
    graph.addEdges(ends if weights is None else (weights, ends))
    sinks = networkit.centrality.SinkHandling.DistributeSinks
    ranking = networkit.centrality.PageRank(graph, DAMPING, TOLERANCE, distributeSinks=sinks)
    ranking.norm = networkit.centrality.Norm.L1_NORM
    write_back(con, {"node": nodes, "rank": ranking.run().scores()})


def with_igraph(con):
    sources, targets, weights, nodes = read(con)
    graph = igraph.Graph(len(nodes), np.stack([sources, targets], axis=1), directed=True)
    write_back(
        con,
        {"node": nodes, "rank": graph.pagerank(damping=DAMPING, weights=None if weights is None else weights.tolist())},
    )


def residual(con):
    """How much one more step changes the ranks in `result`."""
    *graph, nodes = read(con)
    result = con.table("result").to_arrow_table()
    assert len(result) == len(nodes)
    ranks = result["rank"].take(pc.index_in(pa.array(nodes), result["node"].combine_chunks())).to_numpy()
    following = step_matrix(*graph, len(nodes)) @ ranks
    return np.abs(following + (1 - following.sum()) / len(nodes) - ranks).sum()


def generated(edges, node="{}", degree=10):
    """Edges from anywhere to nodes of skewed popularity."""
    nodes = edges // degree
    source = f"(hash(n) % {nodes})::BIGINT"
    target = f"(floor({nodes} * pow(hash(-n - 1) / 2 ** 64, 2))::BIGINT * 7919 % {nodes})"
    return f"SELECT {node.format(source)} AS src, {node.format(target)} AS dst FROM range({edges}) t(n)"


def in_parts(edges):
    """A thousand graphs that share no node, with their rows mixed."""
    return f"SELECT src, dst // 1000 * 1000 + src % 1000 AS dst, src % 1000 AS part FROM ({generated(edges)})"


# Nineteen links in twenty stay within a site of 100 pages, so rank spreads slowly, as it does on the web.
CLUSTERED = """SELECT (n // 8)::INTEGER AS src, 1 + hash(n * 3) % 5 AS weight,
    (CASE WHEN hash(n) % 20 > 0 THEN src // 100 * 100 + hash(-n - 1) % 100
        ELSE hash(-n - 1) % 600000 * (hash(n * 7) % 100) // 100 END)::INTEGER AS dst
    FROM range(4800000) t(n)"""

SPARSE, TEXT = "(hash({}) >> 1)::BIGINT", "'page/' || {}"

WORKLOADS = {
    **{
        name: f"FROM '{{data}}/graphs/{name}.parquet'"
        for name in ["soc_slashdot0902", "p2p_gnutella31", "wiki_vote", "openflights_routes"]
    },
    "10M edges, small ids": generated(10_000_000),
    "10M edges, sparse ids": generated(10_000_000, SPARSE),
    "10M edges, text": generated(10_000_000, TEXT),
    "5M edges, clustered, weighted": CLUSTERED,
}

SUBJECTS = [Subject("pagerank", generated, "", in_parts, "", rows=10_000_000, memory=lambda edges, *_: 32 * edges)]

LARGE = [
    Large(
        "pagerank(source)", f"200M edges, 10M nodes, {data}", source, "SELECT count(*), fsum(rank * rank) FROM result"
    )
    for data, source in [("small ids", generated(200_000_000, degree=20)), ("text", generated(200_000_000, TEXT, 20))]
]


def race(data, source):
    peers = {"SciPy COO": scipy_coo, "SciPy CSR": scipy_csr, "NetworKit": with_networkit, "igraph": with_igraph}
    return Race("pagerank", data, source, "pagerank(source)", peers, residual, lambda *both: max(both) <= TOLERANCE)


def races():
    return [race(data, source) for data, source in WORKLOADS.items()]

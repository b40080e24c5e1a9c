"""Functions over tables of edges."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar

from dbmine.engine.ids import Domain, common_column
from dbmine.engine.plan import Given, Input, Pages, Plan
from dbmine.engine.source import Column, Source
from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError
from dbmine.spec import Id, Miner, Param, Table

if TYPE_CHECKING:
    from dbmine.engine.work import Work


class PageRank(Miner, name="pagerank"):
    """Each node's share of the time of a walker who follows links at random, and sometimes jumps."""

    example = (
        "WITH links(src, dst) AS (VALUES ('home', 'shop'), ('home', 'blog'), ('blog', 'shop'), ('shop', 'home')) "
        "FROM pagerank(links) ORDER BY rank DESC"
    )
    columns: ClassVar = {"node": "The node.", "rank": "Its PageRank. The ranks of a graph sum to 1."}

    src: Annotated[str, Param("The column of the nodes that edges leave.")] = "src"
    dst: Annotated[str, Param("The column of the nodes that edges reach.")] = "dst"
    weight: Annotated[
        str | bool | None, Param("The column of edge weights, or false for none. By default `weight`, if it exists.")
    ] = None
    directed: Annotated[bool, Param("If false, each edge also leads back.")] = True
    damping: Annotated[float, Param("The chance of following a link, and not jumping.", ge=0, lt=1)] = 0.85
    tolerance: Annotated[float, Param("Stop once a step changes the ranks by at most this, in sum.", gt=0)] = 1e-9
    max_iterations: Annotated[int, Param("Fail if that takes more steps than this.", ge=1, le=1_000_000_000)] = 1000
    iterations: Annotated[
        int | None,
        Param("Take exactly this many plain steps from equal ranks, converged or not.", ge=0, le=1_000_000_000),
    ] = None
    personalize: Annotated[list[Id] | None, Param("Jump only to these nodes.")] = None
    nodes: Annotated[Table | None, Param("A table whose first column adds nodes, such as those with no edges.")] = None

    def plan(self, sources: Mapping[str, Source]) -> Plan:
        source, listed = sources["source"], sources.get("nodes")
        src, dst = source.column("src", self.src), source.column("dst", self.dst)
        if src == dst:
            raise DbmineError(f"src and dst both name the column {literal(src.name)}. Give two columns")
        common = common_column({"src": src, "dst": dst} | ({"nodes": listed.columns[0]} if listed else {}))
        nodes = Domain(common, "stable")
        weight = self._weight_column(source, src, dst)
        fragments = {"src": src.sql_as(common), "dst": dst.sql_as(common), "weight": weight.sql if weight else "NULL"}
        if dst.collated and not src.collated:
            # The engine compares ids as the first field does.
            fragments["src"] = f"cast_to_type({src.sql}, {dst.sql})"
        fields: dict[str, Domain | str] = {"src": nodes, "dst": nodes, **({"weight": "DOUBLE"} if weight else {})}
        inputs: dict[str, Input | Given] = {"edges": Input("graphs/edges", source, fragments, fields, in_parts=True)}
        if listed:
            fragments = {"node": listed.columns[0].sql_as(common)}
            inputs["nodes"] = Input("graphs/nodes", listed, fragments, {"node": nodes}, self._has_groups(listed))
        if self.personalize == []:
            raise DbmineError("personalize must list at least one node")
        if self.personalize:
            inputs["personalize"] = Given(nodes, list(self.personalize))
        return Plan(inputs, {"node": nodes, "rank": "DOUBLE"})

    def run(self, work: Work) -> Pages:
        from dbmine.algorithms.graphs import pagerank

        return pagerank.run(self, work)

    def _weight_column(self, source: Source, src: Column, dst: Column) -> Column | None:
        if self.weight is False or (self.weight is None and source.find("weight") in (None, src, dst)):
            return None
        column = source.column("weight", self.weight if isinstance(self.weight, str) else "weight")
        if not column.is_number:
            raise DbmineError(
                f"weight: column {literal(column.name)} is {column.type}, and not a number. "
                "If it is from a file, look for decimal commas or stray text. Cast it, or pass weight := false"
            )
        return column

    def _has_groups(self, listed: Source) -> bool:
        """Whether the table of nodes says which group each is in. If not, its nodes are in every group."""
        missing = [name for name in self.group_by or () if listed.find(name) in (None, listed.columns[0])]
        if 0 < len(missing) < len(self.group_by or ()):
            raise DbmineError(
                f"nodes: the table has some of the group_by columns but not {literal(missing[0])}. Give all or none"
            )
        return not missing

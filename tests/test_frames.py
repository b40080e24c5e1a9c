"""Rows that go from one connection to another."""

import duckdb
import pytest
from extremes import TYPES

from dbmine.frames import Held, relation_on

NESTED = """STRUCT("BIT" INTEGER, uhugeint UHUGEINT[], kind ENUM('BIT)'), times MAP(BIT, TIMETZ))"""
EXTREMES = {kind: values for kind, (_, values) in TYPES.items()} | {
    "TIMETZ": ["'01:00:00+05'"],
    NESTED: [f"(1, ['{2**128 - 1}'], 'BIT)', MAP {{'101': '01:00:00-03'}})"],
}


@pytest.mark.parametrize("way", ["streamed", "copied", "held"])
def test_every_type_keeps_its_values(way):
    with duckdb.connect() as home, duckdb.connect() as other:
        kinds = [kind for kind in EXTREMES if (way, kind) != ("held", "INTERVAL")]
        columns = [f"({value})::{kind}" for kind in kinds for value in EXTREMES[kind]]
        relation = home.sql(f"SELECT {', '.join(f'{sql} AS c{n}' for n, sql in enumerate(columns))}")
        table = Held(relation, home) if way == "held" else relation
        moved = relation_on(other, table, "f", "source" if way == "streamed" else "nodes")
        assert moved.types == relation.types
        assert moved.select("COLUMNS(*)::VARCHAR").fetchall() == relation.select("COLUMNS(*)::VARCHAR").fetchall()

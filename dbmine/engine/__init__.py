"""The bridge between DuckDB and the algorithms. It knows no algorithm by name."""

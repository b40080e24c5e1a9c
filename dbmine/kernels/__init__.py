"""Arrays in, arrays out. Kernels know nothing of DuckDB, hold no defaults and check no bounds."""

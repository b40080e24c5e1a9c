-- DuckDB takes a CSV column for integers from its first rows, and would then read 1.5 as 2, and the code 007 as 7.
-- So the column comes as text. The first test is the quick one, and passes most values.
CASE
    WHEN $column IS NULL THEN NULL
    WHEN $column >= '1' AND NOT contains($column, '.') AND NOT contains($column, '-')
        OR NOT regexp_matches($column, '^\s*[-+]?0\d') AND coalesce(TRY_CAST($column AS DOUBLE) % 1 = 0, true)
    THEN coalesce(TRY_CAST($column AS BIGINT), error($before || $column || $after))
    ELSE error($before || $column || $after)
END

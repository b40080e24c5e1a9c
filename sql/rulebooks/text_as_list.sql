-- A list that DuckDB wrote to a CSV file. Other spellings would split wrongly, and so must not pass.
CASE
    WHEN $column IS NULL OR TRY_CAST($column AS VARCHAR[])::VARCHAR = $column THEN $column::VARCHAR[]
    ELSE error($message || $column)
END

-- An argument that lists ids, or gives one, as a list of DuckDB's own spellings. Python's would not all cast back.
CASE WHEN typeof($argument) LIKE '%]' THEN TRY_CAST($argument AS VARCHAR[]) WHEN $argument IS NOT NULL THEN [$argument::VARCHAR] END

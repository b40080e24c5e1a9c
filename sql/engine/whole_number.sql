-- A float column of ids that are whole numbers, as pandas makes of integers when one is missing.
CASE WHEN $column <> trunc($column) THEN error($message || $column) ELSE $column::$type END

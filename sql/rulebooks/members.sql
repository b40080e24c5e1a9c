-- A row for each item of a rule. Rule r has the sides 2 r and 2 r + 1. A side that cannot be one sends a NULL.
SELECT side, $typed AS item
FROM (
    SELECT 2 * rule AS side, unnest(coalesce(antecedent, [NULL])) AS item FROM __dbmine_numbered
    UNION ALL
    SELECT 2 * rule + 1, unnest(CASE WHEN len(consequent) > 0 THEN consequent ELSE [NULL] END) FROM __dbmine_numbered
)

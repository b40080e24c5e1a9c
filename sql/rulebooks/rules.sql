-- A row for each item of a rule's longer side, and NULLs after the shorter. A sound rule sends exactly `size` items.
SELECT * REPLACE ($antecedent AS antecedent, $consequent AS consequent)
FROM (
    SELECT
        $groups rule $numbers,
        coalesce(len(antecedent) + greatest(len(consequent), 1), -1) AS size,
        unnest(antecedent) AS antecedent,
        unnest(CASE WHEN len(consequent) > 0 THEN consequent ELSE [NULL] END) AS consequent
    FROM __dbmine_numbered
)

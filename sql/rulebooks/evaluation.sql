-- Each rule with its measures on the new baskets, worked out as in patterns/rules.sql.
SELECT
    $groups
    $kept
    count AS $count,
    count::DOUBLE / nullif(antecedent_count, 0) AS $confidence,
    (count * baskets)::DOUBLE / nullif(antecedent_count * consequent_count, 0) AS $lift,
    count::DOUBLE / nullif(baskets, 0) AS $support,
    p_value AS $p_value
FROM $result JOIN __dbmine_numbered USING (rule)

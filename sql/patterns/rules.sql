-- Each measure is one division of exact products of counts, so it agrees with the thresholds to the last bit.
SELECT
    $groups
    antecedent,
    consequent,
    count,
    count::DOUBLE / baskets AS support,
    count::DOUBLE / antecedent_count AS confidence,
    (count * baskets)::DOUBLE / (antecedent_count * consequent_count) AS lift,
    (count * baskets - antecedent_count * consequent_count)::DOUBLE / (baskets * baskets) AS leverage,
    CASE
        WHEN count = antecedent_count THEN 'infinity'::DOUBLE
        ELSE (antecedent_count * (baskets - consequent_count))::DOUBLE / (baskets * (antecedent_count - count))
    END AS conviction,
    count::DOUBLE / (antecedent_count + consequent_count - count) AS jaccard,
    p_value
    $more
FROM $result

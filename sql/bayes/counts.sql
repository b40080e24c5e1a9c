-- All that naive Bayes learns from, in one pass: the CTE streams to each aggregation.
-- `status` is 0, or 1 for a row of no weight, or 2 for one with a bad weight.
WITH __dbmine_features AS MATERIALIZED (
    SELECT $groups $target AS target, $weight AS weight, $status AS status, $features
    FROM $source $filter
)
SELECT $keys, feature, coalesce(position, 0) AS position, text, number, rows, mass, mean, variance
FROM (
    SELECT NULL AS position, NULL::VARCHAR AS text, NULL::DOUBLE AS number WHERE false
    UNION ALL BY NAME
    $aggregations
)

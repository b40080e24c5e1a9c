-- Each class's total, as feature -1, and the moments of each number.
SELECT $keys, unnest([-1, $features]) AS feature, unnest(moments, recursive := true)
FROM (
    SELECT $keys, [{rows: count(*), mass: $mass, mean: 0::DOUBLE, variance: 0::DOUBLE}, $moments] AS moments
    FROM $rows
    GROUP BY $keys
)

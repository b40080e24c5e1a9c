-- The rows of counts.sql from several shares of the source, as if they were of one. Of hashes, the least are kept.
SELECT
    $keys, feature, position, text, number, sum(rows) AS rows, sum(mass) AS mass, any_value(centre) AS mean,
    sum(mass * (variance + (mean - centre) ** 2)) / nullif(sum(mass), 0) AS variance
FROM (
    SELECT *, base + sum(mass * (mean - base)) OVER entry / nullif(sum(mass) OVER entry, 0) AS centre
    FROM (
        SELECT * REPLACE (if(mass > 0, mean, NULL) AS mean, if(mass > 0, variance, NULL) AS variance),
            min(if(mass > 0, mean, NULL)) OVER (PARTITION BY $keys, feature, position, text, number) AS base
        FROM shares
        WHERE position <> -1
    )
    WINDOW entry AS (PARTITION BY $keys, feature, position, text, number)
)
GROUP BY $keys, feature, position, text, number
UNION ALL BY NAME
FROM shares
WHERE position = -1
QUALIFY row_number() OVER (PARTITION BY $keys, feature ORDER BY number) <= $hashes_kept

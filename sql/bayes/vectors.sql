-- The moments at each position of a list. `number` is its length.
(
    WITH __dbmine_elements AS (
        SELECT *, $bounded AS x
        FROM (
            SELECT $keys, weight, unnest($vector) AS element, unnest(range(greatest(len($vector), 1))) AS position, len($vector) AS number
            FROM __dbmine_features
            WHERE $vector IS NOT NULL
        )
    )
    SELECT $keys, $feature AS feature, position, number, unnest($moments)
    FROM $rows
    GROUP BY $keys, position, number
)

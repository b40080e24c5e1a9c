-- The least hashes of a column that may be a key, and its number of values. They tell how many differ, in fixed memory.
SELECT $keys, $feature AS feature, unnest(entries, recursive := true)
FROM (
    SELECT $keys, list_append(
        [{position: -1, number: hashed / 2 ** 64, rows: 0} FOR hashed IN min(hash($id), $size)],
        {position: -2, number: NULL, rows: count(*)}
    ) AS entries
    FROM __dbmine_features
    WHERE $id IS NOT NULL
    GROUP BY $keys
)

-- The least hashes of an integer that may be a key. They tell how many distinct values it has, in fixed memory.
SELECT $keys, $feature AS feature, -1 AS position, unnest(min(hash($id), $size)) / 2 ** 64 AS number, 0 AS rows
FROM __dbmine_features
WHERE $id IS NOT NULL
GROUP BY $keys

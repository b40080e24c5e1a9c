-- Each model, on the first of as many rows as it has classes.
SELECT $groups
    unnest([$column.algorithm]) AS algorithm, unnest([$column.format]) AS format, unnest([$column.header]) AS header,
    unnest([$column.arrays]) AS arrays, unnest([$column.checksum & 4294967295]) AS checksum,
    unnest($labels) AS label, unnest(range(greatest(len($labels), 1))) AS position,
    coalesce(list_count($labels), 0) AS classes
FROM $source

SELECT $groups $node AS node
FROM $source
WHERE $node IS NOT NULL

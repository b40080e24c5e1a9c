-- The links of a hierarchy. A row with no parent only marks a root.
SELECT $item AS item, $parent AS parent
FROM $source
WHERE $item IS NOT NULL AND $parent IS NOT NULL

-- One row for each basket and item. A NULL item is sent too, since its basket counts.
SELECT * REPLACE ($typed AS item)
FROM (SELECT $groups $basket AS basket, $item AS item $more FROM $source)
WHERE basket IS NOT NULL AND $condition

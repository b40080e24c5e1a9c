-- One row for each basket and item. A NULL item is sent too, since its basket counts.
SELECT $groups $basket AS basket, $item AS item
FROM $source
WHERE $basket IS NOT NULL

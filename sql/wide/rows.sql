-- A row of a wide table, with its id as the basket.
SELECT * FROM (SELECT $groups $basket AS basket, $fields FROM $source) WHERE basket IS NOT NULL

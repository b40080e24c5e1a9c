-- Baskets as a list of items and a list of their utilities.
SELECT * REPLACE (unnest(list_slice(item, 1, -1)) AS item, unnest(list_slice(utility, 1, -1)) AS utility)
FROM (SELECT $groups $basket AS basket, $item AS item $more FROM $source)
WHERE CASE
    WHEN basket IS NULL THEN false
    WHEN coalesce(len(item), 0) = coalesce(len(utility), 0) THEN true
    ELSE error('utility_itemsets: the lists of item and utility differ in length in a row. Give one utility for each item')
END

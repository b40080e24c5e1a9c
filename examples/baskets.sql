-- Which products sell together? Run with: dbmine examples/baskets.sql

-- 3,000 made-up receipts. Each is for one meal, with most of its products, and a few others.
CREATE TABLE sales AS
WITH products(product, meal) AS (
    VALUES ('pasta', 0), ('tomatoes', 0), ('basil', 0), ('bread', 1), ('butter', 1), ('jam', 1),
           ('tortillas', 2), ('beans', 2), ('tomatoes', 2), ('tea', 3), ('biscuits', 3), ('milk', 3)
)
SELECT receipt, ['north', 'south'][receipt % 2 + 1] AS store, product
FROM range(3000) AS receipts(receipt), products
WHERE md5_number(receipt || product) % 100 < CASE WHEN meal = receipt // 2 % 4 THEN 75 ELSE 4 END;

-- The strongest rules.
SELECT antecedent, consequent, count, confidence, lift
FROM association_rules(sales, basket := 'receipt', item := 'product', min_support := 0.05)
ORDER BY lift DESC, antecedent
LIMIT 8;

-- The largest common sets in each store.
FROM fpgrowth(sales, basket := 'receipt', item := 'product', min_support := 0.08, kind := 'maximal', group_by := ['store'])
ORDER BY store, count DESC, items;

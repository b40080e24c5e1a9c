-- From raw invoice lines to rules, revenue, purchase sequences and recommendations.
-- Run with: dbmine examples/retail.sql
-- It makes up its data, unless the database has a table `invoice_lines` like UCI's Online Retail.

-- A year of invoices from 600 customers. Each goes through the three stages of a hobby, and buys odd things besides.
-- As in real exports, there are returns, repeated lines, and lines with no customer or no description.
CREATE TABLE IF NOT EXISTS invoice_lines AS
WITH products(description, unit_price, hobby, stage) AS (
    VALUES ('tent', 89.9, 0, 0), ('pegs', 4.5, 0, 0), ('stove', 34.95, 0, 1), ('gas', 6.2, 0, 1), ('lantern', 19, 0, 2),
           ('easel', 54, 1, 0), ('canvas', 8.75, 1, 0), ('oils', 27.5, 1, 1), ('brushes', 9.9, 1, 1), ('frame', 15, 1, 2),
           ('pots', 12, 2, 0), ('seeds', 2.55, 2, 0), ('hose', 24, 2, 1), ('nozzle', 7.8, 2, 1), ('shears', 18, 2, 2),
           (NULL, 0, NULL, NULL)
),
invoices AS (
    SELECT invoice, invoice // 3 AS customer,
        TIMESTAMP '2011-01-03 10:00' + to_days((customer * 7 % 290 + invoice % 3 * 21)::INTEGER) AS invoice_date
    FROM range(1800) AS numbers(invoice)
),
lines AS (
    SELECT *, md5_number(concat(invoice, description, repeat)) AS chance FROM invoices, products, range(2) AS r(repeat)
)
SELECT
    if(chance // 100 % 50 = 0, 'C', '') || (540000 + invoice) AS invoice_no,
    description,
    if(invoice_no LIKE 'C%', -1, 1 + (chance // 5000 % 3)::INTEGER) AS quantity,
    invoice_date,
    unit_price,
    if(customer % 20 = 0, NULL, 12000 + customer) AS customer_id
FROM lines
WHERE chance % 100 < CASE WHEN hobby = customer % 3 AND stage = invoice % 3 THEN 85 - 75 * repeat ELSE 2 END;

-- Keep the sales to known customers. Returns must go, since revenue may not be negative.
CREATE TEMP VIEW sales AS
SELECT invoice_no AS basket, trim(description) AS item, customer_id, invoice_date, quantity * unit_price AS revenue
FROM invoice_lines
WHERE quantity > 0 AND unit_price > 0 AND customer_id IS NOT NULL;

CREATE TEMP VIEW earlier AS FROM sales WHERE invoice_date < DATE '2011-09-01';
CREATE TEMP VIEW later AS FROM sales WHERE invoice_date >= DATE '2011-09-01';

-- 1. Rules from the earlier months.
CREATE TEMP TABLE rules AS FROM association_rules(earlier, min_support := 0.01, min_confidence := 0.4);

-- 2. Do they still hold in the later ones?
CREATE TEMP TABLE checked AS FROM evaluate_rules(rules, later);

SELECT antecedent, consequent, confidence, new_confidence, lift, new_lift
FROM checked ORDER BY count DESC, antecedent LIMIT 6;

-- 3. Which products bring in the most together? They need not be the commonest.
CREATE TEMP TABLE earners AS
FROM utility_itemsets(sales, utility := 'revenue', min_share := 0.004, min_count := 10, max_size := 3);

FROM earners WHERE len(items) > 1 ORDER BY utility DESC, items LIMIT 6;

-- 4. What do customers come back for within two months?
CREATE TEMP TABLE journeys AS
FROM sequential_patterns(
    sales, sequence := 'customer_id', time := 'invoice_date',
    min_support := 0.015, max_size := 3, max_gap := INTERVAL 2 MONTH
);

FROM journeys WHERE len(pattern) > 1 ORDER BY count DESC, pattern LIMIT 6;

-- 5. What to suggest at the till, from the rules that held up.
CREATE TEMP TABLE suggestions AS
WITH proven AS (FROM checked WHERE new_lift > 2 AND new_p_value < 0.001)
FROM recommend(proven, later, top := 2);

FROM suggestions ORDER BY basket, rank LIMIT 6;

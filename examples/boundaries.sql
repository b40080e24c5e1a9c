-- Made-up parts pass a test if two measures lie near their targets. No straight line can tell which do.
CREATE TABLE parts AS
SELECT
    range AS id,
    hash(range) % 1000 / 100 AS width,
    hash(-range) % 1000 / 100 AS depth,
    (width - 5) ** 2 + (depth - 5) ** 2 < 14 AS passed
FROM range(1500);

CREATE VIEW earlier AS FROM parts WHERE id < 1000;
CREATE VIEW later AS FROM parts WHERE id >= 1000;
CREATE TABLE line AS FROM logistic_regression(earlier, target := 'passed');
CREATE TABLE machine AS FROM svm(earlier, target := 'passed');
CREATE TABLE neighbours AS FROM knn(earlier, target := 'passed');

SELECT model, value AS accuracy
FROM (
    SELECT 'logistic_regression' AS model, * FROM evaluate(line, later)
    UNION ALL SELECT 'svm', * FROM evaluate(machine, later)
    UNION ALL SELECT 'knn', * FROM evaluate(neighbours, later)
)
WHERE metric = 'accuracy'
ORDER BY model;

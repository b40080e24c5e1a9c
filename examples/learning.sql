-- Simulates y = 10 + 5x with noise, to show what more rows buy. The noise has a standard deviation of 4.
CREATE MACRO uniform(n) AS ((hash(n) >> 11) + 0.5) / 2 ** 53;
CREATE TABLE line AS
SELECT
    range AS n,
    10 * uniform(3 * n + 1) AS x,
    10 + 5 * x + 4 * sqrt(-2 * ln(uniform(3 * n + 2))) * cos(2 * pi() * uniform(3 * n + 3)) AS y
FROM range(10000);

-- The estimates close in on 10 and 5: a hundred times the rows give a tenth of the standard error.
WITH samples AS (SELECT size, x, y FROM line JOIN (VALUES (10), (100), (1000), (10000)) sizes(size) ON n < size),
fits AS (FROM linear_regression(samples, 'y', group_by := ['size']))
SELECT size, term, round(estimate, 2) AS estimate, round(std_error, 3) AS std_error
FROM coefficients(fits)
ORDER BY term, size;

-- No model's held-out error can stay below the noise. The line, which has the right shape, gets there first.
CREATE VIEW points AS SELECT x, y FROM line;
SET VARIABLE sizes = [10, 30, 100, 1000, 8000];
SELECT model, count, round(train, 2) AS train_rmse, round(test, 2) AS test_rmse
FROM (
    SELECT 'line' AS model, *
    FROM learning_curve(points, 'y', 'linear_regression', sizes := getvariable('sizes'), metric := 'rmse')
    UNION ALL
    SELECT 'neighbours', *
    FROM learning_curve(points, 'y', 'knn_regression', sizes := getvariable('sizes'), metric := 'rmse')
    UNION ALL
    SELECT 'tree', *
    FROM learning_curve(points, 'y', 'cart_regression', sizes := getvariable('sizes'), metric := 'rmse')
)
ORDER BY model, count;

-- What is a square metre worth? Fits made-up rents, and turns the model into plain SQL.
CREATE TABLE flats AS
SELECT
    (30 + hash(range) % 70)::INTEGER AS area,
    ['centre', 'harbour', 'suburb'][(hash(-range) % 3)::INTEGER + 1] AS district,
    (hash(range * 3) % 90)::INTEGER AS door_number,
    250 + 11 * area - if(district = 'suburb', 180, 0) + (hash(range * 7) % 120)::INTEGER AS rent
FROM range(800);

CREATE TABLE rent_model AS FROM linear_regression(flats, target := 'rent');
SELECT term, estimate, std_error, p_value FROM coefficients(rent_model);

-- The lasso drops what does not matter.
CREATE TABLE short_model AS FROM lasso_regression(flats, target := 'rent', alpha := 5);
SELECT term, estimate FROM coefficients(short_model) WHERE estimate <> 0;
FROM to_sql(short_model);

WITH model AS (FROM bayesian_regression(flats, target := 'rent'))
SELECT area, district, prediction, std FROM predict(model, flats) LIMIT 3;

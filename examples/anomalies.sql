-- A made-up pump. Its heat follows its load, except in hour 700, and its load rises for good in hour 1200.
CREATE TABLE readings AS
SELECT
    range AS hour,
    50 + if(hour >= 1200, 12, 0) + hash(range) % 200 / 10 AS load,
    load / 2 + hash(-range) % 20 / 10 + if(hour = 700, 6, 0) AS heat
FROM range(2000);

FROM change_points(readings, time := 'hour', value := 'load');

WITH model AS (FROM gaussian_anomaly(readings, features := ['load', 'heat']))
SELECT hour, load, heat, score FROM predict(model, readings) ORDER BY score DESC LIMIT 3;

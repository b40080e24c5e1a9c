-- Segments customers, and then predicts who will leave.
CREATE TABLE customers AS
SELECT
    range AS id,
    [2, 9, 20][range % 3 + 1] + hash(range) % 4 AS visits,
    [15, 80, 30][range % 3 + 1] + hash(-range) % 12 AS spend,
    ['basic', 'plus'][(hash(range * 3) % 2)::INTEGER + 1] AS plan,
    hash(range * 7) % 100 < if(visits < 6, 75, 8) AS churned
FROM range(900);

SELECT k, gap, silhouette, best FROM choose_k(customers, features := ['visits', 'spend'], max_k := 5) ORDER BY k;

CREATE TABLE segments AS FROM kmeans(customers, k := 3, features := ['visits', 'spend']);
SELECT cluster, count, feature, center FROM clusters(segments) ORDER BY ALL;

CREATE VIEW earlier AS FROM customers WHERE id < 700;
CREATE VIEW later AS FROM customers WHERE id >= 700;
CREATE TABLE churn_model AS FROM naive_bayes(earlier, target := 'churned');
FROM evaluate(churn_model, later);
SELECT id, visits, probability FROM predict(churn_model, later) ORDER BY probability DESC, id LIMIT 5;

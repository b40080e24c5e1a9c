-- Learns who repays a loan: first as rules that can be read, and then with a forest.
CREATE TABLE loans AS
SELECT
    range AS id,
    (20 + hash(range) % 80)::INTEGER AS income,
    ['rents', 'owns', 'lodges', NULL][(hash(-range) % 4)::INTEGER + 1] AS home,
    (18 + hash(range * 3) % 50)::INTEGER AS age,
    hash(range * 7) % 100 < if(income > 60 OR home = 'owns', 95, 15) AS repaid
FROM range(2000);

CREATE VIEW earlier AS FROM loans WHERE id < 1500;
CREATE VIEW later AS FROM loans WHERE id >= 1500;

CREATE TABLE tree AS FROM cart(earlier, target := 'repaid');
FROM tree_text(tree);
SELECT condition, prediction, count, errors FROM tree_rules(tree) ORDER BY count DESC;

CREATE TABLE forest AS FROM random_forest(earlier, target := 'repaid', min_leaf := 10);
FROM evaluate(forest, later) WHERE metric IN ('accuracy', 'baseline_accuracy');
FROM feature_importance(forest, later) ORDER BY importance DESC;

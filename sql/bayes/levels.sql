-- How often each class has each category, or each value of a number that is to be binned.
SELECT $keys, CASE $which END AS feature, coalesce($texts) AS text, coalesce($numbers) AS number, count(*) AS rows, $mass AS mass
FROM __dbmine_features
GROUP BY GROUPING SETS ($sets)
HAVING feature IS NOT NULL

SELECT $keys, $feature AS feature, decode(word) AS text, count(*) AS rows, $mass AS mass
FROM (SELECT $keys, weight, encode(unnest($words)) AS word FROM __dbmine_features)
WHERE word IS NOT NULL
GROUP BY $keys, word

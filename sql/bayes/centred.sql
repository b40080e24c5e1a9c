-- Each row beside the weighted means of its class. DuckDB holds the rows between the two passes, and can spill them.
(
    SELECT own.*, centres.* EXCLUDE ($keys)
    FROM $rows AS own JOIN (SELECT $keys, $centres FROM $rows GROUP BY $keys) AS centres ON $same
)

-- Ranks the distinct ids that travelled as text, so that equality and order are DuckDB's own, collations included.
SELECT position, dense_rank() OVER (ORDER BY $typed ASC) - 1 AS rank
FROM (
    SELECT unnest(texts) AS text, unnest(range(len(texts))) AS position
    FROM (SELECT dbmine_distinct(job, $domain, $counts) AS texts FROM __dbmine_job)
)

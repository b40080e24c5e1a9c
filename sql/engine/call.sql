-- One call: start a job, feed it, then step through its pages.
-- No step waits long, so DuckDB sees an interrupt, a time limit or a LIMIT between two of them.
WITH RECURSIVE
__dbmine_job AS MATERIALIZED (
    SELECT dbmine_start($call, current_setting('threads'), $database, current_connection_id(), current_query_id()) AS job
),
$feeds,
__dbmine_pages(job, page) AS (
    SELECT dbmine_fed(job, $counts), $waiting::BIGINT FROM __dbmine_job
    UNION ALL
    SELECT job, CASE WHEN page = $failed THEN error(dbmine_failure(job)) ELSE dbmine_next_page(job) END
    FROM __dbmine_pages
    WHERE page <> $finished
),
__dbmine_result AS (
    SELECT $typed
    FROM (SELECT $columns FROM (SELECT dbmine_hold(job) AS job, page FROM __dbmine_pages))
)
$select

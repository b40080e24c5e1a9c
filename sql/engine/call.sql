-- One call: start a job, feed it, then step through its pages.
-- No step waits long, so DuckDB sees an interrupt, a time limit or a LIMIT between two of them.
-- No UDF is declared volatile, or a correlated subquery would mine again for each outer row. Instead, each takes a
-- column that the optimiser cannot fold to a constant.
WITH RECURSIVE
__dbmine_job AS MATERIALIZED (
    SELECT dbmine_start($call, current_setting('threads'), $database, asker.connection, asker.query, $on_main_thread) AS job
    FROM unnest([{connection: current_connection_id(), query: current_query_id()}]) AS askers(asker)
),
$feeds,
__dbmine_pages(job, page) AS (
    SELECT dbmine_fed(job, $counts), $waiting::BIGINT FROM __dbmine_job
    UNION ALL
    SELECT job, dbmine_next_page(job) FROM __dbmine_pages WHERE page <> $finished
),
__dbmine_result AS (
    SELECT $typed
    FROM (SELECT $columns FROM (SELECT dbmine_hold(job) AS job, page FROM __dbmine_pages))
)
$select

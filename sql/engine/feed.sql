-- Sends one input to the job, a vector at a time, and counts the rows sent.
-- The source is read on every thread, and streams through the materialised CTE. The window then puts the UDF on
-- one thread: threads that take turns at Python's lock are three times slower than one that keeps it.
-- It also varies by row, so a vector of equal rows is not sent as a single one.
__dbmine_rows_$input AS NOT MATERIALIZED (
    $rows
),
__dbmine_fed_$input AS (
    WITH __dbmine_sent AS MATERIALIZED (SELECT $sent FROM __dbmine_rows_$input)
    SELECT count(dbmine_feed(handle, $fields))
    FROM (SELECT (FROM __dbmine_job) + $offset + count(*) OVER (ROWS UNBOUNDED PRECEDING) AS handle, * FROM __dbmine_sent)
)

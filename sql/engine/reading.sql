-- Waits in short steps, as call.sql does, for a cluster's workers to read their files.
(
    WITH RECURSIVE __dbmine_reads(job, files, is_done) AS (
        SELECT job, $counts, false FROM __dbmine_job
        UNION ALL
        SELECT job, files, dbmine_read(job, files) FROM __dbmine_reads WHERE NOT is_done
    )
    SELECT count(dbmine_hold(job, NOT is_done)) FROM __dbmine_reads
)

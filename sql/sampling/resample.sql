, __dbmine_answer AS MATERIALIZED (FROM $result)
SELECT $listed, $synthetic AS synthetic FROM __dbmine_kept WHERE $is_kept
$new

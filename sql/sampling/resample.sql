, __dbmine_answer AS MATERIALIZED (FROM $result)
SELECT $listed, $synthetic AS synthetic FROM $kept
$new

, __dbmine_answer AS MATERIALIZED (FROM $result)
SELECT $listed, __dbmine_is_marked AS is_test FROM $kept

, __dbmine_answer AS MATERIALIZED (FROM $result)
SELECT $listed, get_bit((SELECT any_value(marked)::BIT FROM __dbmine_answer), __dbmine_place::INTEGER) = 1 AS is_test
FROM __dbmine_kept
WHERE $is_kept

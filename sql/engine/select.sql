-- The output of a function whose pages need no more work.
SELECT $groups $columns FROM $result

SELECT $groups $time AS time, mean_before, mean_after, count_before, count_after, penalty FROM $result

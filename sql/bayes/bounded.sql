-- NaN is missing. var_pop would fail on infinity without naming the column, so a number that shows in the moments stands in.
CASE WHEN abs($value) <= $largest THEN $value WHEN NOT isnan($value) THEN 1e130 END

-- NaN is missing. var_pop would give NaN for infinity, so a number that shows in the moments stands in.
CASE WHEN abs($value) <= $largest THEN $value WHEN NOT isnan($value) THEN 1e130 END

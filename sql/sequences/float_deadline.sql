-- Fractions are allowed their rounding, so that 0.8 is within 0.1 of 0.7. Whole numbers have none.
$time::DOUBLE + $gap + CASE
    WHEN $time = trunc($time) AND $gap = trunc($gap) THEN 0
    ELSE 2 * $rounding * (abs($time::DOUBLE) + $gap)
END

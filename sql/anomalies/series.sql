SELECT $groups $time AS time, $value::DOUBLE AS value
FROM $source
WHERE $known AND NOT isnan($value::DOUBLE)

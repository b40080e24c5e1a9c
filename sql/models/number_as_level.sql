CASE
    WHEN isnan($value::DOUBLE) THEN NULL
    WHEN $value = trunc($value) AND abs($value) < 1e38 THEN $value::HUGEINT::VARCHAR
    ELSE $value::VARCHAR::DOUBLE::VARCHAR
END

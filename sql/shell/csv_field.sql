CASE
    WHEN $value IS NULL THEN ''
    WHEN regexp_matches($value::VARCHAR, '^$$|[",\r\n]') THEN '"' || replace($value::VARCHAR, '"', '""') || '"'
    ELSE $value::VARCHAR
END

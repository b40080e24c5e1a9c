-- Ids that DuckDB reads as fractions must not run together, as the codes 1.1 and 1.10 would, or barcodes that a
-- spreadsheet has cut to six digits. An ending of .0 is only how some tools write a whole number.
SELECT count(
    CASE
        WHEN regexp_full_match(first, '\d(\.\d{1,5})?E\+(1[1-9]|[2-9]\d)') THEN error($before || first || $shortened)
        WHEN first <> last THEN error($before || first || ''' and ''' || last || $merged)
    END
)
FROM (
    SELECT min(text) AS first, max(text) AS last
    FROM (SELECT regexp_replace(trim($column::VARCHAR), '\.0$$', '') AS text FROM texts)
    GROUP BY TRY_CAST(text AS DOUBLE)
)

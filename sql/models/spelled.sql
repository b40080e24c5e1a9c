-- Each model, with its labels and group keys as text.
SELECT
    $column.algorithm AS algorithm, $column.format AS format, $column.header AS header, $column.arrays AS arrays,
    $column.checksum & 4294967295 AS checksum, coalesce(list_count($labels), 0) AS classes,
    [label::VARCHAR FOR label IN $labels] AS labels, [$keys] AS keys
FROM $source

-- A model's row. docs/model-format.md describes it.
SELECT $groups {
    algorithm: $algorithm, format: $format, header: header, arrays: arrays, checksum: checksum, $signature
} AS $column
FROM $result

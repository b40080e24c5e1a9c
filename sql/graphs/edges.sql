SELECT $groups $src AS src, $dst AS dst, $weight AS weight
FROM $source
WHERE $src IS NOT NULL AND $dst IS NOT NULL

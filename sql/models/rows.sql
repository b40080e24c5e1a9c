SELECT $groups $fields
FROM $source

SELECT $groups $fields
FROM $source $filter

CREATE OR REPLACE $kind ${prefix}dbmine_functions() AS TABLE
FROM (VALUES $rows) AS functions(name, parameters, description, example)

-- A function as users call it. query() evaluates its argument while binding, and runs the text that comes back.
CREATE OR REPLACE $kind $name($parameters) AS TABLE
FROM query(dbmine_plan($function, $database, current_setting('threads'), {$arguments}))

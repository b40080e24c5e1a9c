-- Binding the probes shows each table's schema to the planner, before dbmine_write is asked for the query.
SELECT result.* FROM (SELECT $probes), query(dbmine_write($bind, $request)) AS result

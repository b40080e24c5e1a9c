-- The first arguments of dbmine_load: the call, and who makes it.
$call, $database, current_connection_id(), current_query_id(), $caller

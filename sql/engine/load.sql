-- The first arguments of dbmine_load: the call, who makes it, and the threads that it may use.
$call, $database, current_connection_id(), current_query_id(), $caller, current_setting('threads')

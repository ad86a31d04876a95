FROM query_table($view) WHERE machine IS NOT DISTINCT FROM $machine::VARCHAR;

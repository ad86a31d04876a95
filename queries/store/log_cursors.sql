-- How far each root of an event log was read with these readers and options.
SELECT root_key, history, reading, next_seq, last_row, lasting, records FROM raw_log_cursors WHERE reading = $reading;

CREATE OR REPLACE VIEW logs AS
SELECT _trace_hex(l.trace) AS trace_id, _span_hex(l.span) AS span_id,
       _timestamp(coalesce(l.time_ns, l.observed_ns)) AS time, _timestamp(l.observed_ns) AS observed_time,
       coalesce(l.time_ns, l.observed_ns) AS time_ns, coalesce(l.event, l.event_name) AS name, l.event_name,
       l.severity_number, l.severity_text, l.body, _event_attributes(l) AS attributes,
       concat(trace_id, ':', span_id, ':', l.identity) AS record,
       o.resource, o.service, o.env, o.scope_name, o.scope_version, o.format, f.path AS file
FROM raw_logs AS l
JOIN _origins AS o USING (origin_id)
JOIN raw_sources AS f USING (source_id);

COMMENT ON VIEW logs IS 'One log record of any producer, once, however often it was loaded.';
COMMENT ON COLUMN logs.trace_id IS 'Trace of the enclosing span, if any.';
COMMENT ON COLUMN logs.span_id IS 'The enclosing span, if any.';
COMMENT ON COLUMN logs.time IS 'The record''s time or, where it has none, its observed time. UTC.';
COMMENT ON COLUMN logs.observed_time IS 'When the SDK or Collector saw the record, UTC.';
COMMENT ON COLUMN logs.time_ns IS 'The column time in epoch nanoseconds.';
COMMENT ON COLUMN logs.name IS 'The attribute appa.event.name, else event_name.';
COMMENT ON COLUMN logs.event_name IS 'The record''s own event name field.';
COMMENT ON COLUMN logs.severity_number IS '1 trace, 5 debug, 9 info, 13 warn, 17 error, 21 fatal; 0 unknown.';
COMMENT ON COLUMN logs.severity_text IS 'Severity as the producer spelled it.';
COMMENT ON COLUMN logs.body IS 'The body as text; NULL where it is content.';
COMMENT ON COLUMN logs.attributes IS 'Attributes, as text; arrays and maps as JSON.';
COMMENT ON COLUMN logs.record IS 'Key of this log in the view content.';
COMMENT ON COLUMN logs.resource IS 'Resource attributes, as text.';
COMMENT ON COLUMN logs.service IS 'The resource''s service.name.';
COMMENT ON COLUMN logs.env IS 'The resource''s deployment environment.';
COMMENT ON COLUMN logs.scope_name IS 'Name of the instrumentation scope.';
COMMENT ON COLUMN logs.scope_version IS 'Version of the instrumentation scope.';
COMMENT ON COLUMN logs.format IS 'Format of the copy that was kept.';
COMMENT ON COLUMN logs.file IS 'File that the kept copy came from.';

CREATE OR REPLACE VIEW spans AS
SELECT _trace_hex(s.trace) AS trace_id, _span_hex(s.span) AS span_id, _span_hex(s.parent) AS parent_span_id,
       s.name, s.kind, _timestamp(s.start_ns) AS start_time, _timestamp(s.end_ns) AS end_time,
       s.start_ns, s.end_ns, _seconds(s.start_ns, s.end_ns) AS duration_s, s.status_code, s.status_message,
       _attributes(MAP {
           'appa.trajectory.root': s.root, 'appa.trajectory.id': s.trajectory, 'appa.tool.name': s.tool,
           'appa.tool.call.id': s.call_id, 'appa.outcome': s.outcome, 'appa.policy.id': s.policy_id,
           'appa.policy.gaps': s.gaps, 'appa.policy.narrowing': s.narrowing,
           'code.file.path': s.code_file, 'code.module.name': s.code_module, 'code.line.number': s.code_line,
           'thread.id': s.thread_id, 'thread.name': s.thread_name, 'busy_ns': s.busy, 'idle_ns': s.idle
       }, s.other) AS attributes,
       list_transform(s.events, lambda e: {
           'time': _timestamp(e.time_ns), 'time_ns': e.time_ns, 'name': e.name,
           'attributes': _event_attributes(e)
       }) AS events,
       s.links, concat(trace_id, ':', span_id, ':', s.identity) AS record,
       o.resource, o.service, o.env, o.scope_name, o.scope_version, o.format, f.path AS file
FROM raw_spans AS s
JOIN _origins AS o USING (origin_id)
JOIN raw_sources AS f USING (source_id);

COMMENT ON VIEW spans IS 'One span of any producer, once, however often it was loaded.';
COMMENT ON COLUMN spans.trace_id IS '32 hex digits; NULL where the span has none.';
COMMENT ON COLUMN spans.span_id IS '16 hex digits; unique only within its trace.';
COMMENT ON COLUMN spans.parent_span_id IS 'NULL on a root span.';
COMMENT ON COLUMN spans.name IS 'The span''s name.';
COMMENT ON COLUMN spans.kind IS '0 unspecified, 1 internal, 2 server, 3 client, 4 producer, 5 consumer.';
COMMENT ON COLUMN spans.start_time IS 'Start, UTC.';
COMMENT ON COLUMN spans.end_time IS 'End, UTC.';
COMMENT ON COLUMN spans.start_ns IS 'Start in epoch nanoseconds.';
COMMENT ON COLUMN spans.end_ns IS 'End in epoch nanoseconds.';
COMMENT ON COLUMN spans.duration_s IS 'Length in seconds; NULL without both times, or where the end precedes the start.';
COMMENT ON COLUMN spans.status_code IS '0 unset, 1 ok, 2 error. APPA leaves it unset even on errors.';
COMMENT ON COLUMN spans.status_message IS 'Text that goes with the status.';
COMMENT ON COLUMN spans.attributes IS 'Attributes, as text; arrays and maps as JSON.';
COMMENT ON COLUMN spans.events IS 'Span events, each with time, time_ns, name and attributes.';
COMMENT ON COLUMN spans.links IS 'Links to other spans, as JSON; NULL where there are none.';
COMMENT ON COLUMN spans.record IS 'Key of this span in the view content.';
COMMENT ON COLUMN spans.resource IS 'Resource attributes, as text.';
COMMENT ON COLUMN spans.service IS 'The resource''s service.name.';
COMMENT ON COLUMN spans.env IS 'The resource''s deployment environment.';
COMMENT ON COLUMN spans.scope_name IS 'Name of the instrumentation scope.';
COMMENT ON COLUMN spans.scope_version IS 'Version of the instrumentation scope.';
COMMENT ON COLUMN spans.format IS 'Format of the copy that was kept.';
COMMENT ON COLUMN spans.file IS 'File that the kept copy came from.';

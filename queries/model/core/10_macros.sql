-- Helpers that the rest of the model and the questions share. A leading underscore marks a name as private.

CREATE OR REPLACE MACRO _timestamp(ns) AS make_timestamp((ns // 1000::UBIGINT)::BIGINT);
CREATE OR REPLACE MACRO _seconds(start_ns, end_ns) AS
    CASE WHEN end_ns >= start_ns THEN (end_ns - start_ns) / 1e9 END;
-- A figure that a record gives as text. NULL if it is none, or too large to be true and to be added up.
CREATE OR REPLACE MACRO _number(text) AS
    CASE WHEN try_cast(text AS DOUBLE) BETWEEN -1e12 AND 1e12 THEN try_cast(text AS DOUBLE) END;
CREATE OR REPLACE MACRO _count(text) AS CASE WHEN _number(text) >= 0 THEN try_cast(text AS BIGINT) END;
CREATE OR REPLACE MACRO _trace_hex(trace) AS replace(trace::VARCHAR, '-', '');
CREATE OR REPLACE MACRO _span_hex(span) AS printf('%016x', span);

-- A record's whole attribute map, from the attributes that have columns and the others.
CREATE OR REPLACE MACRO _attributes(in_columns, other) AS map_from_entries(list_sort(
    list_filter(map_entries(in_columns), lambda entry: entry.value IS NOT NULL) || map_entries(other)
));
CREATE OR REPLACE MACRO _event_attributes(e) AS _attributes(MAP {
    'appa.event.name': e.event, 'appa.trajectory.root': e.root, 'appa.tool.name': e.tool,
    'appa.outcome': e.outcome, 'appa.offer.ids': e.offer_ids, 'appa.duration.seconds': e.duration_seconds,
    'appa.hook.event': e.hook_event, 'level': e.level, 'target': e.target
}, e.other);

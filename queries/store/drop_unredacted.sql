-- After a redacted import's copies are dropped: removes what else is left of earlier readings of its records, and
-- tells whether any of their text was replaced or removed.
CREATE OR REPLACE TEMP MACRO _is_outranked(source) AS source IN (SELECT source_id FROM _otherwise_redacted);

CREATE OR REPLACE TEMP TABLE _outranked_content AS
SELECT rowid AS row_id
FROM raw_content
WHERE _is_outranked(source_id) AND record IN (
    SELECT concat(_trace_hex(trace), ':', _span_hex(span), ':', identity) FROM raw_spans WHERE NOT _is_outranked(source_id)
    UNION ALL
    SELECT concat(_trace_hex(trace), ':', _span_hex(span), ':', identity) FROM raw_logs WHERE NOT _is_outranked(source_id)
    UNION ALL
    SELECT identity FROM raw_documents WHERE NOT _is_outranked(source_id)
);
DELETE FROM raw_content WHERE rowid IN (FROM _outranked_content);

DELETE FROM raw_origins
WHERE origin_id NOT IN (
    SELECT origin_id FROM raw_spans UNION SELECT origin_id FROM raw_logs UNION SELECT origin_id FROM raw_metric_points
    UNION SELECT origin_id FROM raw_transcript_calls WHERE origin_id IS NOT NULL
);
DELETE FROM raw_receipts
WHERE _is_outranked(source_id) AND time_ns IN (SELECT time_ns FROM raw_receipts WHERE NOT _is_outranked(source_id));
DELETE FROM raw_rejects WHERE source_id IN (SELECT source_id FROM _otherwise_redacted WHERE is_read_again);
UPDATE raw_sources SET warnings = [] WHERE source_id IN (SELECT source_id FROM _otherwise_redacted WHERE is_read_again);

SELECT EXISTS (FROM _outranked_content) OR EXISTS (
    FROM (
        SELECT source_id, dropped FROM _copies UNION ALL SELECT source_id, dropped FROM _record_copies
        UNION ALL SELECT source_id, dropped FROM _call_copies UNION ALL SELECT own_source_id, true FROM _keyed_copies
    )
    WHERE dropped AND _is_outranked(source_id)
);

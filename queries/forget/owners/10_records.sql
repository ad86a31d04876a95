-- The files of this folder, and then ../placing.sql, find the conversation of each stored record. They run in
-- the order of their names, on the store or on an import that has not yet entered it. None updates a table:
-- DuckDB cannot spill an update to disk, and there are millions of records.

-- A keyed identity differs under another secret. Such a record has a second mark, of when and where it was written.
CREATE OR REPLACE TEMP MACRO _moment(identity, name, time_ns, place) AS
    CASE WHEN contains(identity, '~') AND time_ns IS NOT NULL THEN _mark('moment', concat_ws(' ', name, time_ns, place)) END;

-- Every record, by its table and row. `record` is its mark.
CREATE OR REPLACE TEMP VIEW _stored_records AS
SELECT 'spans' AS kind, rowid AS row_id, _mark('record', concat(_trace_hex(trace), ':', _span_hex(span), ':', identity)) AS record,
       trace, span, parent, coalesce(end_ns, start_ns) AS time_ns, origin_id, source_id,
       _moment(identity, name, start_ns, origin_id) AS moment
FROM raw_spans
UNION ALL BY NAME
SELECT 'logs' AS kind, rowid AS row_id, _mark('record', concat(_trace_hex(trace), ':', _span_hex(span), ':', identity)) AS record,
       trace, span, coalesce(time_ns, observed_ns) AS time_ns, origin_id, source_id,
       _moment(identity, event_name, coalesce(time_ns, observed_ns), origin_id) AS moment
FROM raw_logs
UNION ALL BY NAME
SELECT 'documents' AS kind, rowid AS row_id, _mark('record', identity) AS record, time_ns, source_id,
       _moment(identity, raw_documents.kind, time_ns, NULL) AS moment
FROM raw_documents
UNION ALL BY NAME
SELECT 'proposals' AS kind, rowid AS row_id, _mark('history', history) AS record, source_id FROM raw_proposals
UNION ALL BY NAME
SELECT 'facts' AS kind, rowid AS row_id, _mark('history', history) AS record, source_id FROM raw_facts
UNION ALL BY NAME
SELECT 'receipts' AS kind, rowid AS row_id, _mark('receipt', concat(call_id, ':', time_ns)) AS record, time_ns, source_id
FROM raw_receipts
UNION ALL BY NAME
SELECT 'stderr_lines' AS kind, rowid AS row_id, _mark('line', identity) AS record, time_ns, source_id FROM raw_stderr_lines
UNION ALL BY NAME
SELECT 'transcript_calls' AS kind, rowid AS row_id, _mark('transcript call', identity) AS record,
       coalesce(ended_ns, time_ns) AS time_ns, origin_id, source_id
FROM raw_transcript_calls;

-- Each producer's file says here what its records state. `name` is the id in the record itself, and
-- `conversation` the one it belongs to. `link` marks anything but a trace that it shares with others.
CREATE OR REPLACE TEMP TABLE _stated (
    kind VARCHAR, row_id BIGINT, producer VARCHAR, name VARCHAR, conversation VARCHAR, link UBIGINT
);

-- In the store, stored_owners.sql has filled this.
CREATE TEMP TABLE IF NOT EXISTS _paired_traces (trace UUID, conversation VARCHAR);

-- The files of this folder find the conversation of each stored record, of any producer. They run in the
-- order of their names, on the store or on an import that has not yet entered it.

-- What is remembered of a text. Stores keep these values, so they must never change.
CREATE OR REPLACE TEMP MACRO _mark(kind, text) AS md5_number_lower(kind || ':' || text);

-- `name` is the id that the record itself states, and `conversation` the one it belongs to. `record` marks the
-- record, and `link` anything but a trace that it shares with others, such as a report's id.
CREATE OR REPLACE TEMP TABLE _records (
    kind VARCHAR, row_id BIGINT, record UBIGINT, trace UUID, span UBIGINT, parent UBIGINT, link UBIGINT,
    time_ns UBIGINT, origin_id UBIGINT, source_id INTEGER, producer VARCHAR, name VARCHAR, conversation VARCHAR
);

INSERT INTO _records BY NAME
SELECT 'spans' AS kind, rowid AS row_id, _mark('record', concat(_trace_hex(trace), ':', _span_hex(span), ':', identity)) AS record,
       trace, span, parent, coalesce(end_ns, start_ns) AS time_ns, origin_id, source_id
FROM raw_spans;

INSERT INTO _records BY NAME
SELECT 'logs' AS kind, rowid AS row_id, _mark('record', concat(_trace_hex(trace), ':', _span_hex(span), ':', identity)) AS record,
       trace, span, coalesce(time_ns, observed_ns) AS time_ns, origin_id, source_id
FROM raw_logs;

INSERT INTO _records BY NAME
SELECT 'documents' AS kind, rowid AS row_id, _mark('record', identity) AS record, time_ns, source_id FROM raw_documents;

-- Each producer's file says here what its spans, logs and documents state.
CREATE OR REPLACE TEMP TABLE _stated (
    kind VARCHAR, row_id BIGINT, producer VARCHAR, name VARCHAR, conversation VARCHAR, link UBIGINT
);

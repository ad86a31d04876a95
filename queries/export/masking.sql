-- For this connection, puts views without the reports' secrets in place of the tables that hold reports. Every other
-- view then reads these. `masks` has each `message` with a secret, and its `masked` form.
SET VARIABLE masks = (SELECT map(list(message), list(masked)) FROM masks);
SET VARIABLE store = '"' || replace(current_database(), '"', '""') || '".main.';

-- A snapshot repeats the message, in chunks that can cut a secret in two. It is kept only if the message is harmless.
SET VARIABLE harmless_reports = (
    SELECT coalesce(list(report_id), []) FROM _reports WHERE message NOT IN (SELECT message FROM masks));

CREATE OR REPLACE TEMP MACRO _masked(message) AS coalesce(getvariable('masks')[message], message);
CREATE OR REPLACE TEMP MACRO _masked_attributes(other) AS CASE
    WHEN map_contains(other, 'appa.report.message')
        THEN map_concat(other, MAP {'appa.report.message': _masked(other['appa.report.message'])})
    WHEN map_contains(other, 'appa.report.chunk')
         AND list_contains(getvariable('harmless_reports'), other['appa.report.id']) IS NOT TRUE
        THEN map_concat(other, MAP {'appa.report.chunk': NULL::VARCHAR})
    ELSE other END;
CREATE OR REPLACE TEMP MACRO _masked_document(document) AS CASE
    WHEN map_contains(getvariable('masks'), try(document ->> '$.message'))
        THEN json_merge_patch(document, json_object('message', _masked(document ->> '$.message')))::VARCHAR
    ELSE document END;

CREATE OR REPLACE TEMP VIEW raw_logs AS
SELECT * REPLACE (_masked_attributes(other) AS other) FROM query_table(getvariable('store') || 'raw_logs');
CREATE OR REPLACE TEMP VIEW raw_spans AS
SELECT * REPLACE (list_transform(events, lambda event: struct_update(event, other := _masked_attributes(event.other))) AS events)
FROM query_table(getvariable('store') || 'raw_spans');
CREATE OR REPLACE TEMP VIEW raw_documents AS
SELECT * REPLACE (_masked_document(data) AS data) FROM query_table(getvariable('store') || 'raw_documents');
CREATE OR REPLACE TEMP VIEW _reports AS
SELECT * REPLACE (_masked(message) AS message, _masked_document(document) AS document)
FROM query_table(getvariable('store') || '_reports');

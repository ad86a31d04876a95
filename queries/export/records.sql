-- For each raw table that an export holds, a view `_exported_<table>` of its rows with their machine, and without
-- arguments. A copy with its arguments has an odd fidelity.

-- A record of ACP or AWP that has no id is known by a plain hash of all that it held, which could confirm a guess at
-- its content. An export has `~`, the secret's id and a keyed hash in its place, as in ingest/records/keyed.py.
SET VARIABLE secret = (SELECT secret FROM hashing);
CREATE OR REPLACE TEMP MACRO _keyed_hex(text) AS left(sha256(getvariable('secret') || ':' || text), 16);
CREATE OR REPLACE TEMP MACRO _plain_hash(identity) AS regexp_extract(identity, '(?:^|:)([0-9a-f]{32}):\d+(?:@[0-9a-f]+)?$', 1);
CREATE OR REPLACE TEMP MACRO _with_keyed_hash(identity) AS
    replace(identity, _plain_hash(identity), '~' || left(_keyed_hex('id'), 6) || _keyed_hex(_plain_hash(identity)));

CREATE OR REPLACE TEMP MACRO _with_machine(raw) AS TABLE
    SELECT r.*, s.machine FROM query_table(raw) AS r JOIN raw_sources AS s USING (source_id);
CREATE OR REPLACE TEMP MACRO _without_arguments(raw) AS TABLE
    SELECT * REPLACE (NULL::VARCHAR AS arguments, NULL::BOOLEAN AS arguments_redacted, (fidelity - fidelity % 2)::UTINYINT AS fidelity)
    FROM _with_machine(raw);

CREATE OR REPLACE TEMP VIEW _exported_origins AS FROM raw_origins;
CREATE OR REPLACE TEMP VIEW _exported_spans AS
SELECT * REPLACE (trace::BLOB AS trace, _with_keyed_hash(identity) AS identity) FROM _with_machine('raw_spans');
CREATE OR REPLACE TEMP VIEW _exported_logs AS
SELECT * REPLACE (trace::BLOB AS trace, if(event IS NULL, _with_keyed_hash(identity), identity) AS identity)
FROM _with_machine('raw_logs');
CREATE OR REPLACE TEMP VIEW _exported_documents AS
SELECT * REPLACE (_with_keyed_hash(identity) AS identity) FROM _with_machine('raw_documents');
CREATE OR REPLACE TEMP VIEW _exported_metric_points AS FROM _with_machine('raw_metric_points');
CREATE OR REPLACE TEMP VIEW _exported_transcript_calls AS FROM _without_arguments('raw_transcript_calls');
CREATE OR REPLACE TEMP VIEW _exported_proposals AS FROM _without_arguments('raw_proposals');
CREATE OR REPLACE TEMP VIEW _exported_facts AS
SELECT * REPLACE ((fidelity - fidelity % 2)::UTINYINT AS fidelity) FROM _with_machine('raw_facts');
CREATE OR REPLACE TEMP VIEW _exported_policy_texts AS FROM _with_machine('raw_policy_texts');
CREATE OR REPLACE TEMP VIEW _exported_receipts AS FROM _with_machine('raw_receipts');
CREATE OR REPLACE TEMP VIEW _exported_unenforced AS FROM _with_machine('raw_unenforced');
CREATE OR REPLACE TEMP VIEW _exported_stderr_lines AS FROM _with_machine('raw_stderr_lines');

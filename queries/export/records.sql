-- For each raw table that an export holds, a view `_exported_<table>` of its rows with their machine, and without
-- arguments. A copy with its arguments has an odd fidelity.

CREATE OR REPLACE TEMP MACRO _with_machine(raw) AS TABLE
    SELECT r.*, s.machine FROM query_table(raw) AS r JOIN raw_sources AS s USING (source_id);
CREATE OR REPLACE TEMP MACRO _without_arguments(raw) AS TABLE
    SELECT * REPLACE (NULL::VARCHAR AS arguments, NULL::BOOLEAN AS arguments_redacted, (fidelity - fidelity % 2)::UTINYINT AS fidelity)
    FROM _with_machine(raw);

CREATE OR REPLACE TEMP VIEW _exported_origins AS FROM raw_origins;
CREATE OR REPLACE TEMP VIEW _exported_spans AS SELECT * REPLACE (trace::BLOB AS trace) FROM _with_machine('raw_spans');
CREATE OR REPLACE TEMP VIEW _exported_logs AS SELECT * REPLACE (trace::BLOB AS trace) FROM _with_machine('raw_logs');
CREATE OR REPLACE TEMP VIEW _exported_documents AS FROM _with_machine('raw_documents');
CREATE OR REPLACE TEMP VIEW _exported_metric_points AS FROM _with_machine('raw_metric_points');
CREATE OR REPLACE TEMP VIEW _exported_transcript_calls AS FROM _without_arguments('raw_transcript_calls');
CREATE OR REPLACE TEMP VIEW _exported_proposals AS FROM _without_arguments('raw_proposals');
CREATE OR REPLACE TEMP VIEW _exported_facts AS
SELECT * REPLACE ((fidelity - fidelity % 2)::UTINYINT AS fidelity) FROM _with_machine('raw_facts');
CREATE OR REPLACE TEMP VIEW _exported_policy_texts AS FROM _with_machine('raw_policy_texts');
CREATE OR REPLACE TEMP VIEW _exported_receipts AS FROM _with_machine('raw_receipts');
CREATE OR REPLACE TEMP VIEW _exported_unenforced AS FROM _with_machine('raw_unenforced');
CREATE OR REPLACE TEMP VIEW _exported_stderr_lines AS FROM _with_machine('raw_stderr_lines');

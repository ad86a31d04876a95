-- For each raw table that can hold or name a conversation, a view `_kept_<table>` of what stays of it.
-- The Arrow table `reworded` has each `text` that quotes a forgotten id, with its `replacement`.

CREATE OR REPLACE TEMP MACRO _rows_gone(of_kind) AS TABLE SELECT row_id FROM _gone WHERE kind = of_kind;

-- A record that stays can name one that goes, as a fork does its parent, or a run's metrics their run.
CREATE OR REPLACE TEMP TABLE _attributes_kept AS
WITH maps AS NOT MATERIALIZED (
    SELECT 'spans' AS kind, rowid AS row_id, other AS attributes FROM raw_spans WHERE rowid NOT IN (FROM _rows_gone('spans'))
    UNION ALL SELECT 'logs', rowid, other FROM raw_logs WHERE rowid NOT IN (FROM _rows_gone('logs'))
    UNION ALL SELECT 'metric_points', rowid, attributes FROM raw_metric_points
    UNION ALL SELECT 'origins', rowid, resource FROM raw_origins
), mentions AS (
    SELECT kind, row_id, list(entry.key) AS keys
    FROM (SELECT kind, row_id, unnest(map_entries(attributes)) AS entry FROM maps)
    WHERE regexp_matches(entry.key, 'session|conversation|trajectory|run') AND _mark('id', entry.value) IN (FROM _marks)
    GROUP BY ALL
)
SELECT kind, row_id, map_from_entries(list_transform(map_entries(attributes), lambda entry: {
           'key': entry.key, 'value': if(list_contains(keys, entry.key), $placeholder, entry.value)
       })) AS attributes
FROM maps JOIN mentions USING (kind, row_id);

CREATE OR REPLACE TEMP TABLE _reworded AS SELECT text::VARCHAR AS text, replacement::VARCHAR AS replacement FROM reworded;
CREATE OR REPLACE TEMP MACRO _worded(given) AS coalesce((SELECT replacement FROM _reworded WHERE text = given), given);

CREATE OR REPLACE TEMP VIEW _kept_raw_spans AS
SELECT s.* REPLACE (coalesce(a.attributes, s.other) AS other)
FROM raw_spans AS s LEFT JOIN _attributes_kept AS a ON a.kind = 'spans' AND a.row_id = s.rowid
WHERE s.rowid NOT IN (FROM _rows_gone('spans'));

CREATE OR REPLACE TEMP VIEW _kept_raw_logs AS
SELECT l.* REPLACE (coalesce(a.attributes, l.other) AS other)
FROM raw_logs AS l LEFT JOIN _attributes_kept AS a ON a.kind = 'logs' AND a.row_id = l.rowid
WHERE l.rowid NOT IN (FROM _rows_gone('logs'));

-- Metric points count many conversations at once, and a cumulative one needs those before it. All stay.
CREATE OR REPLACE TEMP VIEW _kept_raw_metric_points AS
SELECT p.* REPLACE (coalesce(a.attributes, p.attributes) AS attributes)
FROM raw_metric_points AS p LEFT JOIN _attributes_kept AS a ON a.kind = 'metric_points' AND a.row_id = p.rowid;

CREATE OR REPLACE TEMP VIEW _kept_raw_origins AS
SELECT o.* REPLACE (coalesce(a.attributes, o.resource) AS resource)
FROM raw_origins AS o LEFT JOIN _attributes_kept AS a ON a.kind = 'origins' AND a.row_id = o.rowid
WHERE origin_id IN (
    SELECT origin_id FROM _records ANTI JOIN _gone USING (kind, row_id) UNION SELECT origin_id FROM raw_metric_points
) AND origin_id NOT IN (FROM _origins_held);

CREATE OR REPLACE TEMP VIEW _kept_raw_documents AS FROM raw_documents WHERE rowid NOT IN (FROM _rows_gone('documents'));
CREATE OR REPLACE TEMP VIEW _kept_raw_content AS FROM raw_content WHERE _mark('record', record) NOT IN (SELECT record FROM _gone);
CREATE OR REPLACE TEMP VIEW _kept_raw_proposals AS FROM raw_proposals WHERE rowid NOT IN (FROM _rows_gone('proposals'));
CREATE OR REPLACE TEMP VIEW _kept_raw_transcript_calls AS
FROM raw_transcript_calls WHERE rowid NOT IN (FROM _rows_gone('transcript_calls'));
CREATE OR REPLACE TEMP VIEW _kept_raw_receipts AS FROM raw_receipts WHERE rowid NOT IN (FROM _rows_gone('receipts'));
CREATE OR REPLACE TEMP VIEW _kept_raw_stderr_lines AS FROM raw_stderr_lines WHERE rowid NOT IN (FROM _rows_gone('stderr_lines'));

CREATE OR REPLACE TEMP VIEW _kept_raw_facts AS
SELECT * REPLACE (if(outcome = 'fork' AND _mark('id', other) IN (FROM _marks), NULL, other) AS other)
FROM raw_facts
WHERE rowid NOT IN (FROM _rows_gone('facts'));

CREATE OR REPLACE TEMP VIEW _kept_raw_sources AS
SELECT * REPLACE (
    _worded(path) AS path,
    coalesce((
        SELECT list(coalesce(replacement, text) ORDER BY place)
        FROM (SELECT unnest(warnings) AS text, generate_subscripts(warnings, 1) AS place) LEFT JOIN _reworded USING (text)
    ), warnings) AS warnings
)
FROM raw_sources;

CREATE OR REPLACE TEMP VIEW _kept_raw_rejects AS SELECT * REPLACE (_worded(reason) AS reason) FROM raw_rejects;
CREATE OR REPLACE TEMP VIEW _kept_raw_forgotten AS
FROM raw_forgotten ANTI JOIN _new_marks USING (mark) UNION ALL BY NAME FROM _new_marks;

-- With no model's version, whoever opens the copy builds the model anew.
CREATE OR REPLACE TEMP VIEW _kept_meta AS FROM meta WHERE key <> 'model';

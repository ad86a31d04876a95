-- As drop_copies.sql, for the runtime's own records. Of two copies the one of higher fidelity is kept; then
-- one read with its policy's text, which names the ranks; then the later one,
-- which a newer evaluator may have judged. Copies are found by a hash first, as they are rare.

CREATE OR REPLACE TEMP MACRO _own_step(step) AS step % (1::BIGINT << 50);

CREATE OR REPLACE TEMP TABLE _record_copies AS
WITH records AS NOT MATERIALIZED (
    SELECT 'proposals' AS kind, rowid AS row_id, hash(history, _own_step(step)) AS key,
           history, _own_step(step) AS step, fidelity, label, source_id
    FROM raw_proposals
    UNION ALL
    SELECT 'facts', rowid, hash(history, _own_step(step)), history, _own_step(step), fidelity, label_after, source_id
    FROM raw_facts
    UNION ALL
    SELECT 'stderr_lines', rowid, identity, identity, 0, fidelity, NULL, source_id FROM raw_stderr_lines
), shared AS (
    SELECT key FROM records GROUP BY key HAVING count(*) > 1 AND max(source_id) >= $first_source
)
SELECT kind, row_id, source_id,
       row_number() OVER (copies ORDER BY fidelity DESC, contains(label, '"rank"') DESC, source_id DESC, row_id) > 1 AS dropped,
       row_number() OVER (copies ORDER BY source_id, row_id) > 1 AS repeated
FROM records SEMI JOIN shared USING (key)
WINDOW copies AS (PARTITION BY kind, history, step)
QUALIFY dropped OR repeated;

DELETE FROM raw_proposals WHERE rowid IN (SELECT row_id FROM _record_copies WHERE dropped AND kind = 'proposals');
DELETE FROM raw_facts WHERE rowid IN (SELECT row_id FROM _record_copies WHERE dropped AND kind = 'facts');
DELETE FROM raw_stderr_lines
WHERE rowid IN (SELECT row_id FROM _record_copies WHERE dropped AND kind = 'stderr_lines');

DELETE FROM raw_log_cursors WHERE rowid IN (
    SELECT rowid FROM raw_log_cursors
    QUALIFY row_number() OVER (PARTITION BY root_key, history, reading ORDER BY next_seq DESC, source_id DESC) > 1
);
DELETE FROM raw_policy_texts WHERE rowid IN (
    SELECT rowid FROM raw_policy_texts
    QUALIFY row_number() OVER (PARTITION BY policy_id, key ORDER BY published_ns, first_root, source_id) > 1
);
DELETE FROM raw_receipts WHERE rowid IN (
    SELECT rowid FROM raw_receipts QUALIFY row_number() OVER (PARTITION BY root, call_id, time_ns, outcome) > 1
);

-- A root that began anew in another database has several histories. They are laid end to end.
CREATE OR REPLACE TEMP TABLE _histories AS
SELECT history, (row_number() OVER (PARTITION BY root ORDER BY history) - 1) << 50 AS first_step
FROM (SELECT DISTINCT root, history FROM raw_proposals)
QUALIFY count(*) OVER (PARTITION BY root) > 1;

UPDATE raw_proposals AS r SET step = h.first_step + _own_step(step) FROM _histories AS h WHERE r.history = h.history;
UPDATE raw_facts AS r SET step = h.first_step + _own_step(step) FROM _histories AS h WHERE r.history = h.history;

SELECT source_id, count(*) AS repeats
FROM _record_copies
WHERE repeated AND source_id >= $first_source
GROUP BY source_id;

-- As drop_copies.sql, for the runtime's own records. Of two copies the one of higher fidelity is kept; then one read
-- with its policy's text, which names the ranks; then by its machine; then one that tells when its database was
-- archived; then the later one, which a newer evaluator may have judged.
-- Rows at the same step of a history are no copies if they follow different batches, as after a restored backup.

CREATE OR REPLACE TEMP TABLE _record_copies AS
WITH records AS NOT MATERIALIZED (
    SELECT 'proposals' AS kind, rowid AS row_id, history, step, batch AS branch, NULL AS fact, fidelity, label,
           archived_ms, source_id
    FROM raw_proposals
    UNION ALL
    SELECT 'facts', rowid, history, step, follows, kind, fidelity, label_after, NULL, source_id FROM raw_facts
    UNION ALL
    SELECT 'stderr_lines', rowid, identity, 0, NULL, NULL, fidelity, NULL, NULL, source_id FROM raw_stderr_lines
), shared AS (
    -- Copies are rare, so they are found by a hash first.
    SELECT hash(history, step) AS key FROM records GROUP BY key HAVING count(*) > 1 AND max(source_id) >= $first_source
)
SELECT kind, row_id, source_id,
       row_number() OVER (
           copies ORDER BY redaction_rank, fidelity DESC, contains(label, '"rank"') DESC, machine_rank, archived_ms,
                           source_id DESC, row_id
       ) > 1 AS dropped,
       row_number() OVER (copies ORDER BY source_id, row_id) > 1 AS repeated
FROM records SEMI JOIN shared ON shared.key = hash(history, step) LEFT JOIN _source_ranks USING (source_id)
WINDOW copies AS (PARTITION BY kind, history, step, branch, fact)
QUALIFY dropped OR repeated;

DELETE FROM raw_proposals WHERE rowid IN (SELECT row_id FROM _record_copies WHERE dropped AND kind = 'proposals');
DELETE FROM raw_facts WHERE rowid IN (SELECT row_id FROM _record_copies WHERE dropped AND kind = 'facts');
DELETE FROM raw_stderr_lines
WHERE rowid IN (SELECT row_id FROM _record_copies WHERE dropped AND kind = 'stderr_lines');

DELETE FROM raw_log_cursors WHERE rowid IN (
    SELECT rowid FROM raw_log_cursors
    QUALIFY row_number() OVER (PARTITION BY root_key, history, reading ORDER BY source_id DESC, next_seq DESC) > 1
);
DELETE FROM raw_policy_texts WHERE rowid IN (
    SELECT rowid FROM raw_policy_texts QUALIFY row_number() OVER (PARTITION BY policy_id, key ORDER BY published_ns, source_id) > 1
);
DELETE FROM raw_receipts WHERE rowid IN (
    SELECT rowid FROM raw_receipts QUALIFY row_number() OVER (PARTITION BY root, call_id, time_ns, outcome) > 1
);
DELETE FROM raw_unenforced WHERE rowid IN (
    SELECT rowid FROM raw_unenforced QUALIFY row_number() OVER (PARTITION BY kind, identity ORDER BY source_id) > 1
);

SELECT source_id, count(*) AS repeats
FROM _record_copies
WHERE repeated AND source_id >= $first_source
GROUP BY source_id;

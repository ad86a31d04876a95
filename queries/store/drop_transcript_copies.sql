-- As drop_copies.sql, for the calls in transcripts. The copy that is kept takes over how the call ended, since
-- only a later reading of a growing file may know that. Of equal copies the later stays, as its file is the
-- likelier to be there when the arguments are needed.
CREATE OR REPLACE TEMP TABLE _call_copies AS
WITH shared AS (
    SELECT identity FROM raw_transcript_calls GROUP BY identity HAVING count(*) > 1 AND max(source_id) >= $first_source
)
SELECT c.rowid AS row_id, source_id,
       row_number() OVER (
           copies ORDER BY tool IS NULL, redaction_rank, fidelity DESC, agent IS NOT NULL, is_relayed, source_id DESC, c.rowid
       ) > 1 AS dropped,
       row_number() OVER (copies ORDER BY source_id, c.rowid) > 1 AS repeated,
       arg_max({'outcome': outcome, 'refused_by': refused_by, 'ended_ns': ended_ns},
               (outcome IS NOT NULL, tool IS NOT NULL, outcome, ended_ns)) OVER copies AS ending,
       max(started_agent) OVER copies AS started_agent, min(answered_ns) OVER copies AS answered_ns,
       bool_or(is_inherited) OVER copies AS is_inherited
FROM raw_transcript_calls AS c LEFT JOIN _source_ranks USING (source_id)
WHERE identity IN (FROM shared)
WINDOW copies AS (PARTITION BY identity);

DELETE FROM raw_transcript_calls WHERE rowid IN (SELECT row_id FROM _call_copies WHERE dropped);

UPDATE raw_transcript_calls AS kept
SET outcome = c.ending.outcome, refused_by = c.ending.refused_by, ended_ns = c.ending.ended_ns,
    started_agent = c.started_agent, answered_ns = c.answered_ns, is_inherited = c.is_inherited
FROM _call_copies AS c
WHERE kept.rowid = c.row_id
  AND (kept.outcome, kept.started_agent, kept.answered_ns, kept.is_inherited)
      IS DISTINCT FROM (c.ending.outcome, c.started_agent, c.answered_ns, c.is_inherited);

SELECT source_id, count(*) AS repeats FROM _call_copies WHERE repeated AND source_id >= $first_source GROUP BY source_id;

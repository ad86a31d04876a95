CREATE OR REPLACE TABLE awp_audit AS
SELECT run_id, _awp_count(data, 'seq') AS seq, time, event AS event_type, worker AS agent_id, status, reason,
       failure, tool, data ->> 'security_type' AS security_type,
       coalesce(_awp_number(data, 'duration_s'), duration_ms / 1000) AS duration_s, confidence,
       data ->> 'hash' AS hash, _awp_flag(data, 'hash_ok') AS hash_ok,
       -- A rewrite may also move times and numbers. Only a restarted writer, a broken link, uses a number twice.
       -- Hashes are keyed, and begin with their secret's id. Those of different secrets cannot be compared.
       count(DISTINCT hash) OVER versions > count(DISTINCT left(hash, 7)) OVER versions
           OR (count(DISTINCT hash) OVER numbered > count(DISTINCT left(hash, 7)) OVER numbered AND seq IS NOT NULL AND run_id IS NOT NULL
               AND run_id NOT IN (SELECT run_id FROM _awp_records
                                  WHERE kind = 'chain' AND starts_with(reason, 'link') AND run_id IS NOT NULL))
           AS rewritten,
       position AS line, identity AS record
FROM _awp_records
WHERE kind = 'audit'
-- An entry that was edited between two imports is one entry: take the version that matches its hash.
WINDOW versions AS (PARTITION BY run_id, time, coalesce(seq::VARCHAR, identity)), numbered AS (PARTITION BY run_id, seq)
QUALIFY row_number() OVER (versions ORDER BY hash_ok DESC, identity) = 1;

COMMENT ON TABLE awp_audit IS 'One entry of an AWP audit trail.';
COMMENT ON COLUMN awp_audit.run_id IS 'NULL where neither the trail nor its path names the run.';
COMMENT ON COLUMN awp_audit.seq IS 'The entry''s number in its chain, from 1.';
COMMENT ON COLUMN awp_audit.time IS 'UTC.';
COMMENT ON COLUMN awp_audit.event_type IS 'workflow.start, agent.complete, security.event and so on.';
COMMENT ON COLUMN awp_audit.agent_id IS 'NULL for an event of the whole workflow.';
COMMENT ON COLUMN awp_audit.status IS 'The status that the entry states, if any.';
COMMENT ON COLUMN awp_audit.reason IS 'Why an agent was skipped or the run stopped, as a code.';
COMMENT ON COLUMN awp_audit.failure IS 'Class of the entry''s error text, as in awp_tool_calls.';
COMMENT ON COLUMN awp_audit.tool IS 'The tool that the entry names, if any.';
COMMENT ON COLUMN awp_audit.security_type IS 'The sort of a security.event.';
COMMENT ON COLUMN awp_audit.duration_s IS 'Seconds that the agent, tool or workflow took.';
COMMENT ON COLUMN awp_audit.confidence IS 'The confidence that the agent reported.';
COMMENT ON COLUMN awp_audit.hash IS 'A keyed hash of the hash that the entry states, which would confirm a guess at its content.';
COMMENT ON COLUMN awp_audit.hash_ok IS 'Whether AWP''s way of hashing gives that hash. False throughout a chain of unknown scheme.';
COMMENT ON COLUMN awp_audit.rewritten IS 'Whether the entry was also loaded with another hash, under the same secret.';
COMMENT ON COLUMN awp_audit.line IS 'Line in the trail.';
COMMENT ON COLUMN awp_audit.record IS 'Key of this entry in the view content.';

CREATE OR REPLACE VIEW awp_chains AS
SELECT run_id, path AS file, unnest(from_json(data, '{
           "entries": "BIGINT", "valid": "BOOLEAN", "first_bad_line": "BIGINT", "reason": "VARCHAR",
           "detail": "VARCHAR", "closed": "BOOLEAN", "torn_line": "BIGINT", "head": "VARCHAR"
       }'))
FROM _awp_records
JOIN raw_sources USING (source_id)
WHERE kind = 'chain';

COMMENT ON VIEW awp_chains IS 'The verdict on one version of an audit trail, for each run in it. A file that changed between imports has a row for each version.';
COMMENT ON COLUMN awp_chains.run_id IS 'NULL where neither the trail nor its path names the run.';
COMMENT ON COLUMN awp_chains.file IS 'Where that version was read.';
COMMENT ON COLUMN awp_chains.entries IS 'Lines that hold an entry.';
COMMENT ON COLUMN awp_chains.valid IS 'Whether every link and hash holds; NULL where the hashes cannot be recomputed.';
COMMENT ON COLUMN awp_chains.first_bad_line IS 'The first line that fails, from 1.';
COMMENT ON COLUMN awp_chains.reason IS 'hash, link, link (writer restarted), unreadable line, unknown scheme or no chain.';
COMMENT ON COLUMN awp_chains.detail IS 'The reason as a sentence.';
COMMENT ON COLUMN awp_chains.closed IS 'Whether the last entry is workflow.complete.';
COMMENT ON COLUMN awp_chains.torn_line IS 'The last line, if it is incomplete. The verdict covers the lines before it.';
COMMENT ON COLUMN awp_chains.head IS 'The last entry''s hash, keyed as in awp_audit. `audit verify` prints the plain one.';

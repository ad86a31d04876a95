-- Store format 3: the tool calls in Claude Code's transcripts. No column can hold a prompt or a result.
--
-- One row is one call in one session; a history that was copied has a row in each session. `identity` is a hash
-- of the two ids before any redaction. `tool` is NULL for a result whose call has not been loaded.
--   agent             the subagent that made the call, or NULL for the main agent
--   order_ns, line    sort the calls. `order_ns` is the agent's latest time so far, so it never goes back
--   is_inherited      the file itself says that the call was made in an earlier session
--   is_relayed        the row is from the parent's record of progress, not from the subagent's own file
--   started_agent     the subagent that the call started, and `answered_ns` when its answer came
--   arguments         only with `--content full`. `call` is a keyed hash of them and the tool, as in raw_proposals
CREATE TABLE raw_transcript_calls (
    identity UBIGINT, session VARCHAR, agent VARCHAR, call_id VARCHAR, tool VARCHAR,
    time_ns UBIGINT, order_ns UBIGINT, line BIGINT, is_inherited BOOLEAN, is_relayed BOOLEAN,
    outcome VARCHAR, refused_by VARCHAR, ended_ns UBIGINT, started_agent VARCHAR, answered_ns UBIGINT,
    arguments VARCHAR, arguments_redacted BOOLEAN, call UBIGINT,
    origin_id UBIGINT, fidelity UTINYINT, source_id INTEGER
);

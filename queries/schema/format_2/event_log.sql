-- Store format 2: what the runtime's own records hold. No table here has a column for a tool's result.
--
-- `step` orders the proposals and facts of one root: the row's `seq` times 2^20, plus a count within the row.
-- A root can begin anew in another database. `history`, a hash of its name and first batch, tells those runs apart, and
-- the steps of the nth are moved up by n times 2^50. So (root, step) names one row of the two tables.
-- `call` and `dispatch` are 64-bit hashes: of tool and arguments, and of one release of that call.
-- Offers have the 16 digits that telemetry shows. Labels, annotations, evidence and plans are JSON text, in
-- the shapes of ingest/records/check_values.py.

-- One check in the event log. `dispatch` is NULL for a denial. `label` and the effects are those that the
-- call met, and `plans` has one entry for each of `offers`. `retry_of` is the offer that let the call run,
-- and `remedy` its plan. The columns from `rule` to `reproduction` are the evaluator's, made while the
-- arguments were at hand.
CREATE TABLE raw_proposals (
    root VARCHAR, history UBIGINT, step BIGINT, trajectory VARCHAR, batch UBIGINT, tool VARCHAR, call UBIGINT, call_id VARCHAR,
    policy_id VARCHAR, principal VARCHAR, spawn BOOLEAN, dispatch UBIGINT,
    label VARCHAR, effects VARCHAR[], reserved_effects VARCHAR[], held VARCHAR,
    annotator VARCHAR, annotation VARCHAR, unrestricted BOOLEAN, evidence VARCHAR,
    denial_kind VARCHAR, gaps VARCHAR[], narrowing BOOLEAN, offers VARCHAR[], plans VARCHAR, retry_of VARCHAR,
    remedy VARCHAR, rule VARCHAR, rule_index INTEGER, agreement VARCHAR, detail VARCHAR, reproduction VARCHAR,
    arguments VARCHAR, arguments_redacted BOOLEAN,
    fidelity UTINYINT, source_id INTEGER
);

-- Any other fact of the event log that bears on a check, by `kind`:
--   opened      a root or subagent began with `label_after`. `outcome` is root, subagent (of the trajectory
--               `other`, by the call `dispatch`) or fork (of the root `other`, with its `effects`)
--   closed      the call `dispatch` ended with `outcome` (success, failure, indeterminate or abandoned), and
--               committed `effects`; or, with the outcome checkpoint, committed them before its end
--   admitted    a value with `label` took the trajectory from `label_before` to `label_after`. `outcome` is
--               tool_result (of `dispatch`), child_return (of the subagent `other`), provider_run (of the
--               tool `other`) or resume (the parent's label flowed in). `lowered` says that the label fell,
--               and `softened` that a sanitizer stood between the source and the value
--   remedy      `offer` was executed, by `other` if that is known to be the agent; or declined, by the
--               authority `other`: see `outcome`
--   call_id     the host's id, in `other`, of `dispatch` or of the denied `batch`, where it came in a later row
--   unknown     a kind of fact, named in `other`, that the reader did not know
CREATE TABLE raw_facts (
    root VARCHAR, history UBIGINT, step BIGINT, trajectory VARCHAR, kind VARCHAR, dispatch UBIGINT, batch UBIGINT, offer VARCHAR,
    outcome VARCHAR, other VARCHAR, effects VARCHAR[], label VARCHAR, label_before VARCHAR, label_after VARCHAR,
    lowered BOOLEAN, softened BOOLEAN, fidelity UTINYINT, source_id INTEGER
);

-- How far each root of an event log has been read, with the readers and options of `reading`. `root_key` is a
-- hash of the root's name, and `last_row` one of the last row read. `lasting` has the `seq` of the few rows on
-- which the reading of later ones depends, and `records` counts the proposals and facts so far.
CREATE TABLE raw_log_cursors (
    root_key VARCHAR, history UBIGINT, reading VARCHAR, next_seq BIGINT, last_row UINTEGER, lasting BIGINT[],
    records BIGINT, source_id INTEGER
);

-- The policy texts that an event log holds, composed into one file, under the ids that checks carry.
-- `first_root` is the place in its database of the first root that used one.
CREATE TABLE raw_policy_texts (
    policy_id VARCHAR, key VARCHAR, text VARCHAR, published_ns UBIGINT, first_root BIGINT, source_id INTEGER
);

-- When an embedding host, such as Archestra, was asked about a call. `outcome` is allowed or denied.
CREATE TABLE raw_receipts (root VARCHAR, call_id VARCHAR, time_ns UBIGINT, outcome VARCHAR, source_id INTEGER);

-- One telemetry line of runtime.stderr.log, with the fields of the check around it, if any. `time_ns` is the
-- line's own time, and `subject` the name of an external or the id of an offer.
CREATE TABLE raw_stderr_lines (
    time_ns UBIGINT, event VARCHAR, root VARCHAR, trajectory VARCHAR, tool VARCHAR, call_id VARCHAR,
    policy_id VARCHAR, outcome VARCHAR, gaps VARCHAR, narrowing BOOLEAN, offer_ids VARCHAR, duration_s DOUBLE,
    subject VARCHAR, role VARCHAR, component VARCHAR, error_type VARCHAR, operation VARCHAR, hook_event VARCHAR,
    identity UBIGINT, fidelity UTINYINT, source_id INTEGER
);

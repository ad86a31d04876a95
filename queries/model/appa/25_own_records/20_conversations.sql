-- Which conversation and machine the runtime's own records belong to. Read those records through the views at the
-- end of this file: in the raw tables, roots, steps and policy ids hold only within one database.

-- A history is one run of a root, from its opening. Copies of its database can lie in folders of different
-- names, so its machine is that of its newest row.
CREATE OR REPLACE TEMP TABLE _history_machines AS
SELECT history, min(root) AS root, arg_max(machine, (step, machine)) AS machine
FROM raw_proposals JOIN raw_sources USING (source_id)
GROUP BY history;

-- An id is shared if several machines each opened it, or if only their stderr logs show it. It is then a
-- conversation on each machine, provided that every record of it can be given to one of them.
CREATE OR REPLACE TEMP TABLE _root_machines AS
WITH opened AS (
    SELECT root, list(DISTINCT machine) AS opened_on FROM _history_machines GROUP BY root
), logged AS (
    SELECT root, list(DISTINCT machine) AS logged_on
    FROM (SELECT DISTINCT root, source_id FROM raw_stderr_lines) JOIN raw_sources USING (source_id)
    GROUP BY root
), roots AS (
    SELECT root, coalesce(opened_on, logged_on) AS machines, coalesce(logged_on, []) AS logged_on
    FROM opened FULL JOIN logged USING (root)
)
SELECT root, CASE WHEN len(machines) = 1 THEN machines[1] END AS machine,
       len(machines) > 1 AND list_count(machines || logged_on) = len(machines || logged_on)
           AND list_has_all(machines, logged_on) AS is_shared
FROM roots;

UPDATE _root_machines SET is_shared = false
WHERE is_shared AND root IN (SELECT root FROM raw_spans UNION ALL SELECT root FROM raw_logs);

CREATE OR REPLACE TEMP MACRO _conversation(root, is_shared, machine) AS if(is_shared, root || '@' || machine, root);

CREATE OR REPLACE TABLE _histories AS
SELECT history, _conversation(root, is_shared, h.machine) AS conversation, h.machine
FROM _history_machines AS h JOIN _root_machines USING (root);

-- A conversation can go on in more than one way: it begins anew after a reset, or goes on from an earlier row once a
-- backup is restored. Its batches then form a tree, whose branches are laid end to end. A branch from an archived
-- database comes first, and then the one that the stderr log dates earlier.
CREATE OR REPLACE TABLE _branch_steps AS
WITH RECURSIVE calls AS NOT MATERIALIZED (
    SELECT conversation, root, history, step, xor(batch, (step >> 20)::UBIGINT) AS link, follows, call_id, archived_ms
    FROM raw_proposals JOIN _histories USING (history)
), forks AS MATERIALIZED (
    SELECT conversation, follows FROM calls GROUP BY ALL HAVING min(link) <> max(link)
), batches AS MATERIALIZED (
    SELECT conversation, history, link, follows, min(step) AS step,
           (coalesce(min(archived_ms), 9223372036854775807), coalesce(min(line.time_ns), 0), link) AS place,
           EXISTS (FROM forks WHERE forks.conversation = calls.conversation AND forks.follows = calls.follows) AS starts_branch
    FROM calls
    LEFT JOIN raw_stderr_lines AS line USING (root, call_id)
    WHERE conversation IN (SELECT conversation FROM forks)
    GROUP BY conversation, history, link, follows
), tree AS (
    SELECT conversation, history, step, link, follows IS NULL AS opens, [place] AS branch
    FROM batches AS b
    ANTI JOIN batches AS earlier ON earlier.history = b.history AND earlier.link = b.follows
    UNION ALL
    SELECT b.conversation, b.history, b.step, b.link, false, if(b.starts_branch, list_append(t.branch, b.place), t.branch)
    FROM tree AS t JOIN batches AS b ON b.history = t.history AND b.follows = t.link AND b.step > t.step
), numbered AS (
    SELECT history, link, opens, (dense_rank() OVER (PARTITION BY conversation ORDER BY branch) - 1) << 50 AS first_step
    FROM tree
)
SELECT history, link, min(first_step) AS first_step
FROM (SELECT history, link, first_step FROM numbered UNION ALL SELECT history, NULL, first_step FROM numbered WHERE opens)
GROUP BY ALL;

-- The runtime numbers equal calls, so two branches can give one dispatch id to different calls.
CREATE OR REPLACE TABLE _repeated_dispatches AS
SELECT dispatch FROM raw_proposals SEMI JOIN _branch_steps USING (history) GROUP BY dispatch HAVING count(dispatch) > 1;

-- Each id that a runtime gave to a text, with the id under which the views show that text. 70_policies.sql fills it.
CREATE OR REPLACE TABLE _policy_ids (runtime_id VARCHAR, key VARCHAR, policy_id VARCHAR);

-- `root` is the conversation, and `logged_root` and `seq` name the row in the runtime's database. Machines hash with
-- different secrets, so `call` tells equal calls only on one machine, however the records came to the store.
CREATE OR REPLACE VIEW _logged_checks AS
SELECT p.* REPLACE (
           h.conversation AS root, if(p.trajectory = p.root, h.conversation, p.trajectory) AS trajectory,
           p.step + coalesce(b.first_step, 0) AS step, hash(p.call, h.machine) AS call,
           if(d.dispatch IS NULL, p.dispatch, xor(p.dispatch, b.first_step::UBIGINT)) AS dispatch,
           coalesce(i.policy_id, p.policy_id) AS policy_id
       ),
       p.rowid AS row_id, p.root AS logged_root, p.step >> 20 AS seq, p.policy_id AS runtime_policy_id, h.machine
FROM raw_proposals AS p
JOIN _histories AS h ON h.history = p.history
LEFT JOIN _branch_steps AS b ON b.history = p.history AND b.link = xor(p.batch, (p.step >> 20)::UBIGINT)
LEFT JOIN _repeated_dispatches AS d ON d.dispatch = p.dispatch
LEFT JOIN _policy_ids AS i ON i.runtime_id = p.policy_id AND i.key IS NOT DISTINCT FROM p.policy_key;

CREATE OR REPLACE VIEW _logged_facts AS
SELECT f.* REPLACE (
           h.conversation AS root, if(f.trajectory = f.root, h.conversation, f.trajectory) AS trajectory,
           if(f.outcome = 'subagent' AND f.other = f.root, h.conversation, f.other) AS other,
           f.step + coalesce(b.first_step, 0) AS step,
           if(d.dispatch IS NULL, f.dispatch, xor(f.dispatch, b.first_step::UBIGINT)) AS dispatch
       )
FROM raw_facts AS f
JOIN _histories AS h ON h.history = f.history
LEFT JOIN _branch_steps AS b ON b.history = f.history AND b.link IS NOT DISTINCT FROM f.follows
LEFT JOIN _repeated_dispatches AS d ON d.dispatch = f.dispatch;

CREATE OR REPLACE TEMP VIEW _stderr_lines AS
SELECT line.* REPLACE (
           _conversation(line.root, r.is_shared, s.machine) AS root,
           if(line.trajectory = line.root, _conversation(line.root, r.is_shared, s.machine), line.trajectory) AS trajectory
       ),
       line.rowid AS row_id, coalesce(r.machine, s.machine) AS machine
FROM raw_stderr_lines AS line
JOIN raw_sources AS s ON s.source_id = line.source_id
LEFT JOIN _root_machines AS r ON r.root = line.root;

DROP TABLE _history_machines;

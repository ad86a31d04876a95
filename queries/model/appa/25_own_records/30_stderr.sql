-- Adds what only the stderr log shows, and fills in from it what telemetry lost.

CREATE OR REPLACE TEMP TABLE _check_lines AS
SELECT row_id AS id, * REPLACE (if(event = 'appa.runtime.failure', 'error', outcome) AS outcome),
       coalesce(try(time_ns - (duration_s * 1e9)::UBIGINT), time_ns) AS start_ns
FROM _stderr_lines
WHERE event = 'appa.policy.decision' OR (event = 'appa.runtime.failure' AND component = 'policy_check');

-- An external call belongs to the check of its trajectory that was running when it ended.
CREATE OR REPLACE TEMP TABLE _external_lines AS
SELECT x.row_id AS id, c.id AS check_line, coalesce(x.tool, c.tool) AS tool, x.time_ns,
       coalesce(try(x.time_ns - (x.duration_s * 1e9)::UBIGINT), x.time_ns) AS start_ns
FROM (FROM _stderr_lines WHERE event = 'appa.external.completed') AS x
ASOF JOIN _check_lines AS c ON c.root = x.root AND c.trajectory = coalesce(x.trajectory, x.root) AND c.time_ns >= x.time_ns
WHERE (x.tool <> c.tool OR x.call_id <> c.call_id) IS NOT TRUE
  AND (c.start_ns <= x.time_ns OR (c.outcome = 'error' AND c.time_ns - x.time_ns < 1000000000));

-- First with the checks that have their span, then with those that only a log shows.
CREATE OR REPLACE TEMP TABLE _line_pairs AS
WITH seen AS (
    SELECT rowid AS id, *, time_ns + coalesce(duration_s * 1e9, 0)::UBIGINT AS end_ns
    FROM _traced_checks
    WHERE _during_stderr(try(time_ns + coalesce(duration_s * 1e9, 0)::UBIGINT))
), by_call AS (
    SELECT id, hash(root, tool, call_id, outcome) AS key, true AS is_own, time_ns FROM _check_lines
    UNION ALL
    SELECT id, hash(conversation, tool, call_id, outcome), false, end_ns FROM seen WHERE has_span
), first_pairs AS MATERIALIZED (
    FROM _paired_in_time('by_call')
), by_duration AS (
    SELECT id, hash(outcome, coalesce(error_type, tool), round(duration_s, 6)) AS key, true AS is_own, time_ns
    FROM _check_lines
    WHERE id NOT IN (SELECT own_id FROM first_pairs)
    UNION ALL
    SELECT id, hash(outcome, coalesce(error_type, tool), round(duration_s, 6)), false, end_ns FROM seen WHERE NOT has_span
)
FROM first_pairs UNION ALL FROM _paired_in_time('by_duration');

CREATE OR REPLACE TEMP VIEW _stderr_checks AS
WITH external_time AS (
    SELECT check_line AS id, sum(_seconds(greatest(start_ns, covered_ns), time_ns) ORDER BY start_ns, time_ns) AS seconds
    FROM (
        SELECT *, max(time_ns) OVER (
            PARTITION BY check_line ORDER BY start_ns, time_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS covered_ns
        FROM _external_lines
    )
    GROUP BY ALL
)
SELECT p.other_id, l.start_ns AS time_ns, l.root AS conversation, l.trajectory, l.tool, l.call_id, l.policy_id,
       l.outcome, l.gaps, l.narrowing, l.offer_ids AS offers, l.error_type, l.duration_s,
       coalesce(x.seconds, 0) AS external_s, l.machine
FROM _check_lines AS l
LEFT JOIN _line_pairs AS p ON p.own_id = l.id
LEFT JOIN external_time AS x USING (id);

UPDATE _traced_checks AS c
SET conversation = coalesce(c.conversation, l.conversation), trajectory = coalesce(c.trajectory, l.trajectory),
    tool = coalesce(c.tool, l.tool), call_id = coalesce(c.call_id, l.call_id),
    policy_id = coalesce(c.policy_id, l.policy_id), gaps = coalesce(c.gaps, l.gaps),
    narrowing = coalesce(c.narrowing, l.narrowing), offers = coalesce(c.offers, l.offers),
    error_type = coalesce(c.error_type, l.error_type), external_s = coalesce(c.external_s, l.external_s),
    duration_s = if(c.has_decision_log, c.duration_s, coalesce(l.duration_s, c.duration_s)), has_span = true
FROM _stderr_checks AS l
WHERE c.rowid = l.other_id AND (NOT c.has_span OR NOT c.has_decision_log);

INSERT INTO _traced_checks BY NAME
SELECT * EXCLUDE (other_id), true AS has_span, false AS has_decision_log FROM _stderr_checks WHERE other_id IS NULL;

-- The other events. Each knows its check's tool and policy, as it has no ids by which to find the check.
CREATE OR REPLACE TEMP TABLE _event_pairs AS
WITH sightings AS (
    SELECT row_id AS id, true AS is_own, time_ns,
           if(event = 'appa.runtime.failure', hash(event, component, error_type), hash(event, root, subject, outcome)) AS key
    FROM _stderr_lines
    WHERE event IN ('appa.external.completed', 'appa.remedy.completed', 'appa.runtime.failure')
    UNION ALL
    SELECT rowid, false, time_ns,
           if(event = 'appa.runtime.failure', hash(event, component, error_type), hash(event, root, subject, outcome))
    FROM _rare_events
    WHERE _during_stderr(time_ns)
    UNION ALL
    -- An external call of which telemetry has only the span.
    SELECT NULL, false, end_ns, hash('appa.external.completed', root, name, outcome)
    FROM _external_spans ANTI JOIN _rare_events USING (trace, span)
    WHERE _during_stderr(end_ns)
)
FROM _paired_in_time('sightings');

CREATE OR REPLACE TEMP VIEW _stderr_events AS
SELECT p.own_id IS NOT NULL AS paired, p.other_id, l.time_ns, l.event, l.root, l.subject, l.role, l.component,
       l.error_type, l.operation, l.duration_s, coalesce(l.tool, x.tool) AS tool, l.policy_id, l.machine,
       CASE WHEN l.event <> 'appa.runtime.failure' THEN l.outcome END AS outcome,
       CASE WHEN l.component = 'policy_check' THEN 'error' END AS check_outcome
FROM _stderr_lines AS l
LEFT JOIN _event_pairs AS p ON p.own_id = l.row_id
LEFT JOIN _external_lines AS x ON x.id = l.row_id
WHERE l.event IN ('appa.external.completed', 'appa.remedy.completed', 'appa.runtime.failure');

UPDATE _rare_events AS e SET tool = l.tool, policy_id = l.policy_id, machine = l.machine
FROM _stderr_events AS l WHERE e.rowid = l.other_id;
INSERT INTO _rare_events BY NAME SELECT * EXCLUDE (paired, other_id) FROM _stderr_events WHERE NOT paired;

INSERT INTO _stderr_hooks
WITH sightings AS (
    SELECT row_id AS id, hash(root, hook_event, outcome) AS key, true AS is_own, time_ns
    FROM _stderr_lines
    WHERE event = 'appa.hook.completed'
    UNION ALL
    SELECT NULL, hash(root, hook_event, outcome), false, time_ns FROM _exported_hooks WHERE _during_stderr(time_ns)
)
SELECT time_ns, root, hook_event, outcome, machine
FROM _stderr_lines AS line ANTI JOIN _paired_in_time('sightings') AS pair ON pair.own_id = line.row_id
WHERE event = 'appa.hook.completed';

DROP VIEW _stderr_lines;
DROP VIEW _stderr_events;
DROP VIEW _stderr_checks;
DROP TABLE _event_pairs;
DROP TABLE _line_pairs;
DROP TABLE _external_lines;
DROP TABLE _check_lines;

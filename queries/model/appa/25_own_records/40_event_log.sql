-- Finds each check of the event log among those that telemetry and the stderr log show, and adds the rest.

CREATE OR REPLACE TEMP TABLE _proposals AS
WITH late_ids AS (
    SELECT root, dispatch, batch, min(other) AS call_id FROM _logged_facts WHERE kind = 'call_id' GROUP BY ALL
)
SELECT p.row_id AS id, p.root AS conversation, p.step, p.tool, if(p.dispatch IS NULL, 'denied', 'allowed') AS outcome,
       coalesce(p.call_id, bound.call_id, denied.call_id) AS call_id, list_min(p.offers) AS offer
FROM _logged_checks AS p
LEFT JOIN late_ids AS bound ON bound.root = p.root AND bound.dispatch = p.dispatch
LEFT JOIN late_ids AS denied ON denied.root = p.root AND denied.batch = if(p.dispatch IS NULL, p.batch, NULL);

-- Both sides of the conversations that have both. Errors and denials with no block never reach the event log.
-- Telemetry cuts long names short.
CREATE OR REPLACE TEMP TABLE _unpaired AS
WITH seen AS (
    SELECT rowid AS id, false AS is_own, conversation, time_ns::HUGEINT AS place, left(tool, 60) AS tool, outcome,
           left(call_id, 60) AS call_id, list_min(_members(offers)) AS offer
    FROM _traced_checks
    WHERE conversation IN (SELECT conversation FROM _proposals)
      AND (outcome = 'allowed' OR (outcome = 'denied' AND (gaps IS NOT NULL OR NOT has_span OR len(_members(offers)) > 0)))
)
FROM seen
UNION ALL
SELECT id, true, conversation, step, left(tool, 60), outcome, left(call_id, 60), offer
FROM _proposals
WHERE conversation IN (SELECT conversation FROM seen);

CREATE OR REPLACE TEMP TABLE _pairs AS
WITH by_call_id AS (
    SELECT *, hash(conversation, call_id, tool, outcome) AS key FROM _unpaired WHERE call_id IS NOT NULL
)
FROM _paired_in_order('by_call_id');

CREATE OR REPLACE TEMP VIEW _still_unpaired AS
FROM _unpaired
WHERE if(is_own, id NOT IN (SELECT own_id FROM _pairs), id NOT IN (SELECT other_id FROM _pairs));

INSERT INTO _pairs
WITH by_offer AS (
    SELECT *, hash(conversation, offer) AS key FROM _still_unpaired WHERE offer IS NOT NULL
)
FROM _paired_in_order('by_offer');

-- What is left has no id in common, and is paired by tool and order: first among the checks that follow the same
-- paired one, as either side may lack a part of the conversation, and then anywhere in it. Two checks that both
-- have a call id, or one that has offers of its own, would have been paired above if they were the same.
CREATE OR REPLACE TEMP MACRO _paired_without_ids(sightings) AS TABLE
    SELECT p.*
    FROM _paired_in_order(sightings) AS p
    JOIN _unpaired AS own ON own.is_own AND own.id = p.own_id
    JOIN _unpaired AS other ON NOT other.is_own AND other.id = p.other_id
    WHERE (own.call_id IS NULL OR other.call_id IS NULL) AND other.offer IS NULL;

INSERT INTO _pairs
WITH anchors AS (
    SELECT u.is_own, u.conversation, u.place, p.own_id FROM _unpaired AS u JOIN _pairs AS p ON u.is_own AND u.id = p.own_id
    UNION ALL
    SELECT u.is_own, u.conversation, u.place, p.own_id FROM _unpaired AS u JOIN _pairs AS p ON NOT u.is_own AND u.id = p.other_id
), after_anchor AS (
    SELECT u.*, hash(u.conversation, u.tool, u.outcome, a.own_id) AS key
    FROM _still_unpaired AS u
    ASOF LEFT JOIN anchors AS a ON a.is_own = u.is_own AND a.conversation = u.conversation AND a.place <= u.place
    WHERE u.is_own OR u.offer IS NULL
)
FROM _paired_without_ids('after_anchor');

INSERT INTO _pairs
WITH anywhere AS (
    SELECT *, hash(conversation, tool, outcome) AS key FROM _still_unpaired WHERE is_own OR offer IS NULL
)
FROM _paired_without_ids('anywhere');

-- A decision log that names no conversation cannot be placed. As many are left out as the event log has
-- further checks of that tool and outcome, since they would count a second time.
DELETE FROM _traced_checks WHERE rowid IN (
    WITH unplaced AS (
        SELECT rowid AS id, false AS is_own, time_ns::HUGEINT AS place, hash(tool, outcome) AS key
        FROM _traced_checks
        WHERE conversation IS NULL AND EXISTS (FROM _proposals)
    ), by_tool AS (
        FROM unplaced
        UNION ALL
        SELECT id, true, step, hash(tool, outcome) FROM _proposals
        WHERE hash(tool, outcome) IN (SELECT key FROM unplaced) AND id NOT IN (SELECT own_id FROM _pairs)
    )
    SELECT other_id FROM _paired_in_order('by_tool')
);

-- A host's receipt dates a check: by its call id, or a denial that has none by order, where the counts agree.
CREATE OR REPLACE TEMP TABLE _receipt_times AS
WITH with_ids AS (
    SELECT id, true AS is_own, step::HUGEINT AS place, conversation, call_id, outcome
    FROM _proposals
    WHERE conversation IN (SELECT root FROM raw_receipts)
    UNION ALL
    SELECT rowid, false, time_ns, root, call_id, outcome FROM raw_receipts
), sightings AS (
    SELECT *, hash(conversation, outcome, CASE WHEN known THEN call_id END) AS key, known
    FROM (
        SELECT *, call_id IS NOT NULL AND bool_or(is_own) OVER (PARTITION BY conversation, call_id, outcome) AS known
        FROM with_ids
    )
    QUALIFY known OR 2 * count(*) FILTER (is_own) OVER (PARTITION BY key) = count(*) OVER (PARTITION BY key)
)
SELECT p.own_id AS id, r.time_ns FROM _paired_in_order('sightings') AS p JOIN raw_receipts AS r ON r.rowid = p.other_id;

-- The runtime can take an offer itself, within one check. The log then has a denial and a retry under one
-- call id, where telemetry has one allowed check. The denial is no check of its own, nor the offer an attempt.
CREATE OR REPLACE TEMP TABLE _taken_by_runtime AS
WITH denials AS (
    SELECT d.id, d.conversation, d.call_id, unnest(r.offers) AS offer
    FROM _proposals AS d JOIN _logged_checks AS r ON r.row_id = d.id
    WHERE d.offer IS NOT NULL AND d.id NOT IN (SELECT own_id FROM _pairs) AND d.id NOT IN (SELECT id FROM _receipt_times)
), retries AS (
    SELECT a.conversation, a.call_id, r.retry_of AS offer
    FROM _proposals AS a JOIN _logged_checks AS r ON r.row_id = a.id
    WHERE r.retry_of IS NOT NULL
)
SELECT id, conversation, offer
FROM denials
SEMI JOIN retries USING (conversation, call_id, offer)
ANTI JOIN (SELECT root AS conversation, offer FROM _logged_facts WHERE kind = 'remedy' AND other = 'agent') USING (conversation, offer);

CREATE OR REPLACE TEMP VIEW _recorded AS
SELECT pair.other_id, p.id, p.conversation, p.step, r.trajectory, p.tool, p.call_id, p.outcome,
       r.runtime_policy_id AS policy_id, r.policy_key, r.machine,
       r.denial_kind AS recorded_kind, CASE WHEN p.outcome = 'denied' THEN r.gaps::VARCHAR END AS gaps, r.narrowing,
       '[' || array_to_string(r.offers, ' ') || ']' AS offers
FROM _proposals AS p
JOIN _logged_checks AS r ON r.row_id = p.id
LEFT JOIN _pairs AS pair ON pair.own_id = p.id;

UPDATE _traced_checks AS c
SET step = r.step, machine = coalesce(r.machine, c.machine),
    policy_key = CASE WHEN (c.policy_id = r.policy_id) IS NOT FALSE THEN r.policy_key END
FROM _recorded AS r
WHERE c.rowid = r.other_id;

UPDATE _traced_checks AS c
SET trajectory = coalesce(c.trajectory, r.trajectory), call_id = coalesce(c.call_id, r.call_id),
    policy_id = coalesce(c.policy_id, r.policy_id), gaps = coalesce(c.gaps, r.gaps),
    narrowing = coalesce(c.narrowing, r.narrowing), offers = coalesce(c.offers, r.offers),
    recorded_kind = CASE WHEN c.gaps IS NULL THEN r.recorded_kind END, has_span = true
FROM _recorded AS r
WHERE c.rowid = r.other_id
  AND (NOT c.has_span OR c.offers IS NULL OR c.policy_id IS NULL OR (c.outcome = 'denied' AND c.gaps IS NULL));

INSERT INTO _traced_checks BY NAME
SELECT r.* EXCLUDE (other_id, id), t.time_ns, true AS has_span, false AS has_decision_log, true AS log_only
FROM _recorded AS r
LEFT JOIN _receipt_times AS t USING (id)
WHERE r.other_id IS NULL AND r.id NOT IN (SELECT id FROM _taken_by_runtime);

UPDATE _traced_checks AS c
SET after_step = placed.after_step
FROM (
    WITH unrecorded AS (
        SELECT rowid AS id, conversation, time_ns FROM _traced_checks
        WHERE step IS NULL AND conversation IN (SELECT conversation FROM _proposals)
    ), dated AS (
        SELECT conversation, time_ns, max(step) AS step FROM _traced_checks
        WHERE step IS NOT NULL AND time_ns IS NOT NULL AND conversation IN (SELECT conversation FROM unrecorded)
        GROUP BY ALL
    )
    SELECT u.id, coalesce(earlier.step, first.step - 1) AS after_step
    FROM unrecorded AS u
    ASOF LEFT JOIN dated AS earlier ON earlier.conversation = u.conversation AND earlier.time_ns <= u.time_ns
    JOIN (SELECT conversation, min(step) AS step FROM dated GROUP BY ALL) AS first ON first.conversation = u.conversation
) AS placed
WHERE c.rowid = placed.id;

INSERT INTO _rare_events BY NAME
SELECT 'appa.remedy.completed' AS event, f.root, f.offer AS subject, f.outcome, h.machine
FROM _logged_facts AS f
JOIN _histories AS h ON h.history = f.history
ANTI JOIN _rare_events AS e ON e.subject = f.offer AND e.outcome = f.outcome AND (e.root = f.root) IS NOT FALSE
ANTI JOIN _taken_by_runtime AS t ON t.conversation = f.root AND t.offer = f.offer
WHERE f.kind = 'remedy';

DROP VIEW _recorded;
DROP VIEW _still_unpaired;
DROP TABLE _taken_by_runtime;
DROP TABLE _receipt_times;
DROP TABLE _pairs;
DROP TABLE _unpaired;
DROP TABLE _proposals;

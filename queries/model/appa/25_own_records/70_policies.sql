-- A policy is its text. An id such as `default@1` holds only in one database: every machine has one, and so has
-- every database after a reset. This file finds the text of each check, and one id for each text.

CREATE OR REPLACE TEMP TABLE _logged_policies AS
SELECT policy_id AS runtime_id, key FROM raw_policy_texts
UNION SELECT policy_id, policy_key FROM raw_proposals WHERE policy_id IS NOT NULL AND policy_key IS NOT NULL;

-- A check that the event log lacks ran under the text that its id had
-- 1. in the same conversation,
-- 2. or else at the last logged check on its machine. A conversation from before all of those is from a database that
--    was not loaded, unless it has only errors, which are never logged,
-- 3. or else anywhere, if the id has one text and nothing ties the check and that text to different machines.
UPDATE _traced_checks AS c
SET policy_key = found.key
FROM (
    WITH placed AS MATERIALIZED (
        SELECT c.rowid AS id, c.conversation, c.policy_id, c.policy_key AS key, c.time_ns, c.outcome,
               coalesce(o.machine, '') AS machine, c.machine IS NULL AS is_from_server
        FROM _traced_checks AS c
        LEFT JOIN _origins AS o ON o.origin_id = _origin_on(c.origin_id, c.machine)
        WHERE c.policy_id IN (SELECT runtime_id FROM _logged_policies)
    ), logged AS NOT MATERIALIZED (
        FROM placed WHERE key IS NOT NULL
    ), unlogged AS (
        SELECT *, bool_and(outcome = 'error') OVER (PARTITION BY conversation) AS has_only_errors FROM placed WHERE key IS NULL
    ), in_conversation AS (
        SELECT conversation, policy_id, min(key) AS key FROM logged GROUP BY ALL HAVING min(key) = max(key)
    ), first_on_machine AS (
        SELECT machine, policy_id, arg_min(key, (time_ns, key)) AS key FROM logged GROUP BY ALL
    ), anywhere AS (
        SELECT runtime_id AS policy_id, min(key) AS key,
               runtime_id = min(key) OR runtime_id IN (SELECT policy_id FROM logged WHERE is_from_server) AS holds_everywhere
        FROM _logged_policies
        GROUP BY runtime_id
        HAVING count(*) = 1
    )
    SELECT u.id, coalesce(
        in_conversation.key, earlier.key, CASE WHEN u.has_only_errors THEN first_on_machine.key END,
        CASE WHEN u.machine = '' OR anywhere.holds_everywhere THEN anywhere.key END
    ) AS key
    FROM unlogged AS u
    ASOF LEFT JOIN logged AS earlier
        ON earlier.machine = u.machine AND earlier.policy_id = u.policy_id AND earlier.time_ns <= u.time_ns
    LEFT JOIN in_conversation ON in_conversation.conversation = u.conversation AND in_conversation.policy_id = u.policy_id
    LEFT JOIN first_on_machine ON first_on_machine.machine = u.machine AND first_on_machine.policy_id = u.policy_id
    LEFT JOIN anywhere ON anywhere.policy_id = u.policy_id
) AS found
WHERE c.rowid = found.id;

-- A text keeps the runtime's id where each stands for the other alone. Otherwise its id is its SHA-256, and checks
-- under the same runtime id whose text is not known get an id of their own.
INSERT INTO _policy_ids
SELECT runtime_id, key,
       CASE WHEN key IS NULL THEN runtime_id || '-unknown'
            WHEN count(*) OVER (PARTITION BY runtime_id) = 1 AND count(*) OVER (PARTITION BY key) = 1 THEN runtime_id
            ELSE key END
FROM (
    FROM _logged_policies
    UNION SELECT policy_id, NULL FROM _traced_checks
    WHERE policy_key IS NULL AND policy_id IN (SELECT runtime_id FROM _logged_policies)
);

UPDATE _traced_checks AS c
SET runtime_policy_id = i.runtime_id, policy_id = i.policy_id
FROM _policy_ids AS i
WHERE i.runtime_id = c.policy_id AND i.key IS NOT DISTINCT FROM c.policy_key AND i.policy_id <> i.runtime_id;

-- An event of the stderr log takes the new id from the checks of its conversation.
UPDATE _rare_events AS e
SET policy_id = (
    SELECT min(c.policy_id) FROM _traced_checks AS c WHERE c.conversation = e.root AND c.runtime_policy_id = e.policy_id
    HAVING min(c.policy_id) = max(c.policy_id)
)
WHERE e.policy_id IN (SELECT runtime_id FROM _policy_ids WHERE policy_id <> runtime_id);

DROP TABLE _logged_policies;

-- The text of each policy: the one that the user added, else the one in the runtime's event log. Only runtimes of
-- the generation G3 number their policies. Ids with one `label` count as one policy: they share a name or a text.
CREATE OR REPLACE VIEW _policies AS
WITH added AS (
    SELECT a.* EXCLUDE (policy_key) REPLACE (coalesce(i.policy_id, a.policy_id) AS policy_id), false AS recorded
    FROM raw_policies AS a
    LEFT JOIN _policy_ids AS i
        ON i.key = coalesce(a.policy_key, a.policy_id)
        OR (a.policy_key IS NULL AND i.runtime_id = a.policy_id AND (i.key IS NULL OR i.policy_id = i.runtime_id))
    QUALIFY row_number() OVER (PARTITION BY coalesce(i.policy_id, a.policy_id) ORDER BY a.added_at DESC) = 1
), recorded AS (
    SELECT i.policy_id, regexp_replace(left(i.policy_id, if(i.policy_id = key, 12, 60)), '[^\w@-]', '-', 'g') AS root,
           min(text) AS text, CASE WHEN bool_and(i.runtime_id <> key) THEN 'G3' END AS generation
    FROM _policy_ids AS i JOIN raw_policy_texts USING (key)
    GROUP BY i.policy_id, key
), texts AS (
    FROM added
    UNION ALL BY NAME
    SELECT policy_id, root, MAP {root: text} AS files, generation, true AS recorded FROM recorded ANTI JOIN added USING (policy_id)
)
SELECT *, coalesce(name, min(policy_id) OVER (PARTITION BY name, hash(map_values(files)))) AS label FROM texts;

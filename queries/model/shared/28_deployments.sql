-- The policies that each machine ran, in order. A policy that came back, as after a rollback, has a row for each
-- time. The rows with `is_pooled` are the same for all machines taken as one.
--
-- The order is that in which conversations came under the policies. Old conversations may go on under an old policy,
-- replicas change one by one, and clocks can be wrong. So a few conversations out of turn do not count:
-- `took_over` leaves them out, and `first_time` does not.
CREATE OR REPLACE TABLE _deployments AS
WITH log_order AS (
    -- Within one database, revisions follow their numbers, and the policies before those follow their roots.
    SELECT root AS conversation, runtime_policy_id,
           min((coalesce(archived_ms, 9223372036854775807), source_id,
                coalesce(try_cast(regexp_extract(runtime_policy_id, '@(\d+)$', 1) AS BIGINT), 0), root_place)) AS log_place,
           min(installation) AS installation
    FROM _logged_checks
    GROUP BY ALL
), stints AS (
    SELECT machine, conversation, policy_id, runtime_policy_id, is_stray,
           min(first_time) AS first_time, max(last_time) AS last_time, bool_or(is_installed) AS is_installed
    FROM (SELECT *, _is_stray('appa', d.first_time) AS is_stray FROM _check_days AS d)  -- a period has whole days
    WHERE policy_id IS NOT NULL
    GROUP BY machine, conversation, policy_id, runtime_policy_id, is_stray
    QUALIFY NOT is_stray OR bool_and(is_stray) OVER (PARTITION BY machine, policy_id)
), in_lines AS MATERIALIZED (
    -- `line` is one of a machine's runtimes, or the pool. `version` is a policy under one runtime id, as a rollback may
    -- get a new one. A conversation that the event log lacks goes with the others under its policy.
    SELECT s.* EXCLUDE (machine, installation, runtime_policy_id), is_pooled, if(is_pooled, NULL, s.machine) AS machine,
           if(is_pooled, NULL, s.installation) AS installation, if(is_pooled, NULL, runtime_policy_id) AS runtime_id,
           if(is_pooled, 0, hash(s.machine, s.installation)) AS line, hash(line, policy_id, runtime_id) AS version
    FROM (
        SELECT * REPLACE (if(log_place IS NULL, min(installation) OVER (PARTITION BY machine, policy_id), installation) AS installation)
        FROM stints LEFT JOIN log_order USING (conversation, runtime_policy_id)
    ) AS s
    CROSS JOIN (VALUES (false), (true)) AS lines (is_pooled)
), versions AS MATERIALIZED (
    SELECT line, version, is_pooled, machine, installation, policy_id, runtime_id,
           dense_rank() OVER (ORDER BY policy_id) AS policy_rank,  -- far cheaper to sort by than the id
           bool_and(count(first_time) > 0) OVER (PARTITION BY line) AS goes_by_time,
           if(goes_by_time, count(first_time), count(*)) AS all_conversations,
           if(goes_by_time, least((all_conversations + 5) // 10, 5), 0) AS few
    FROM in_lines
    GROUP BY line, version, is_pooled, machine, installation, policy_id, runtime_id
), placed AS MATERIALIZED (
    SELECT c.line, version, conversation, first_time, last_time, is_installed, few,
           row_number() OVER turn AS place, version IS DISTINCT FROM lag(version) OVER turn AS starts_run
    FROM in_lines AS c JOIN versions USING (version)
    WHERE first_time IS NOT NULL OR NOT goes_by_time
    WINDOW turn AS (
        PARTITION BY c.line ORDER BY if(goes_by_time, first_time, NULL), log_place, first_time, policy_rank, conversation
    )
), runs AS (
    -- Conversations in a row under one version.
    SELECT p.line, version, place, all_conversations, p.few,
           coalesce(lead(place) OVER (PARTITION BY p.line ORDER BY place), last_place + 1) - place AS conversations
    FROM placed AS p JOIN versions USING (version)
    JOIN (SELECT line, max(place) AS last_place FROM placed GROUP BY line) AS ends ON ends.line = p.line
    WHERE starts_run
), long_runs AS (
    -- A run that only interrupts another, or comes before all others, must be longer to be believed.
    FROM runs
    WINDOW turn AS (PARTITION BY line ORDER BY place)
    QUALIFY conversations > if(lag(version) OVER turn IS NULL OR lag(version) OVER turn = lead(version) OVER turn, few, least(few, 2))
), in_turn AS (
    -- A version that is mostly in short runs ran beside another, and so neither ends it nor comes back.
    FROM long_runs QUALIFY sum(conversations) OVER (PARTITION BY version) >= 0.8 * all_conversations
), returns AS (
    FROM in_turn
    QUALIFY version <> lag(version) OVER (PARTITION BY line ORDER BY place) AND place > min(place) OVER (PARTITION BY version)
), clear_starts AS MATERIALIZED (
    SELECT line, version, min(place, 6)[1 + few] AS place, true AS is_first FROM placed GROUP BY line, version, few
    UNION ALL
    SELECT line, version, place, false FROM returns
), newest AS (
    SELECT line, version, count(*) / (max(p.place) - min(p.place) + 1) AS share
    FROM placed AS p SEMI JOIN (SELECT arg_max(version, place) AS version FROM clear_starts GROUP BY line) USING (version)
    GROUP BY line, version
), starts AS (
    -- A version also takes over by outlasting the newest one, once that should have had five more conversations.
    FROM clear_starts
    UNION ALL
    SELECT line, last.version, last.place, false
    FROM (FROM runs QUALIFY place = max(place) OVER (PARTITION BY line)) AS last JOIN newest USING (line)
    WHERE last.version <> newest.version AND last.conversations * newest.share > 5
), turns AS (
    SELECT version, place, if(is_first, 0, place) AS from_place,
           lead(from_place) OVER (PARTITION BY version ORDER BY from_place) AS until_place
    FROM starts
), totals AS (
    SELECT t.version, t.place, count(DISTINCT conversation) AS conversations, min(first_time) AS first_time,
           min(first_time) FILTER (p.place >= t.place) AS took_over, max(last_time) AS last_time,
           bool_or(is_installed) AS is_installed
    FROM placed AS p
    JOIN turns AS t ON t.version = p.version AND p.place >= t.from_place AND (p.place >= t.until_place) IS NOT TRUE
    GROUP BY t.version, t.place
)
SELECT is_pooled, machine, installation, place, policy_id, runtime_id, conversations, first_time, took_over, last_time, is_installed
FROM totals JOIN versions USING (version);

-- The order of the policies, by when each last took over.
CREATE OR REPLACE VIEW _policy_order AS
SELECT policy_id, max(place) AS place FROM _deployments WHERE is_pooled GROUP BY policy_id;

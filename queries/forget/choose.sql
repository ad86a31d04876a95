-- What the user chose: the conversations that have one of $ids, ended before $before, and ran on a resource that
-- meets $conditions. Each of the three is NULL if not given. Records of no conversation are judged alike, by trace.
CREATE OR REPLACE TEMP TABLE _meeting AS
SELECT origin_id, _meets($conditions, named) AS meets FROM _origins JOIN _resources USING (resource_id);

-- A record's own origin may lack the machine that its file, or the runtime's records of its conversation, tell.
CREATE OR REPLACE TEMP VIEW _records_on_machines AS
WITH of_conversations AS (
    SELECT _root(conversation) AS conversation, min(machine) AS machine
    FROM (SELECT DISTINCT conversation, machine FROM _checks WHERE machine IS NOT NULL)
    GROUP BY 1
)
SELECT r.* REPLACE (coalesce(on_machine.origin_id, r.origin_id) AS origin_id)
FROM _records AS r
JOIN raw_sources AS s USING (source_id)
LEFT JOIN of_conversations AS c USING (conversation)
LEFT JOIN _meeting AS on_machine ON on_machine.origin_id = _origin_on(r.origin_id, coalesce(s.machine, c.machine));

CREATE OR REPLACE TEMP TABLE _chosen_conversations AS
WITH resources AS (
    SELECT conversation, bool_or(meets) AS meets
    FROM _records_on_machines JOIN _meeting USING (origin_id)
    WHERE $conditions IS NOT NULL
    GROUP BY conversation
)
SELECT conversation, ($before::TIMESTAMP IS NULL OR last_time < $before::TIMESTAMP) AS is_old
FROM _conversations LEFT JOIN resources USING (conversation)
WHERE ($ids::VARCHAR[] IS NULL OR conversation IN (SELECT unnest($ids::VARCHAR[])))
  AND ($conditions IS NULL OR coalesce(meets, _meets($conditions, MAP {}::MAP(VARCHAR, VARCHAR))));

CREATE OR REPLACE TEMP TABLE _undated AS SELECT count(*) AS conversations FROM _chosen_conversations WHERE is_old IS NULL;
DELETE FROM _chosen_conversations WHERE is_old IS NOT TRUE;

INSERT INTO _endings BY NAME
SELECT conversation, $before::TIMESTAMP IS NOT NULL AND $ids::VARCHAR[] IS NULL AS by_age,
       greatest(epoch_ns(last_time) + 1000,
                CASE WHEN by_age OR last_time IS NULL THEN epoch_ns(least($before::TIMESTAMP, $now::TIMESTAMP)) END) AS quiet_from_ns,
       CASE WHEN producer IN ('appa', 'claude-code') THEN coalesce(checks, 0) END AS checks, last_step
FROM _chosen_conversations
JOIN _conversations USING (conversation)
LEFT JOIN (SELECT _root(conversation) AS conversation, count(*) AS checks FROM _checks GROUP BY 1) USING (conversation)
LEFT JOIN (SELECT root AS conversation, max(step) AS last_step FROM raw_proposals GROUP BY root) USING (conversation);

CREATE OR REPLACE TEMP TABLE _chosen_strays AS
WITH strays AS (
    FROM _records_on_machines
    WHERE $ids::VARCHAR[] IS NULL AND conversation IS NULL
      AND coalesce(trace NOT IN (SELECT trace FROM _records WHERE conversation IS NOT NULL AND trace IS NOT NULL), true)
)
SELECT kind, row_id
FROM strays LEFT JOIN _meeting USING (origin_id)
WINDOW together AS (PARTITION BY trace, CASE WHEN trace IS NULL THEN record END)
QUALIFY ($before::TIMESTAMP IS NULL OR _timestamp(max(time_ns) OVER together) < $before::TIMESTAMP)
    AND ($conditions IS NULL OR bool_or(meets) OVER together);

SELECT conversations FROM _undated;

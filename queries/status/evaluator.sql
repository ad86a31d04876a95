-- How the evaluator's answer for each decision in the event log compares with the engine's, and the
-- reproductions of the commonest contradictions.
WITH judged AS (
    SELECT coalesce(p.agreement, 'not_replayable') AS name, p.root, p.policy_id, p.reproduction, _timestamp(c.time_ns) AS time
    FROM _logged_checks AS p
    LEFT JOIN _checks AS c ON c.conversation = p.root AND c.step = p.step
), meanings (place, name, detail) AS (
    VALUES (1, 'reproduced', 'the evaluator decides as the runtime did'),
           (2, 'consistent', 'the record lacks something that would settle it'),
           (3, 'not_replayable', 'the policy''s text is missing or unreadable'),
           (4, 'contradicted', 'the evaluator decides otherwise; figures follow the record')
), totals AS (
    SELECT place, name, count(root) AS count, count(DISTINCT root) AS conversations,
           min(time) AS first_time, max(time) AS last_time, detail
    FROM meanings LEFT JOIN judged USING (name)
    WHERE EXISTS (FROM _logged_checks)
    GROUP BY ALL
    HAVING count > 0 OR name IN ('reproduced', 'contradicted')
), reproductions AS (
    SELECT 5 AS place, 'reproduction' AS name, count(*) AS count, count(DISTINCT root) AS conversations,
           min(time) AS first_time, max(time) AS last_time, reproduction AS detail, policy_id
    FROM judged
    WHERE reproduction IS NOT NULL
    GROUP BY ALL
    ORDER BY count DESC, detail, policy_id
    LIMIT 10
)
SELECT * EXCLUDE (place) FROM (FROM totals UNION ALL BY NAME FROM reproductions) ORDER BY place, count DESC, detail, policy_id;

-- The checks in which incidents are sought. Each flag is NULL where the check cannot show that trouble.
WITH selected AS NOT MATERIALIZED (
    FROM checks
    WHERE conversation IS NOT NULL AND time IS NOT NULL AND NOT _is_stray('appa', time)
      AND _selected($scope, time, resource_id, policy_id, tool)
), usual AS (
    SELECT tool, quantile_disc(duration_s, 0.25) AS quick FROM selected GROUP BY tool
)
SELECT time, conversation, s.tool AS subject, duration_s AS seconds,
       outcome IS NOT DISTINCT FROM 'error' AS error,
       CASE WHEN has_span AND outcome IN ('allowed', 'denied') THEN denial_kind IS NOT DISTINCT FROM 'blocked' END AS blocked,
       _is_unusually_slow(duration_s, quick, 5) AS slow
FROM selected AS s
JOIN usual AS u ON u.tool IS NOT DISTINCT FROM s.tool;

-- When each conversation ran under each policy and on each resource. It takes no filters, so that a period
-- which begins late makes nothing look new.
WITH stints AS (
    SELECT conversation, policy_id, resource_id, min(time) AS first_time, max(time) AS last_time
    FROM checks
    WHERE time IS NOT NULL AND NOT _is_stray('appa', time)
    GROUP BY ALL
)
SELECT conversation, coalesce(name, left(policy_id, 12) || regexp_extract(policy_id[13:], '@\d+$')) AS policy,
       resource_id, first_time, last_time
FROM stints
LEFT JOIN _policies USING (policy_id);

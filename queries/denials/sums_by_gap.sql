-- As sums.sql, for the blocked denials of each gap class. Their rates are shares of all the decisions in
-- the rest of the group, so a conversation without the gap has a row too.
WITH chosen AS NOT MATERIALIZED (
    SELECT {
               'by_tool': _by($by, 'tool', tool), 'by_policy': by_policy, 'by_conversation': by_conversation,
               'by_hour': by_hour, 'by_day': by_day, 'by_week': by_week, 'by_cohort': by_cohort
           } AS rest, conversation AS cluster, outcome, denial_kind, gaps, stuck, refused_by, has_span
    FROM _split('checks', $by)
    WHERE $producer = 'appa' AND has_span AND outcome IN ('allowed', 'denied')
      AND _selected($scope, time, resource_id, policy_id, tool)
), traffic AS (
    SELECT rest, cluster, count(*) AS decisions FROM chosen GROUP BY ALL
), hits AS (
    SELECT rest, cluster, gap, count(*) AS hits, bool_or(stuck) AS stuck,
           bool_and(refused_by IS NOT NULL) FILTER (stuck) AS refused
    FROM (SELECT rest, cluster, stuck, refused_by, unnest(gaps) AS gap FROM chosen WHERE denial_kind = 'blocked')
    GROUP BY ALL
)
SELECT unnest(t.rest), g.gap AS by_gap, t.cluster IS NOT NULL AS known, coalesce(h.hits, 0) AS checks, 0::BIGINT AS allowed,
       checks AS denied, 0::BIGINT AS errors, checks AS blocked, 0::BIGINT AS narrowing, 0::BIGINT AS spawn,
       0::BIGINT AS unexplained, 0::BIGINT AS kind_unknown, t.decisions, t.decisions AS classified,
       checks AS with_span, 0::BIGINT AS log_only, coalesce(h.stuck, false) AS stuck, h.refused
FROM traffic AS t
JOIN (SELECT DISTINCT rest, gap FROM hits) AS g USING (rest)
LEFT JOIN hits AS h ON h.rest = t.rest AND h.gap = g.gap AND h.cluster IS NOT DISTINCT FROM t.cluster;

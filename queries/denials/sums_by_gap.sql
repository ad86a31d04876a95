-- As sums.sql, for the blocked denials of each gap class. Their rates are shares of all the decisions in
-- the rest of the group, so a conversation without the gap has a row too.
WITH chosen AS NOT MATERIALIZED (
    SELECT {
               'tool': _by($by, 'tool', tool), 'policy_id': _by($by, 'policy', policy_id),
               'day': _by($by, 'day', time::DATE), 'conversation': _by($by, 'conversation', conversation),
               'service': _by($by, 'service', service), 'env': _by($by, 'env', env)
           } AS rest, conversation AS cluster, outcome, denial_kind, gaps, stuck, has_span
    FROM checks
    WHERE $producer = 'appa' AND has_span AND outcome IN ('allowed', 'denied')
      AND _selected($scope, time, service, env, policy_id, tool)
), traffic AS (
    SELECT rest, cluster, count(*) AS decisions FROM chosen GROUP BY ALL
), hits AS (
    SELECT rest, cluster, gap, count(*) AS hits, bool_or(stuck) AS stuck
    FROM (SELECT rest, cluster, stuck, unnest(gaps) AS gap FROM chosen WHERE denial_kind = 'blocked')
    GROUP BY ALL
)
SELECT unnest(t.rest), g.gap, t.cluster IS NOT NULL AS known, coalesce(h.hits, 0) AS checks, 0::BIGINT AS allowed,
       checks AS denied, 0::BIGINT AS errors, checks AS blocked, 0::BIGINT AS narrowing, 0::BIGINT AS spawn,
       0::BIGINT AS unexplained, 0::BIGINT AS kind_unknown, t.decisions, t.decisions AS classified,
       checks AS with_span, coalesce(h.stuck, false) AS stuck
FROM traffic AS t
JOIN (SELECT DISTINCT rest, gap FROM hits) AS g USING (rest)
LEFT JOIN hits AS h ON h.rest = t.rest AND h.gap = g.gap AND h.cluster IS NOT DISTINCT FROM t.cluster;

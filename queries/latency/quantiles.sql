-- Exact quantiles of the time that decisions took, whatever their outcome. APPA's own time is what is
-- left of a check without its external calls. Sums are of whole microseconds, so their order is of no account.
WITH grouped AS (
    SELECT _by($by, 'tool', tool) AS tool, _by($by, 'outcome', outcome) AS outcome,
           _by($by, 'policy', policy_id) AS policy_id, _by($by, 'day', time::DATE) AS day,
           _by($by, 'depth', depth) AS depth,
           _by($by, 'depth_band', 1::BIGINT << floor(log2(depth))::BIGINT) AS depth_band,
           _by($by, 'conversation', conversation) AS conversation,
           _by($by, 'service', service) AS service, _by($by, 'env', env) AS env,
           count(*) AS checks, nullif(count(DISTINCT d.conversation), 0) AS conversations, count(duration_s) AS timed,
           quantile_cont(duration_s, [0.5, 0.95, 0.99]) AS total, max(duration_s) AS max_s,
           quantile_cont(duration_s - least(external_s, duration_s), [0.5, 0.95]) FILTER (has_span) AS own,
           CASE WHEN bool_or(has_span) THEN count(*) FILTER (external_s > 0) END AS external_checks,
           quantile_cont(external_s, 0.95) FILTER (external_s > 0) AS external_p95_s,
           sum((least(external_s, duration_s) * 1e6)::BIGINT) FILTER (has_span)
               / nullif(sum((duration_s * 1e6)::BIGINT) FILTER (has_span), 0) AS external_share
    FROM _decisions AS d
    WHERE producer = $producer AND _selected($scope, d.time, d.service, d.env, d.policy_id, d.tool)
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9
)
SELECT tool, outcome, policy_id, day, depth, depth_band, conversation, service, env, checks, conversations, timed,
       total[1] AS p50_s, total[2] AS p95_s, total[3] AS p99_s, max_s, own[1] AS own_p50_s, own[2] AS own_p95_s,
       external_checks, external_p95_s, external_share
FROM grouped;

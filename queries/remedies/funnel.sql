-- How far each denial got. Every step counts denials, as the offers of one denial are alternatives.
-- Without a decision's log or span event its offers are unknown, and no attempt can be matched to it.
WITH counted AS (
    SELECT _by($by, 'tool', tool) AS tool, _by($by, 'kind', denial_kind) AS kind,
           _by($by, 'policy', policy_id) AS policy_id, _by($by, 'day', _timestamp(time_ns)::DATE) AS day,
           _by($by, 'conversation', conversation) AS conversation,
           _by($by, 'service', service) AS service, _by($by, 'env', env) AS env,
           count(*) AS denied, nullif(count(DISTINCT d.conversation), 0) AS conversations,
           count(*) FILTER (d.offered IS NULL) AS offers_unknown,
           CASE WHEN offers_unknown < denied THEN count(*) FILTER (d.offered) END AS offered,
           CASE WHEN offers_unknown < denied THEN count(*) FILTER (d.attempted) END AS attempted,
           CASE WHEN offers_unknown < denied THEN count(*) FILTER (d.executed) END AS executed,
           CASE WHEN offers_unknown < denied AND count(then_allowed) = denied
                THEN count(*) FILTER (then_allowed) END AS allowed
    FROM _denials AS d
    WHERE _selected($scope, _timestamp(d.time_ns), d.service, d.env, d.policy_id, d.tool)
    GROUP BY 1, 2, 3, 4, 5, 6, 7
)
SELECT * EXCLUDE (offers_unknown), attempted / nullif(offered, 0) AS uptake_rate, offers_unknown FROM counted;

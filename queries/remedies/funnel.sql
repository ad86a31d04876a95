-- How far each denial got. Every step counts denials, as the offers of one denial are alternatives.
-- Without a decision's log or span event its offers are unknown, and no attempt can be matched to it.
WITH timed AS NOT MATERIALIZED (
    SELECT *, _timestamp(time_ns) AS time FROM _denials
), counted AS (
    SELECT COLUMNS('^by_'), _by($by, 'tool', tool) AS by_tool, _by($by, 'kind', denial_kind) AS by_kind,
           count(*) AS denied, nullif(count(DISTINCT conversation), 0) AS conversations,
           count(*) FILTER (offered IS NULL) AS offers_unknown,
           CASE WHEN offers_unknown < denied THEN count(*) FILTER (offered) END AS offered,
           CASE WHEN offers_unknown < denied THEN count(*) FILTER (attempted) END AS attempted,
           CASE WHEN offers_unknown < denied THEN count(*) FILTER (executed) END AS executed,
           CASE WHEN offers_unknown < denied AND count(then_allowed) = denied
                THEN count(*) FILTER (then_allowed) END AS allowed
    FROM _split('timed', $by)
    WHERE _selected($scope, time, resource_id, policy_id, tool)
    GROUP BY ALL
)
SELECT * EXCLUDE (offers_unknown), attempted / nullif(offered, 0) AS uptake_rate, offers_unknown FROM counted;

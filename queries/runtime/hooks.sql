-- Hooks, with the outcomes that stop an agent without being a denied check.
SELECT COLUMNS('^by_'), _by($by, 'event', event) AS by_event, _by($by, 'outcome', outcome) AS by_outcome,
       count(*) AS hooks, nullif(count(DISTINCT conversation), 0) AS conversations,
       count(*) FILTER (outcome = 'denied') AS denied, count(*) FILTER (outcome = 'refused') AS refused,
       count(*) FILTER (outcome = 'blocked') AS withheld,
       count(*) FILTER (outcome IN ('malformed', 'unreadable')) AS unreadable, refused / hooks AS refusal_rate
FROM _split('hooks', $by)
WHERE _selected($scope, time, resource_id, policy_id, NULL)
GROUP BY ALL;

-- Hooks, with the outcomes that stop an agent without being a denied check.
SELECT _by($by, 'event', event) AS event, _by($by, 'outcome', outcome) AS outcome,
       _by($by, 'policy', policy_id) AS policy_id, _by($by, 'day', time::DATE) AS day,
       _by($by, 'conversation', conversation) AS conversation,
       _by($by, 'service', service) AS service, _by($by, 'env', env) AS env,
       count(*) AS hooks, nullif(count(DISTINCT h.conversation), 0) AS conversations,
       count(*) FILTER (h.outcome = 'denied') AS denied, count(*) FILTER (h.outcome = 'refused') AS refused,
       count(*) FILTER (h.outcome = 'blocked') AS withheld,
       count(*) FILTER (h.outcome IN ('malformed', 'unreadable')) AS unreadable, refused / hooks AS refusal_rate
FROM hooks AS h
WHERE _selected($scope, h.time, h.service, h.env, h.policy_id, NULL)
GROUP BY 1, 2, 3, 4, 5, 6, 7;

-- The decisions of each producer, with the values that --service and --env accept.
SELECT producer AS name, count(*) AS count, nullif(count(DISTINCT conversation), 0) AS conversations,
       min(time) AS first_time, max(time) AS last_time,
       nullif(concat_ws(', ', 'service ' || service, 'env ' || env), '') AS detail
FROM decisions
GROUP BY producer, service, env
ORDER BY producer, service, env;

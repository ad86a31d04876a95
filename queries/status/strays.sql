-- The decisions whose time lies far outside the period of their producer's other decisions.
SELECT producer, count(*) AS count, count(DISTINCT conversation) AS conversations, min(conversation) AS example,
       min(time) AS first_time, max(time) AS last_time
FROM decisions
JOIN _periods AS p ON p.source = producer
WHERE time NOT BETWEEN p.first_time AND p.last_time
GROUP BY producer
ORDER BY producer;

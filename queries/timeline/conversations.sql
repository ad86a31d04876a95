-- The first few conversations whose id begins with $prefix. An exact match comes first.
SELECT DISTINCT conversation
FROM _timeline
WHERE starts_with(conversation, $prefix) AND ($producer IS NULL OR producer = $producer)
ORDER BY conversation
LIMIT 3;

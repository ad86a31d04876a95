-- The stored arguments of $tool, once each. Redacted ones are left out: a selector could read them wrongly.
SELECT call, any_value(arguments)
FROM _logged_checks
WHERE tool = $tool AND arguments IS NOT NULL AND NOT arguments_redacted
GROUP BY call;

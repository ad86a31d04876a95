-- For each call in the Arrow table `chosen`: its stored arguments, or what it takes to find them in a file.
-- `digest` is the hash that the file's own text must give. Stores of format 2 did not note whether redaction
-- touched a call unless they kept it, so there every call of a redacted load counts as redacted.
WITH calls AS (
    SELECT c.call, p.call AS digest, p.arguments, p.arguments_redacted, p.fidelity, p.source_id
    FROM _logged_checks AS c JOIN raw_proposals AS p ON p.rowid = c.row_id
    UNION ALL
    SELECT call, call, arguments, arguments_redacted, fidelity, source_id FROM raw_transcript_calls
)
SELECT call, any_value(digest) AS digest, bool_or(coalesce(arguments_redacted, fidelity >= 2)) AS is_redacted,
       any_value(arguments) AS arguments, list(DISTINCT path ORDER BY path) AS paths
FROM calls
SEMI JOIN chosen USING (call)
JOIN raw_sources USING (source_id)
GROUP BY call;

-- In the store, the model has placed some traces whose spans were lost, by pairing them with the runtime's
-- own records.
CREATE OR REPLACE TEMP TABLE _paired_traces AS
SELECT DISTINCT trace, conversation
FROM (
    SELECT trace, conversation FROM _checks UNION ALL SELECT trace, conversation FROM _remedies
    UNION ALL SELECT trace, conversation FROM _external_calls UNION ALL SELECT trace, conversation FROM _failures
)
WHERE trace IS NOT NULL AND (EXISTS (FROM raw_stderr_lines) OR EXISTS (FROM raw_proposals));

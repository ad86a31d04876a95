-- Whether the store has the runtime's own records, or transcripts that could date a check.
SELECT EXISTS (FROM raw_proposals) OR EXISTS (FROM raw_policy_texts) OR EXISTS (FROM raw_stderr_lines)
    OR (EXISTS (FROM raw_transcript_calls) AND EXISTS (FROM raw_spans WHERE start_ns IS NULL));

-- Whether the sources from $first_source on have records of APPA, or transcripts that may date its checks.
SELECT EXISTS (
    FROM (
        SELECT source_id FROM raw_logs WHERE event IS NOT NULL
        UNION ALL SELECT source_id FROM raw_spans WHERE starts_with(name, 'appa.') OR len(events) > 0
        UNION ALL SELECT source_id FROM raw_documents WHERE producer = 'appa'
        UNION ALL SELECT source_id FROM raw_proposals
        UNION ALL SELECT source_id FROM raw_facts
        UNION ALL SELECT source_id FROM raw_receipts
        UNION ALL SELECT source_id FROM raw_policy_texts
        UNION ALL SELECT source_id FROM raw_stderr_lines
        UNION ALL SELECT source_id FROM raw_transcript_calls WHERE EXISTS (FROM _checks WHERE call_id IS NOT NULL)
    )
    WHERE source_id >= $first_source
);

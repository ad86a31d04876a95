-- Whether the sources from $first_source on have records of ACP, or content that may belong to them.
SELECT EXISTS (FROM raw_spans WHERE source_id >= $first_source AND starts_with(name, 'acp.'))
    OR EXISTS (FROM raw_logs WHERE source_id >= $first_source AND starts_with(event_name, 'acp.'))
    OR EXISTS (FROM raw_content WHERE source_id >= $first_source);

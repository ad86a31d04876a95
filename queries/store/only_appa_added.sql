-- Whether the sources from $first_source on hold nothing that another producer's model could read.
SELECT NOT EXISTS (FROM raw_spans WHERE source_id >= $first_source AND NOT starts_with(coalesce(name, ''), 'appa.'))
   AND NOT EXISTS (FROM raw_logs WHERE source_id >= $first_source AND (event IS NULL OR starts_with(event_name, 'acp.')))
   AND NOT EXISTS (FROM raw_transcript_calls WHERE source_id >= $first_source) AND NOT EXISTS (FROM _call_copies)
   AND NOT EXISTS (FROM raw_documents WHERE source_id >= $first_source)
   AND NOT EXISTS (FROM raw_content WHERE source_id >= $first_source);

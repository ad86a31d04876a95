SELECT EXISTS (FROM raw_transcript_calls WHERE source_id >= $first_source);

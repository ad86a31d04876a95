-- Whether the sources from $first_source on have records that may be AWP's.
SELECT EXISTS (FROM raw_documents WHERE source_id >= $first_source AND producer = 'awp')
    OR EXISTS (FROM raw_spans WHERE source_id >= $first_source AND NOT starts_with(coalesce(name, ''), 'appa.'));

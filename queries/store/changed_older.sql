-- Whether dropping copies removed or changed a record from before $first_source.
SELECT EXISTS (FROM _copies WHERE dropped AND source_id < $first_source)
    OR EXISTS (FROM _record_copies WHERE dropped AND source_id < $first_source)
    OR EXISTS (FROM _call_copies) OR EXISTS (FROM _keyed_copies);

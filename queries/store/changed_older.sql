-- Whether dropping copies removed or changed a record from before $first_source. A metric point does not count:
-- the copy that replaces it is new, and any new point has all the metrics derived again.
SELECT EXISTS (FROM _copies WHERE dropped AND kind <> 'metric_points' AND source_id < $first_source)
    OR EXISTS (FROM _record_copies WHERE dropped AND source_id < $first_source)
    OR EXISTS (FROM _call_copies) OR EXISTS (FROM _keyed_copies);

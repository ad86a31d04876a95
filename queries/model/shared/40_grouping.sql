-- Questions group by all their dimensions at once. `chosen` is the list that the user asked for, bound
-- as $by: any other dimension is NULL throughout, and so splits nothing.
CREATE OR REPLACE MACRO _by(chosen, dimension, value) AS
    CASE WHEN list_contains(chosen::VARCHAR[], dimension) THEN value END;

-- The newest reading of each file.
CREATE OR REPLACE VIEW _current_sources AS
FROM raw_sources QUALIFY source_id = max(source_id) OVER (PARTITION BY path);

-- The side of a comparison that a row is on: 0 in the scope `before`, 1 in `after`, else NULL.
CREATE OR REPLACE MACRO _side(before, after, at_time, service, env, policy_id, tool) AS
    CASE WHEN _selected(before, at_time, service, env, policy_id, tool) THEN 0
         WHEN _selected(after, at_time, service, env, policy_id, tool) THEN 1 END::TINYINT;

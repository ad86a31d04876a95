-- Questions group by all their dimensions at once. `chosen` is the list that the user asked for, bound
-- as $by: any other dimension is NULL throughout, and so splits nothing.
CREATE OR REPLACE MACRO _by(chosen, dimension, value) AS
    CASE WHEN list_contains(chosen::VARCHAR[], dimension) THEN value END;

-- The newest reading of each file.
CREATE OR REPLACE VIEW _current_sources AS
FROM raw_sources QUALIFY source_id = max(source_id) OVER (PARTITION BY path);

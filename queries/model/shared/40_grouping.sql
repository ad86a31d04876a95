-- A question groups by all its dimensions at once, each in a column `by_<dimension>`. `chosen` is the list that
-- the user asked for, bound as $by: any other dimension is NULL throughout, and so splits nothing.
CREATE OR REPLACE MACRO _by(chosen, dimension, value) AS
    CASE WHEN list_contains(chosen::VARCHAR[], dimension) THEN value END;

-- Nearly every question joins the cohorts, and a table takes less time to plan than the view.
CREATE OR REPLACE TABLE _resource_values AS FROM _resources;

-- Resources with the same values of the chosen attributes are one cohort. Those with none are left out.
CREATE OR REPLACE MACRO _cohorts(chosen) AS TABLE
SELECT resource_id, min(resource_id) OVER (PARTITION BY "values") AS by_cohort, "values"
FROM (SELECT resource_id, list_transform(chosen::VARCHAR[], lambda name: named[name]) AS "values" FROM _resource_values)
WHERE list_count("values") > 0;

-- The rows of `source`, with the dimensions that questions share. Select those as COLUMNS('^by_').
-- `source` names a view or a CTE that has time, conversation, policy_id and resource_id.
CREATE OR REPLACE MACRO _split(source, chosen) AS TABLE
SELECT r.*, _by(chosen, 'policy', r.policy_id) AS by_policy, _by(chosen, 'conversation', r.conversation) AS by_conversation,
       _by(chosen, 'hour', date_trunc('hour', r.time)) AS by_hour, _by(chosen, 'day', r.time::DATE) AS by_day,
       _by(chosen, 'week', date_trunc('week', r.time)::DATE) AS by_week, c.by_cohort
FROM query_table(source) AS r
LEFT JOIN _cohorts(chosen) AS c USING (resource_id);

-- The newest reading of each file.
CREATE OR REPLACE VIEW _current_sources AS
FROM raw_sources QUALIFY source_id = max(source_id) OVER (PARTITION BY path);

-- The side of a comparison that a row is on: 0 in the scope `before`, 1 in `after`, else NULL.
CREATE OR REPLACE MACRO _side(before, after, at_time, resource_id, policy_id, tool) AS
    CASE WHEN _selected(before, at_time, resource_id, policy_id, tool) THEN 0
         WHEN _selected(after, at_time, resource_id, policy_id, tool) THEN 1 END::TINYINT;

-- From 0 for Monday 00:00 UTC to 167, and 168 where the time is unknown. The epoch began on a Thursday.
CREATE OR REPLACE MACRO _hour_of_week(at_time) AS coalesce((epoch_us(at_time) // 3600000000 + 72) % 168, 168)::UTINYINT;

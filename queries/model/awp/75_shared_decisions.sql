-- AWP's rows of `decisions`. A call that was let through and then failed was allowed. AWP times no check.
CREATE OR REPLACE TABLE _awp_decisions AS
SELECT c.time, epoch_ns(c.time)::UBIGINT AS time_ns, r.root_run_id AS conversation,
       c.run_id AS trajectory, c.tool,
       CASE c.refused WHEN true THEN 'denied' WHEN false THEN 'allowed' ELSE 'unknown' END AS outcome,
       NULL::DOUBLE AS duration_s,
       CASE WHEN conversation IS NOT NULL
            THEN row_number() OVER (PARTITION BY conversation ORDER BY c.time, c.run_id, c.line, c.record) END AS depth,
       r.service, r.env, r.resource_id
FROM awp_tool_calls AS c
LEFT JOIN awp_runs AS r USING (run_id);

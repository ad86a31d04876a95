-- AWP's spans: those of the DAG engine, and those with the awp.* attributes that AWP documents.
CREATE OR REPLACE TABLE _awp_spans AS
WITH own AS MATERIALIZED (
    SELECT trace, span, parent, _timestamp(start_ns) AS time, _timestamp(end_ns) AS end_time,
           _seconds(start_ns, end_ns) AS duration_s, status_code = 2 AS failed, events, service, env, resource_id,
           concat(_trace_hex(trace), ':', _span_hex(span), ':', identity) AS record, format = 'awp' AS is_dag,
           coalesce(other['awp.run.id'], resource['awp.run.id']) AS run_id,
           coalesce(other['awp.workflow.name'], resource['awp.workflow.name']) AS workflow,
           coalesce(other['awp.agent.id'], other['agent_id']) AS agent, other['awp.agent.role'] AS role,
           other['awp.tool.name'] AS tool, lower(other['awp.tool.status']) AS tool_status,
           other['appalens.failure'] AS failure, other['awp.llm.model'] AS model,
           _count(other['awp.llm.tokens.input']) AS prompt_tokens,
           _count(other['awp.llm.tokens.output']) AS completion_tokens,
           _number(other['awp.budget.reserved.tokens']) AS reserved_tokens,
           _number(other['awp.budget.reserved.workers']) AS reserved_workers,
           CASE WHEN other['awp.tool.name'] IS NOT NULL THEN 'tool'
                WHEN model IS NOT NULL OR coalesce(prompt_tokens, completion_tokens) IS NOT NULL THEN 'model'
                WHEN agent IS NOT NULL THEN 'agent' ELSE 'workflow' END AS sort
    -- The test of the name spares reading the attributes of OpenAPPA's spans, which may be millions.
    FROM (FROM raw_spans WHERE NOT starts_with(coalesce(name, ''), 'appa.'))
    JOIN _origins USING (origin_id)
    WHERE run_id IS NOT NULL OR sort IN ('tool', 'model')
)
SELECT s.*, coalesce(s.agent, CASE WHEN p.run_id = s.run_id THEN p.agent END) AS worker,
       nullif(p.run_id, s.run_id) AS parent_run_id, p.agent AS parent_worker,
       -- The span that covers a whole run. An agent's span whose parent is not loaded is not that.
       s.parent IS NULL OR coalesce(p.run_id <> s.run_id, s.sort = 'workflow') AS is_root
FROM own AS s
LEFT JOIN own AS p ON p.trace = s.trace AND p.span = s.parent;

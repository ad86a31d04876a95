-- acp-runtime reports each turn, tool call and permission request as several logs and, where the host has a
-- tracer, again as a span. Both signals get one shape here, so that either is enough and neither counts twice.
CREATE OR REPLACE TABLE _acp_records AS
WITH both_signals AS (
    -- `context` is the span that a log would name: for a tool call or a permission request, the turn's.
    SELECT true AS is_span, name, trace, if(name IN ('acp.tool', 'acp.permission'), parent, span) AS context,
           start_ns AS time_ns, end_ns, status_code = 2 AS failed, other AS a, origin_id, identity,
           list_filter(events, lambda e: e.name = 'exception')[-1].other['exception.type'] AS error_type, span
    FROM raw_spans
    WHERE starts_with(name, 'acp.')
    UNION ALL
    SELECT false, event_name, trace, span, coalesce(time_ns, observed_ns), NULL, ends_with(event_name, '.failed'),
           other, origin_id, identity, other['exception.type'], span
    FROM raw_logs
    WHERE starts_with(event_name, 'acp.')
), typed AS (
    SELECT is_span, name, trace, context, time_ns, end_ns, failed, error_type, identity, o.format, o.service, o.env, o.resource_id,
           concat(_trace_hex(trace), ':', _span_hex(span), ':', identity) AS record,
           a['acp.session.id'] AS session_id, a['acp.turn.id'] AS turn_id, a['acp.agent.type'] AS agent_type,
           a['acp.session.reused'] = 'true' AS reused,
           a['acp.operation.id'] AS operation_id, a['acp.permission.id'] AS permission_id,
           coalesce(a['acp.operation.kind'], a['acp.permission.kind']) AS kind,
           a['acp.operation.phase'] AS phase, a['acp.operation.target.type'] AS target_type,
           coalesce(a['acp.permission.decision'], a['acp.operation.outcome'], a['acp.turn.outcome']) AS outcome,
           a['acp.protocol.method'] AS method, a['acp.protocol.id'] AS request_id,
           a['acp.turn.stop_reason'] AS stop_reason, a['acp.usage.per_model_call'] IS NOT NULL AS is_per_model_call,
           _count(a['acp.usage.input_tokens']) AS input_tokens,
           _count(a['acp.usage.output_tokens']) AS output_tokens,
           _count(a['acp.usage.thought_tokens']) AS thought_tokens,
           _count(a['acp.usage.cached_read_tokens']) AS cached_read_tokens,
           _count(a['acp.usage.cached_write_tokens']) AS cached_write_tokens,
           _count(a['acp.usage.total_tokens']) AS total_tokens,
           _count(a['acp.usage.context_used_tokens']) AS context_used_tokens,
           _count(a['acp.usage.context_window_tokens']) AS context_window_tokens,
           -- Decimal, so that differences add up.
           try_cast(coalesce(a['acp.usage.cost_usd'], a['acp.usage.cost']) AS DECIMAL(22, 10)) AS amount,
           if(a['acp.usage.cost_usd'] IS NOT NULL, 'USD', a['acp.usage.cost_currency']) AS currency
    FROM both_signals JOIN _origins AS o USING (origin_id)
)
SELECT * EXCLUDE (amount, currency), CASE WHEN amount >= 0 THEN amount END AS cost,
       CASE WHEN amount >= 0 THEN currency END AS cost_currency
FROM typed
WHERE name <> 'acp.protocol.message' OR method = 'session/prompt' OR stop_reason IS NOT NULL
   OR coalesce(total_tokens, input_tokens, context_used_tokens, amount) IS NOT NULL;

-- A turn as its own records show it.
CREATE OR REPLACE TABLE _acp_turn_times AS
SELECT turn_id, min(session_id) AS session_id, min(agent_type) AS agent_type,
       min(service) AS service, min(env) AS env, max(resource_id) AS resource_id, bool_or(is_span) AS has_span,
       coalesce(min(time_ns) FILTER (is_span), min(time_ns) FILTER (name = 'acp.turn.queued')) AS queued_ns,
       coalesce(queued_ns, min(time_ns)) AS time_ns,
       min(time_ns) FILTER (name = 'acp.turn.started') AS started_ns,
       coalesce(max(end_ns), min(time_ns) FILTER (starts_with(name, 'acp.turn.') AND outcome IS NOT NULL)) AS ended_ns,
       coalesce(min(outcome) FILTER (starts_with(name, 'acp.turn')),
                if(bool_and(name = 'acp.turn.queued'), 'coalesced', 'unfinished')) AS outcome,
       min(error_type) FILTER (name IN ('acp.turn', 'acp.turn.failed')) AS error_type
FROM _acp_records
WHERE turn_id IS NOT NULL AND (name = 'acp.turn' OR NOT is_span)
GROUP BY turn_id;

-- The records of tool calls and permission requests, with their turn. Their ids restart in each turn, and
-- their spans name it only as the parent. `turn_key` stands in where no record of that parent was loaded.
CREATE OR REPLACE VIEW _acp_turn_parts AS
WITH turn_spans AS (
    SELECT trace, context, min(turn_id) AS turn_id
    FROM _acp_records
    WHERE turn_id IS NOT NULL AND name <> 'acp.protocol.message'
    GROUP BY ALL
)
SELECT r.* REPLACE (t.turn_id AS turn_id, t.session_id AS session_id),
       coalesce(t.turn_id, concat(r.trace, ':', r.context)) AS turn_key,
       starts_with(r.name, 'acp.permission') AS is_permission
FROM _acp_records AS r
LEFT JOIN turn_spans AS parent USING (trace, context)
LEFT JOIN _acp_turn_times AS t ON t.turn_id = coalesce(r.turn_id, parent.turn_id)
WHERE starts_with(r.name, 'acp.tool') OR starts_with(r.name, 'acp.permission');

-- APPA writes each event twice, as a log and as an event on its span, and either copy can be lost.
-- This file finds both. Temporary tables carry the rows to the later files, and 25_own_records/ adds to them.

-- The members of a list printed by Rust ({"a", "b"}), as JSON, or by Python.
CREATE OR REPLACE MACRO _members(text) AS
    CASE WHEN text IN ('[]', '{}') THEN [] ELSE regexp_extract_all(text, '[^\s,"''\[\]{}()]+') END;

-- A duration in seconds, or NULL where the text is none.
CREATE OR REPLACE MACRO _duration(text) AS
    CASE WHEN try_cast(text AS DOUBLE) BETWEEN 0 AND 1e12 THEN try_cast(text AS DOUBLE) END;

CREATE OR REPLACE TABLE _span_period AS
SELECT min(start_ns) AS start_ns, max(end_ns) FILTER (end_ns < 9223372036854775807) + 1000000000::UBIGINT AS end_ns
FROM raw_spans
WHERE name = 'appa.policy.check' OR name = 'appa.hook';

-- A log that lost its ids cannot be matched to a span. In a period that spans cover it is left out,
-- as it would count a second time.
CREATE OR REPLACE TEMP VIEW _appa_logs AS
SELECT l.trace, l.span, coalesce(l.time_ns, l.observed_ns) AS time_ns, l.event, nullif(l.root, '') AS root,
       l.tool, l.outcome, l.offer_ids, l.duration_seconds, l.hook_event, l.other, l.origin_id, l.fidelity
FROM raw_logs AS l, _span_period AS p
WHERE l.trace IS NOT NULL AND l.span IS NOT NULL
   OR (coalesce(l.time_ns, l.observed_ns) BETWEEN p.start_ns AND p.end_ns) IS NOT TRUE;

CREATE OR REPLACE TEMP VIEW _appa_span_events AS
SELECT trace, span, coalesce(e.time_ns, end_ns) AS time_ns, e.event, nullif(e.root, '') AS root,
       e.outcome, e.hook_event, e.other, origin_id, fidelity
FROM (SELECT trace, span, end_ns, origin_id, fidelity, unnest(events) AS e FROM raw_spans);

-- Every event but the decisions and hooks, once. A span can hold several equal failures, and back ends
-- round the times that tell them apart. So each copy of a span numbers its own, and the nth is kept once.
CREATE OR REPLACE TEMP TABLE _rare_events AS
WITH copies AS (
    SELECT trace, span, time_ns, event, root, outcome, other, origin_id, fidelity, true AS is_log
    FROM _appa_logs
    WHERE event IN ('appa.external.completed', 'appa.remedy.completed', 'appa.runtime.failure', 'appa.yell.report')
    UNION ALL
    SELECT trace, span, time_ns, event, root, outcome, other, origin_id, fidelity, false
    FROM _appa_span_events
    WHERE event IN ('appa.external.completed', 'appa.remedy.completed', 'appa.runtime.failure', 'appa.yell.report')
), typed AS (
    SELECT * EXCLUDE (other),
           coalesce(other['appa.external.name'], other['appa.offer.id'], other['appa.report.id']) AS subject,
           other['appa.external.role'] AS role, other['appa.component'] AS component,
           nullif(other['appa.error.type'], '') AS error_type, other['appa.operation'] AS operation,
           _duration(other['appa.duration.ms']) / 1000 AS duration_s,
           other['appa.report.source'] AS source, other['appa.report.message'] AS message,
           CASE WHEN event = 'appa.runtime.failure' THEN concat_ws(' ', component, error_type, operation) END AS fault,
           -- Only the stderr log tells these.
           NULL::VARCHAR AS tool, NULL::VARCHAR AS policy_id, NULL::VARCHAR AS check_outcome, NULL::VARCHAR AS machine
    FROM copies
), numbered AS (
    SELECT *, row_number() OVER (PARTITION BY trace, span, event, fault, is_log, origin_id ORDER BY time_ns) AS nth
    FROM typed
    WHERE fault IS NOT NULL
    UNION ALL
    SELECT *, 1 FROM typed WHERE fault IS NULL
)
SELECT * EXCLUDE (fidelity, is_log, fault, nth) FROM numbered WHERE trace IS NULL OR span IS NULL
UNION ALL
SELECT * EXCLUDE (fidelity, is_log, fault, nth) FROM numbered WHERE trace IS NOT NULL AND span IS NOT NULL
QUALIFY row_number() OVER (
    PARTITION BY trace, span, event, fault, nth
    -- Tempo cuts a text at 2,048 bytes, so a copy of that length comes last.
    ORDER BY (strlen(message) BETWEEN 2045 AND 2048) IS TRUE, fidelity DESC, is_log DESC, time_ns, origin_id
) = 1;

CREATE OR REPLACE TEMP TABLE _external_spans AS
SELECT trace, span, parent, start_ns, end_ns, nullif(root, '') AS root, outcome,
       other['appa.external.name'] AS name, origin_id, NULL::VARCHAR AS machine
FROM raw_spans
WHERE raw_spans.name = 'appa.external.call';

CREATE OR REPLACE TEMP VIEW _exported_hooks AS
WITH logged AS NOT MATERIALIZED (
    SELECT * FROM _appa_logs WHERE event = 'appa.hook.completed'
)
SELECT trace, time_ns, root, hook_event, outcome, origin_id FROM logged
UNION ALL
SELECT trace, time_ns, root, hook_event, outcome, origin_id
FROM _appa_span_events ANTI JOIN logged USING (trace, span)
WHERE event = 'appa.hook.completed';

-- What only the runtime's own records show: further hooks, and the machine on which each conversation ran.
CREATE OR REPLACE TEMP TABLE _stderr_hooks (time_ns UBIGINT, root VARCHAR, hook_event VARCHAR, outcome VARCHAR, machine VARCHAR);
CREATE OR REPLACE TEMP TABLE _conversation_machines (conversation VARCHAR, machine VARCHAR);

-- The checks whose span or decision log says that it was sampled, with the chance that it had of being kept.

-- OpenTelemetry's rejection threshold: up to 14 hex digits, read as a fraction. NULL for any other text.
CREATE OR REPLACE MACRO _chance_above(threshold) AS
    CASE WHEN regexp_full_match(threshold, '[0-9a-fA-F]{1,14}')
         THEN (2::BIGINT << 55) - try_cast('0x' || rpad(threshold, 14, '0') AS BIGINT) END / 2 ** 56;

CREATE OR REPLACE MACRO _declared_chance(attributes) AS coalesce(
    _chance_above(regexp_extract(attributes['w3c.tracestate'], '(?:^|,)\s*ot=(?:[^,]*;)?th:(\w+)', 1)),
    -- The earlier draft of the same field gives a power of two.
    0.5 ** try_cast(regexp_extract(attributes['w3c.tracestate'], '(?:^|,)\s*ot=(?:[^,]*;)?p:(\d\d?)\b', 1) AS INTEGER),
    _chance_above(attributes['sampling.threshold']),
    CASE WHEN attributes['sampler.type'] = 'probabilistic' THEN try_cast(attributes['sampler.param'] AS DOUBLE) END
);

CREATE OR REPLACE TABLE _declared_samples AS
SELECT trace, span, min(chance) FILTER (is_span) AS span_chance, min(chance) FILTER (NOT is_span) AS log_chance
FROM (
    SELECT trace, span, true AS is_span, _declared_chance(other) AS chance
    FROM raw_spans
    WHERE name = 'appa.policy.check' AND cardinality(other) > 0
    UNION ALL
    SELECT trace, span, false, _declared_chance(other)
    FROM raw_logs
    WHERE event = 'appa.policy.decision' AND cardinality(other) > 0
)
WHERE chance > 0 AND chance < 1
GROUP BY trace, span;

-- Store format 1: the records as they were read. Everything in model/ is derived from these tables.
--
-- Ids are binary to save space: _trace_hex and _span_hex give their text. Times are epoch nanoseconds.
-- Attribute values are canonical text. APPA's most frequent attributes have columns of their own and
-- are not repeated in `other`. Two rows are copies of one record when `identity` (with `trace` and
-- `span`, where the table has them) is equal; only the copy of the highest `fidelity` is kept.

CREATE TABLE meta (key VARCHAR, value VARCHAR);

-- One reading of one file. A file that changed and was read again has a row for each reading.
CREATE TABLE raw_sources (
    source_id INTEGER, path VARCHAR, signature VARCHAR, format VARCHAR, bytes BIGINT, loaded_at TIMESTAMP,
    spans BIGINT, logs BIGINT, metric_points BIGINT, documents BIGINT, rejected BIGINT,
    warnings VARCHAR[], skipped VARCHAR
);

-- Parts of large files that loaded without fault, by a hash of their bytes, the readers' version and the
-- options. A file that grew or was renamed is decoded only where it differs.
CREATE TABLE raw_parts (
    digest VARCHAR, formats VARCHAR[], lines BIGINT, spans BIGINT, logs BIGINT, metric_points BIGINT
);

-- Records that could not be read. `digest` is equal for two copies of one bad record.
CREATE TABLE raw_rejects (source_id INTEGER, line BIGINT, "offset" BIGINT, reason VARCHAR, digest VARCHAR);

-- A resource and scope, as one format gave them.
CREATE TABLE raw_origins (
    origin_id UBIGINT, format VARCHAR, resource MAP(VARCHAR, VARCHAR),
    scope_name VARCHAR, scope_version VARCHAR, scope_attributes MAP(VARCHAR, VARCHAR)
);

CREATE TABLE raw_spans (
    trace UUID, span UBIGINT, parent UBIGINT, name VARCHAR, kind INTEGER, start_ns UBIGINT, end_ns UBIGINT,
    status_code INTEGER, status_message VARCHAR,
    root VARCHAR, trajectory VARCHAR, tool VARCHAR, call_id VARCHAR, outcome VARCHAR, policy_id VARCHAR,
    gaps VARCHAR, narrowing VARCHAR, other MAP(VARCHAR, VARCHAR),
    events STRUCT(
        time_ns UBIGINT, name VARCHAR, event VARCHAR, root VARCHAR, tool VARCHAR, outcome VARCHAR,
        offer_ids VARCHAR, duration_seconds VARCHAR, hook_event VARCHAR, other MAP(VARCHAR, VARCHAR)
    )[],
    links VARCHAR, origin_id UBIGINT, identity VARCHAR, fidelity UTINYINT, source_id INTEGER
);

-- `position` orders the logs of one file that have no id, since their times often tie.
CREATE TABLE raw_logs (
    trace UUID, span UBIGINT, time_ns UBIGINT, observed_ns UBIGINT, event_name VARCHAR,
    severity_number INTEGER, severity_text VARCHAR, body VARCHAR,
    event VARCHAR, root VARCHAR, tool VARCHAR, outcome VARCHAR, offer_ids VARCHAR, duration_seconds VARCHAR,
    hook_event VARCHAR, other MAP(VARCHAR, VARCHAR),
    position BIGINT, origin_id UBIGINT, identity VARCHAR, fidelity UTINYINT, source_id INTEGER
);

-- `stream` is a hash of resource, scope, name, unit, type and attributes.
CREATE TABLE raw_metric_points (
    stream VARCHAR, name VARCHAR, type VARCHAR, unit VARCHAR, temporality VARCHAR, monotonic BOOLEAN,
    start_ns UBIGINT, time_ns UBIGINT, flags UINTEGER,
    value DOUBLE, count UBIGINT, sum DOUBLE, min DOUBLE, max DOUBLE, bounds DOUBLE[], bucket_counts UBIGINT[],
    scale INTEGER, zero_count UBIGINT, zero_threshold DOUBLE,
    positive_offset INTEGER, positive_counts UBIGINT[], negative_offset INTEGER, negative_counts UBIGINT[],
    quantiles DOUBLE[], quantile_values DOUBLE[], attributes MAP(VARCHAR, VARCHAR),
    origin_id UBIGINT, identity VARCHAR, fidelity UTINYINT, source_id INTEGER
);

-- Records that are no span, log or metric point, audit verdicts among them. `data` is JSON text, and
-- `position` the line on which the record starts.
CREATE TABLE raw_documents (
    producer VARCHAR, kind VARCHAR, subject VARCHAR, time_ns UBIGINT, position BIGINT, data VARCHAR,
    identity VARCHAR, fidelity UTINYINT, source_id INTEGER
);

-- Prompts, replies and the like, kept only on request. `record` is the `record` of a row in the view
-- `spans` or `logs`, or the `identity` of a document.
CREATE TABLE raw_content (
    signal VARCHAR, record VARCHAR, field VARCHAR, text VARCHAR,
    identity VARCHAR, fidelity UTINYINT, source_id INTEGER
);

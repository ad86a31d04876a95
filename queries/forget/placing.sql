-- A record that states no conversation takes that of the records around it, where they agree on one.

-- One producer can run inside another and carry its tags. The innermost counts: OpenAPPA, then acp-runtime.
CREATE OR REPLACE TEMP TABLE _named AS
WITH of_appa AS NOT MATERIALIZED (
    FROM _stated WHERE producer = 'appa'
), of_others AS (
    FROM (FROM _stated WHERE producer <> 'appa') ANTI JOIN of_appa USING (kind, row_id)
    QUALIFY row_number() OVER (PARTITION BY kind, row_id ORDER BY conversation IS NULL, producer) = 1
)
FROM _stored_records LEFT JOIN (FROM of_appa UNION ALL FROM of_others) USING (kind, row_id);

DROP TABLE _stated;

CREATE OR REPLACE TEMP TABLE _traces AS
SELECT trace, min(conversation) AS conversation, min(conversation) <> max(conversation) AS is_shared
FROM (SELECT trace, conversation FROM _named UNION ALL FROM _paired_traces)
WHERE trace IS NOT NULL AND conversation IS NOT NULL
GROUP BY trace;

-- A host can run several conversations in one trace. There the nearest span above decides.
CREATE OR REPLACE TEMP TABLE _shared_spans AS
WITH RECURSIVE spans AS MATERIALIZED (
    SELECT trace, span, min(parent) AS parent, count(DISTINCT conversation) AS conversations, min(conversation) AS conversation
    FROM _named
    WHERE span IS NOT NULL AND trace IN (SELECT trace FROM _traces WHERE is_shared)
    GROUP BY ALL
), below AS (
    SELECT trace, span, conversation FROM spans WHERE conversations = 1
    UNION
    SELECT s.trace, s.span, above.conversation
    FROM spans AS s JOIN below AS above ON above.trace = s.trace AND above.span = s.parent
    WHERE s.conversations = 0
)
FROM below;

CREATE OR REPLACE TEMP VIEW _placed_by_trace AS
SELECT r.* REPLACE (coalesce(r.conversation, s.conversation, t.conversation) AS conversation)
FROM _named AS r
LEFT JOIN _shared_spans AS s USING (trace, span)
LEFT JOIN (FROM _traces WHERE NOT is_shared) AS t USING (trace);

CREATE OR REPLACE TEMP TABLE _links AS
SELECT link, min(conversation) AS conversation
FROM _placed_by_trace
WHERE link IS NOT NULL
GROUP BY link
HAVING min(conversation) = max(conversation);

CREATE OR REPLACE TEMP TABLE _records AS
SELECT r.* REPLACE (coalesce(r.conversation, l.conversation) AS conversation)
FROM _placed_by_trace AS r LEFT JOIN _links AS l USING (link);

DROP VIEW _placed_by_trace;
DROP TABLE _links;
DROP TABLE _shared_spans;
DROP TABLE _traces;
DROP TABLE _named;

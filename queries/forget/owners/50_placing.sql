-- A record that states no conversation takes that of the records around it, where they agree on one.

-- One producer can run inside another and carry its tags. The innermost counts: OpenAPPA, then acp-runtime.
UPDATE _records AS r
SET producer = s.producer, name = s.name, conversation = s.conversation, link = s.link
FROM (
    FROM _stated
    QUALIFY row_number() OVER (PARTITION BY kind, row_id ORDER BY conversation IS NULL, producer <> 'appa', producer) = 1
) AS s
WHERE r.kind = s.kind AND r.row_id = s.row_id;

DROP TABLE _stated;

-- A host can run several conversations in one trace. There the nearest span above decides.
CREATE OR REPLACE TEMP TABLE _traces AS
SELECT trace, min(conversation) AS conversation, min(conversation) <> max(conversation) AS is_shared
FROM _records
WHERE trace IS NOT NULL AND conversation IS NOT NULL
GROUP BY trace;

UPDATE _records AS r
SET conversation = placed.conversation
FROM (
    WITH RECURSIVE spans AS MATERIALIZED (
        SELECT trace, span, min(parent) AS parent, count(DISTINCT conversation) AS conversations,
               min(conversation) AS conversation
        FROM _records
        WHERE span IS NOT NULL AND trace IN (SELECT trace FROM _traces WHERE is_shared)
        GROUP BY ALL
    ), below AS (
        SELECT trace, span, conversation FROM spans WHERE conversations = 1
        UNION
        SELECT s.trace, s.span, above.conversation
        FROM spans AS s JOIN below AS above ON above.trace = s.trace AND above.span = s.parent
        WHERE s.conversations = 0
    )
    FROM below
) AS placed
WHERE r.conversation IS NULL AND r.trace = placed.trace AND r.span = placed.span;

UPDATE _records AS r
SET conversation = t.conversation
FROM _traces AS t
WHERE r.conversation IS NULL AND r.trace = t.trace AND NOT t.is_shared;

DROP TABLE _traces;

UPDATE _records AS r
SET conversation = l.conversation
FROM (
    SELECT link, min(conversation) AS conversation FROM _records GROUP BY link HAVING min(conversation) = max(conversation)
) AS l
WHERE r.conversation IS NULL AND r.link = l.link;

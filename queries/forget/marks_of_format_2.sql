-- Format 2 marked records by their plain identities, and an upgrade cannot key a mark. So where a record that is
-- being imported has such a mark, the mark of its keyed identity is added for this import.
INSERT INTO _marks
WITH identified AS (
    SELECT 'record' AS kind, concat(_trace_hex(trace::UUID), ':', _span_hex(span), ':', identity) AS plain
    FROM (SELECT trace, span, identity FROM incoming_spans UNION ALL SELECT trace, span, identity FROM incoming_logs)
    WHERE contains(identity, ':')
    UNION ALL
    SELECT unnest(['record', 'awp']), unnest([identity, split_part(identity, '@', 1)]) FROM incoming_documents
)
SELECT _mark(kind, _keyed_identity(plain)) FROM identified WHERE _mark(kind, plain) IN (FROM _marks);

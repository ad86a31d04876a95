-- Peer: one question, the number of denials and the p95, straight from the traces file. It reads only the
-- fields that it needs, and counts a batch that was sent twice twice.
SELECT countIf(arrayFirst(a -> a.key = 'appa.outcome', span.attributes).value.stringValue = 'denied'),
       quantileExactInclusive(0.95)((span.endTimeUnixNano - span.startTimeUnixNano) / 1e9)
FROM file({traces:String}, JSONEachRow, 'resourceSpans Array(Tuple(scopeSpans Array(Tuple(spans Array(Tuple(
    name String, startTimeUnixNano UInt64, endTimeUnixNano UInt64,
    attributes Array(Tuple(key String, value Tuple(stringValue String)))
))))))')
ARRAY JOIN arrayFlatten(arrayMap(g -> arrayMap(s -> s.spans, g.scopeSpans), resourceSpans)) AS span
WHERE span.name = 'appa.policy.check';

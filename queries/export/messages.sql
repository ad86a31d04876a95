-- Each text of an agent's report that the store has. A copy in a span event may have been cut short.
SELECT DISTINCT message
FROM (
    SELECT message FROM _reports
    UNION ALL
    SELECT other['appa.report.message'] FROM raw_logs
    UNION ALL
    SELECT unnest(list_transform(events, lambda event: event.other['appa.report.message'])) FROM raw_spans
    UNION ALL
    SELECT try(data ->> '$.message') FROM raw_documents WHERE kind = 'yell_report'
)
WHERE message IS NOT NULL;

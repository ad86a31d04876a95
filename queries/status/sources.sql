-- Each file as it was last read. `count` is the records read from it, new or not.
SELECT path AS name, spans + logs + metric_points + documents AS count, path AS file,
       concat_ws('; ', nullif(format, ''), 'skipped: ' || skipped,
                 CASE WHEN rejected > 0 THEN rejected || ' rejected' END) AS detail
FROM _current_sources
ORDER BY path;

-- The records that go: those of `_chosen_conversations`, the `_chosen_strays`, and those that several
-- conversations share, once the last of them goes. Their marks are added to `_marks`.
CREATE OR REPLACE TEMP MACRO _is_chosen(id) AS id IN (SELECT conversation FROM _chosen_conversations);

CREATE OR REPLACE TEMP TABLE _gone AS
WITH placed AS NOT MATERIALIZED (
    SELECT trace, link, _is_chosen(conversation) AS is_chosen FROM _records WHERE conversation IS NOT NULL
), traces AS (
    SELECT trace, bool_and(is_chosen) AS trace_goes FROM placed GROUP BY trace
), links AS (
    SELECT link, bool_and(is_chosen) AS link_goes FROM placed GROUP BY link
)
SELECT r.*, trace_goes IS NOT FALSE AND trace IS NOT NULL AS with_trace, link_goes
FROM _records AS r
LEFT JOIN traces USING (trace)
LEFT JOIN links USING (link)
LEFT JOIN _chosen_strays AS stray USING (kind, row_id)
WHERE stray.row_id IS NOT NULL OR if(conversation IS NULL, coalesce(trace_goes, link_goes), _is_chosen(conversation));

CREATE OR REPLACE TEMP TABLE _new_marks AS
WITH ids AS (
    SELECT _mark('id', id) AS mark, e.* EXCLUDE (conversation) REPLACE (if(id = conversation, checks, NULL) AS checks),
           false AS went_on
    FROM (SELECT DISTINCT conversation, unnest([name, conversation]) AS id FROM _gone)
    LEFT JOIN _endings AS e USING (conversation)
), others AS (
    SELECT _mark('trace', trace) AS mark FROM (SELECT DISTINCT trace FROM _gone WHERE with_trace)
    UNION SELECT link FROM _gone WHERE link_goes
    UNION SELECT unnest([record, moment]) FROM _gone WHERE name IS NULL AND NOT with_trace
    UNION SELECT arg_min(record, (time_ns, record)) FROM _gone WHERE name IS NOT NULL GROUP BY conversation, kind, source_id
)
FROM (FROM ids UNION ALL BY NAME FROM others) ANTI JOIN _marks USING (mark)
WHERE mark IS NOT NULL;

INSERT INTO _marks SELECT mark FROM _new_marks;

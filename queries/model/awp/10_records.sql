-- AWP's records with their fields as columns. ingest/formats/awp/shapes.py says which kind has which field.
CREATE OR REPLACE TABLE _awp_records AS
SELECT subject AS run_id, kind, _timestamp(time_ns) AS time, position, identity, source_id, data,
       unnest(from_json(data, '{
           "iteration": "BIGINT", "worker": "VARCHAR", "workflow": "VARCHAR", "folder": "VARCHAR",
           "parent_run_id": "VARCHAR", "parent_worker": "VARCHAR", "sub_run_id": "VARCHAR",
           "status": "VARCHAR", "reason": "VARCHAR", "failure": "VARCHAR", "event": "VARCHAR", "tool": "VARCHAR",
           "confidence": "DOUBLE", "score": "DOUBLE", "action": "VARCHAR", "duration_ms": "DOUBLE"
       }'))
FROM raw_documents
WHERE producer = 'awp'
-- A record from a file that had left its folder gives way to the same record with its run.
QUALIFY subject IS NOT NULL OR count(subject) OVER (PARTITION BY split_part(identity, '@', 1)) = 0;

-- A field that has no column. Redaction can leave text where a number was.
CREATE OR REPLACE MACRO _awp_count(data, field) AS _count(data ->> field);
CREATE OR REPLACE MACRO _awp_number(data, field) AS _number(data ->> field);
CREATE OR REPLACE MACRO _awp_flag(data, field) AS try_cast(data ->> field AS BOOLEAN);

-- A row from a file that had left its folder takes the run of the same event in another `source`: one with the
-- same `likeness`, written at that moment. The two then count as copies.
CREATE OR REPLACE MACRO _awp_adopted(reports) AS TABLE
WITH twins AS (
    SELECT stray.record, arg_min(placed.run_id, (abs(epoch(stray.time - placed.time)), placed.run_id)) AS twin_run
    FROM query_table(reports) AS stray
    JOIN query_table(reports) AS placed USING (likeness)
    WHERE stray.run_id IS NULL AND placed.run_id IS NOT NULL AND stray.source <> placed.source
      AND abs(epoch(stray.time - placed.time)) < 0.1
    GROUP BY stray.record
)
SELECT * EXCLUDE (twin_run) REPLACE (coalesce(run_id, twin_run) AS run_id)
FROM query_table(reports) LEFT JOIN twins USING (record);

-- AWP writes most facts to several files, with no id. Of the rows that share a `fact`, keep those of one
-- `source`: the one that has the most, as the others may have been loaded earlier, and then the lowest.
CREATE OR REPLACE MACRO _awp_fullest(copies) AS TABLE
SELECT * EXCLUDE (fact, source, n)
FROM (SELECT *, count(*) OVER (PARTITION BY fact, source) AS n FROM query_table(copies))
QUALIFY rank() OVER (PARTITION BY fact ORDER BY n DESC, source) = 1;

CREATE OR REPLACE VIEW awp_records AS
SELECT run_id, kind, time, iteration, worker, position AS line, data::JSON AS data, identity AS record
FROM _awp_records
WHERE kind <> 'place';

COMMENT ON VIEW awp_records IS 'One record of an AWP file, without its content. Several records can state one fact: count facts in the other awp_ views.';
COMMENT ON COLUMN awp_records.run_id IS 'NULL where neither the record nor its path names the run.';
COMMENT ON COLUMN awp_records.kind IS 'event.CATEGORY, metric.NAME, or the sort of file: manifest, completion, tool_call, gate, llm_call, result, audit and so on.';
COMMENT ON COLUMN awp_records.time IS 'UTC; NULL where the record has none.';
COMMENT ON COLUMN awp_records.iteration IS 'Iteration of the delegation loop, from 1.';
COMMENT ON COLUMN awp_records.worker IS 'The worker or agent.';
COMMENT ON COLUMN awp_records.line IS 'Line on which the record starts. Orders the records of one file that have equal times.';
COMMENT ON COLUMN awp_records.data IS 'The fields that are not content.';
COMMENT ON COLUMN awp_records.record IS 'Key of this record in the view content.';

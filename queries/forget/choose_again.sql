-- What an import must leave out: the conversations and other records that have a mark. A conversation is
-- also known by one of its records, as redaction can change its id.
CREATE OR REPLACE TEMP TABLE _chosen_conversations AS
SELECT conversation
FROM (SELECT DISTINCT conversation, unnest([name, conversation]) AS id FROM _records WHERE conversation IS NOT NULL)
WHERE _mark('id', id) IN (FROM _marks)
UNION
SELECT conversation FROM _records WHERE name IS NOT NULL AND record IN (FROM _marks)
EXCEPT
SELECT conversation FROM _went_on WHERE by_age;

CREATE OR REPLACE TEMP TABLE _chosen_strays AS
SELECT kind, row_id
FROM _records
WHERE name IS NULL AND NOT EXISTS (FROM _went_on AS w WHERE by_age AND w.conversation = _records.conversation)
  AND (record IN (FROM _marks)
       OR conversation IS NULL AND (_mark('trace', trace) IN (FROM _marks) OR link IN (FROM _marks) OR moment IN (FROM _marks)));

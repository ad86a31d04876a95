-- What is remembered of a text. Stores keep these values, so they must never change.
CREATE OR REPLACE TEMP MACRO _mark(kind, text) AS md5_number_lower(kind || ':' || text);

-- The marks of all that was forgotten, where both the store and an import on its way in can read them.
CREATE OR REPLACE TEMP TABLE _marks AS SELECT mark FROM raw_forgotten WHERE (by_age AND went_on) IS NOT TRUE;
CREATE OR REPLACE TEMP TABLE _forgotten_ids AS FROM raw_forgotten WHERE quiet_from_ns IS NOT NULL;

-- choose.sql fills this for the conversations that it chooses.
CREATE OR REPLACE TEMP TABLE _endings AS
SELECT NULL::VARCHAR AS conversation, quiet_from_ns, checks, last_step, by_age FROM raw_forgotten LIMIT 0;

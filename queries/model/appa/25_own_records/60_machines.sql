-- Where the runtime's own records show on which machine a conversation ran, that holds for its telemetry too.
INSERT INTO _conversation_machines
SELECT root AS conversation, machine FROM _root_machines WHERE machine IS NOT NULL AND root IS NOT NULL;

UPDATE _external_spans SET machine = m.machine FROM _conversation_machines AS m WHERE m.conversation = root;
UPDATE _rare_events SET machine = m.machine FROM _conversation_machines AS m WHERE m.conversation = root;
UPDATE _traced_checks AS c SET machine = m.machine FROM _conversation_machines AS m
WHERE m.conversation = c.conversation AND c.machine IS NULL;

-- Hooks are many, and ../70_hooks.sql is the first to read them. So every origin of a log or span of a conversation is taken.
CREATE OR REPLACE TABLE _origins_on_machines AS
SELECT origin_id, machine FROM _traced_checks WHERE machine IS NOT NULL
UNION SELECT origin_id, machine FROM _rare_events WHERE machine IS NOT NULL
UNION SELECT origin_id, machine FROM raw_logs JOIN _conversation_machines ON conversation = root
UNION SELECT origin_id, machine FROM raw_spans JOIN _conversation_machines ON conversation = root;

DROP TABLE _root_machines;

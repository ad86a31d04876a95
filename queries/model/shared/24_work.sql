-- Traffic that need not make a decision, such as ACP's turns and AWP's top-level runs.
CREATE OR REPLACE VIEW _work AS
SELECT producer, time, conversation, resource_id FROM _gathered_work;

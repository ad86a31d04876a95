-- This producer's rows of `decisions`. `outcome` is allowed, denied, error, or another word for no decision.
CREATE OR REPLACE VIEW _acp_decisions AS
SELECT NULL::VARCHAR AS producer, NULL::TIMESTAMP AS time, NULL::UBIGINT AS time_ns,
       NULL::VARCHAR AS conversation, NULL::VARCHAR AS trajectory, NULL::VARCHAR AS tool,
       NULL::VARCHAR AS outcome, NULL::DOUBLE AS duration_s, NULL::BIGINT AS depth,
       NULL::VARCHAR AS service, NULL::VARCHAR AS env
WHERE false;

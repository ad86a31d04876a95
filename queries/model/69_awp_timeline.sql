-- This producer's events for `timeline`, other than its decisions. `position` orders equal times.
CREATE OR REPLACE VIEW _awp_timeline AS
SELECT NULL::VARCHAR AS conversation, NULL::TIMESTAMP AS time, NULL::BIGINT AS position,
       NULL::VARCHAR AS trajectory, NULL::VARCHAR AS event, NULL::VARCHAR AS name, NULL::VARCHAR AS outcome,
       NULL::DOUBLE AS duration_s, NULL::VARCHAR AS detail
WHERE false;

-- How many records of each source an import leaves out.
SELECT source_id, count(*) FROM _gone GROUP BY source_id;

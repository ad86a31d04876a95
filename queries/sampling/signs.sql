-- What the whole store holds of the two signs of a sample. This is far cheaper than tallies.sql.
SELECT (SELECT count(*) FROM _declared_samples) AS declared,
       (SELECT count(*) FROM _checks WHERE NOT has_span) AS without_span;

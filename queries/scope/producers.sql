-- The producers that have decisions in the store.
SELECT DISTINCT producer FROM decisions ORDER BY producer;

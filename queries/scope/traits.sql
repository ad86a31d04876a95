-- The values that the trait $trait has in the store.
SELECT DISTINCT trait[length($trait) + 2:] AS value
FROM (SELECT unnest(traits) AS trait FROM _traits)
WHERE starts_with(trait, $trait || '=')
ORDER BY value;

-- The store's format version, and a hash of the SQL that built its derived tables.
SELECT key, value FROM meta;

-- The current database, and the statement that makes $name the current one.
SELECT current_database(), format('USE "{}"', replace($name, '"', '""'));

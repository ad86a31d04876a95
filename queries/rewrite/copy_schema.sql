-- The statement that gives `_other` the tables, views and macros of the store, with no rows.
SELECT format('COPY FROM DATABASE "{}" TO _other (SCHEMA)', replace(current_database(), '"', '""'));

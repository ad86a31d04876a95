-- The marks of all that was forgotten, where both the store and an import on its way in can read them.
CREATE OR REPLACE TEMP TABLE _marks AS SELECT mark FROM raw_forgotten;

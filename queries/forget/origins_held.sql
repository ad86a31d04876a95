-- The origins that need no copying: with $is_import, those that the store has already.
CREATE OR REPLACE TEMP TABLE _origins_held AS SELECT origin_id FROM raw_origins WHERE $is_import;

-- Each distinct move of the event log, by the hash that steps.sql gives.
SELECT DISTINCT move, kind, closes, succeeded, softened, effects, label, tool FROM _moves;

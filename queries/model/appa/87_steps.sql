-- The event log as the policy commands walk it. `record` and `move` are hashes of all that a walk reads of
-- a row, so that the few distinct ones are decoded once.

CREATE OR REPLACE VIEW _check_records AS
SELECT hash(concat_ws(chr(31), policy_id, tool, 'label', label, 'effects', effects, 'reserved', reserved_effects,
                      'held', held, 'annotation', annotation, 'evidence', evidence, 'principal', principal,
                      'remedy', remedy, 'detail', detail)) AS record,
       *
FROM _logged_checks;

-- What happened between checks: the `ending` of the call `dispatch`, the `arrival` of a value from the
-- trajectory `sender` or from a `tool` that the provider ran, or the `fork` of a subagent from `sender`.
-- A call closes once, when its effects are committed or given up. What one row of the log says of one call
-- is one move.
CREATE OR REPLACE VIEW _moves AS
WITH parents AS (
    SELECT root, trajectory, step, other AS parent FROM _logged_facts WHERE kind = 'opened' AND outcome = 'subagent'
), of_calls AS (
    FROM _logged_facts
    WHERE dispatch IS NOT NULL AND (kind = 'admitted' OR (kind = 'closed' AND outcome <> 'indeterminate'))
    QUALIFY kind = 'admitted' OR step = min(step) OVER (PARTITION BY root, dispatch, kind)
), moves AS (
    SELECT root, min(trajectory) AS trajectory, max(step) AS step, 'ending' AS kind, dispatch,
           bool_or(kind = 'closed') AS closes, bool_or(kind = 'closed' AND outcome <> 'failure') AS succeeded,
           any_value(effects) FILTER (kind = 'closed') AS effects, arg_max(label, step) AS label,
           coalesce(bool_or(softened), false) AS softened
    FROM of_calls
    GROUP BY root, dispatch, step >> 20
    UNION ALL BY NAME
    SELECT f.root, f.trajectory, f.step, 'arrival' AS kind, f.effects, f.label, coalesce(f.softened, false) AS softened,
           CASE f.outcome WHEN 'child_return' THEN f.other WHEN 'resume' THEN p.parent END AS sender,
           CASE f.outcome WHEN 'provider_run' THEN f.other END AS tool
    FROM _logged_facts AS f
    ASOF LEFT JOIN parents AS p ON p.root = f.root AND p.trajectory = f.trajectory AND p.step <= f.step
    WHERE f.kind = 'admitted' AND f.dispatch IS NULL
    UNION ALL BY NAME
    SELECT root, trajectory, step, 'fork' AS kind, parent AS sender FROM parents
)
SELECT hash(concat_ws(chr(31), kind, closes, succeeded, softened, 'effects', effects, 'label', label, 'tool', tool)) AS move, *
FROM moves;

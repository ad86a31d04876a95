-- The conversations as the policy commands walk them, whichever producer and file they came from. A row is a call, or
-- one of the other steps that policy/calls.py describes. A producer leaves out the columns that it knows nothing of.
CREATE OR REPLACE VIEW _steps AS
SELECT producer, conversation,
       kind,        -- call, call_ended, value_received or subagent_started
       trajectory,  -- the agent whose step it is; the main one has the conversation's id
       depth,       -- a call's place in the conversation; any other step follows the call with this depth
       rank,        -- orders the other steps that follow one call
       sender,      -- the trajectory from which a value comes, or which starts the subagent
       call_depth,  -- ties a call to the steps that end it
       tool,        -- of a call, or of a value that the provider's own tool gave
       succeeded,   -- NULL for a call whose result is not on record
       -- Of calls:
       ran, decision, gaps, remedied, retried, stuck, refused_by,
       record,      -- joins to `_check_records`
       arguments,   -- the hash by which store/arguments.py finds them
       is_own,      -- false for a call that is counted in another conversation, or under another producer
       time, call_id, resource_id, policy_id,
       -- Of the other steps:
       closes, effects, sanitized,
       origin,      -- of a value: child_return, resume, provider_run, peer_message or other
       label        -- NULL for a value that carries whatever its sender has read
FROM _gathered_steps;

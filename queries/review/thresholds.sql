-- The limits by which `externals` and `remedies` count their slow and waiting conversations.
SELECT _slow_call_s() AS slow_call_s, _long_wait_s() AS long_wait_s;

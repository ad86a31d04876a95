-- From how many seconds a call to an external counts as slow, and the wait for a remedy as long.
CREATE OR REPLACE MACRO _slow_call_s() AS 1.0::DOUBLE;
CREATE OR REPLACE MACRO _long_wait_s() AS 30.0::DOUBLE;
